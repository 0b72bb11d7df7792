-- .gitignore files: a last line that takes everything back leaves every file in.

local kit = ...
local fs = require "cordon.fs"
local snapshot = require "cordon.snapshot"

local FILES = { "a.c", "b c ", "#é", "d/a.c", "d/e/f.o" }
local OPTIONS = { gitignore = true, hash = false }

local function open(directory)
  assert(fs.mkdir(directory .. "/tree/d/e", { parents = true }))
  for _, name in ipairs(FILES) do
    kit.write(directory .. "/tree/" .. name, "")
  end
end

local function count_files(directory, rules)
  kit.write(directory .. "/tree/.gitignore", rules)
  local manifest <close> = kit.outcome(snapshot.take(directory .. "/tree", OPTIONS))
  local count = 0
  for _, name in ipairs(manifest and FILES or {}) do
    count = count + (manifest:get(name) and 1 or 0)
  end
  return manifest and count
end

local function try(bytes, directory)
  local count = count_files(directory, bytes)
  if count and count < #FILES and utf8.len(bytes) and not bytes:find "\0" then
    kit.same(#FILES, count_files(directory, bytes .. "\n!*\n"), "files after !*")
    return true
  end
  return false
end

return {
  open = open,
  try = try,
  seeds = { "#\r\n*.[oc]\r\n!/a.c\n", "\239\187\191d/**/\nb\\ c\\ \n\\#?  \n**/e\n[[:alpha:]" },
}

-- Globs: a pattern and a path, parted by a NUL. An escaped text matches itself and nothing longer.

local kit = ...
local glob = require "cordon.glob"

local function try(bytes)
  local pattern, rest = kit.split(bytes)
  local path = kit.split(rest)
  kit.outcome(glob.match_text(pattern, path))
  local itself = kit.outcome(glob.match_text(glob.escape(path), path))
  assert(itself ~= false, "an escaped text does not match itself")
  assert(not glob.match_text(glob.escape(path), path .. "x"), "an escaped text matches another")
  local matches = kit.outcome(glob.match(pattern, path))
  if matches and path:find "[^/]$" and glob.match(pattern, path .. "/") then
    assert(glob.match(pattern, path .. "/below"), "a directory matches, and what is in it does not")
  end
  return matches == true
end

return {
  try = try,
  seeds = {
    "src/**/*.[ch]\0src/a/b.c",
    "/[!a-c[:digit:]]?\\*/\0dé*/",
    "!{a,b{c,d}}*a*a*a*b\0bcaaaaaaaa",
  },
}

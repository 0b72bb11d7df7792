-- Files and trees for specs.

local frames = require "support.frames"
local lfs = require "lfs"
local process = require "support.process"
local system = require "support.system"

local files = {}

--- "file", "directory", "link", "named pipe" and so on; nil if nothing is there.
function files.kind(path)
  return (lfs.symlinkattributes(path, "mode"))
end

function files.exists(path)
  return files.kind(path) ~= nil
end

function files.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return (assert(file:read "a"))
end

--- Makes a directory and its parents.
function files.mkdir(path)
  if path ~= "" and lfs.attributes(path, "mode") ~= "directory" then
    files.mkdir(path:match "^(.*)/" or "")
    local made, problem = lfs.mkdir(path)
    assert(made or lfs.attributes(path, "mode") == "directory", ("%s: %s"):format(path, problem))
  end
  return path
end

--- `mode` is octal text, such as "755".
function files.chmod(path, mode)
  assert(system.chmod(path, tonumber(mode, 8)))
end

function files.mode(path)
  return ("%o"):format((assert(system.mode(path))))
end

--- Writes a file, making its parents, and gives the path.
function files.write(path, content, mode)
  files.mkdir(path:match "^(.*)/" or "")
  local file = assert(io.open(path, "wb"))
  local written, problem = file:write(content)
  assert(file:close())
  assert(written, problem)
  if mode then
    files.chmod(path, mode)
  end
  return path
end

--- The names in a directory, sorted.
function files.list(path)
  local names = {}
  for name in lfs.dir(path) do
    if name ~= "." and name ~= ".." then
      table.insert(names, name)
    end
  end
  table.sort(names)
  return names
end

--- Removes a tree, whatever its depth and modes.
function files.remove(path)
  if not os.remove(path) and files.exists(path) then
    local remove = { "rm", "-rf", "--one-file-system", "--", path, timeout = 300 }
    if process.run(remove).code ~= 0 then
      process.run { "chmod", "-R", "u+rwx", "--", path }
      process.output(remove)
    end
  end
end

local Special = {}

--- Entries for `make_tree`, beside strings (files) and tables (directories).
function files.link(target)
  return setmetatable({ link = target }, Special)
end

function files.file(content, mode)
  return setmetatable({ content = content, mode = mode }, Special)
end

function files.executable(content)
  return files.file(content, "755")
end

function files.fifo()
  return setmetatable({ fifo = true }, Special)
end

local function make_special(path, entry)
  files.mkdir(path:match "^(.*)/")
  if entry.link then
    assert(lfs.link(entry.link, path, true))
  elseif entry.fifo then
    assert(system.mkfifo(path))
  else
    files.write(path, entry.content, entry.mode)
  end
end

--- Fills a directory from a table whose keys are names or relative paths, and gives its path.
function files.make_tree(root, entries)
  files.mkdir(root)
  for name, entry in pairs(entries) do
    local path = root .. "/" .. name
    if type(entry) == "string" then
      files.write(path, entry)
    elseif getmetatable(entry) == Special then
      make_special(path, entry)
    else
      files.make_tree(path, entry)
    end
  end
  return root
end

--- The reverse of `make_tree`, as nested tables. Modes are left out.
function files.read_tree(path)
  local kind = files.kind(path)
  if kind == "file" then
    return files.read(path)
  elseif kind == "link" then
    return files.link(lfs.symlinkattributes(path, "target"))
  elseif kind == "named pipe" then
    return files.fifo()
  end
  local entries = {}
  for _, name in ipairs(files.list(path)) do
    entries[name] = files.read_tree(path .. "/" .. name)
  end
  return entries
end

--- A directory that lasts for the whole run. Anyone may enter it, since root's sandboxes run as
--- another user.
function files.scratch()
  local run = frames.outermost()
  if not run.scratch then
    local parent = assert(system.realpath(os.getenv "TMPDIR" or "/tmp"))
    run.scratch = assert(system.mkdtemp(parent .. "/spec-"))
    files.chmod(run.scratch, "755")
    table.insert(run, 1, function()
      files.remove(run.scratch)
    end)
  end
  return run.scratch
end

local made = 0

--- A new directory, filled as by `make_tree`, that is removed with the innermost frame.
function files.tmpdir(entries)
  made = made + 1
  local path = ("%s/%d"):format(files.scratch(), made)
  frames.defer(function()
    files.remove(path)
  end)
  return files.make_tree(path, entries or {})
end

return files

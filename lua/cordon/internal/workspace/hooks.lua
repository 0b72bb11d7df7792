-- Reads the host's git configuration for the files that git runs or obeys outside its directory.

local fs = require "cordon.fs"

local hooks = {}

local INCLUDE_DEPTH = 10
local ESCAPES = { n = "\n", t = "\t", b = "\b", ["\n"] = "" }

local function read(path)
  local text = fs.read(path, { limit = "4MiB" }) or ""
  return (text:gsub("^\239\187\191", ""):gsub("\r\n", "\n"):gsub("\0", ""))
end

local function parse_value(text, at)
  local value, blanks, quoted = {}, "", false
  while true do
    local char = text:sub(at, at)
    at = at + 1
    if char == "" or char == "\n" then
      return table.concat(value), at
    elseif not quoted and (char == "#" or char == ";") then
      return table.concat(value), text:match("^[^\n]*()", at)
    elseif not quoted and char:find "%s" then
      blanks = value[1] and blanks .. char or ""
    else
      if char == "\\" then
        char, at = ESCAPES[text:sub(at, at)] or text:sub(at, at), at + 1
      elseif char == '"' then
        char, quoted = "", not quoted
      end
      value[#value + 1], blanks = (blanks .. char ~= "" and blanks .. char or nil), ""
    end
  end
end

-- Calls `visit("section.key", value)` in lower case and without the subsection.
local function parse(text, visit)
  local section, at = "", 1
  while at <= #text do
    at = text:match("^%s*()", at)
    local header, after_header = text:match('^%[([%w-]+)[^]"\n]*%]()', at)
    if not header then
      header, after_header = text:match('^%[([%w-]+)%s+"[^\n]-[^\\]"%]()', at)
    end
    local key, after_key = text:match("^([%w-]+)[ \t]*=()", at)
    if header then
      section, at = header, after_header
    elseif key then
      local value
      value, at = parse_value(text, after_key)
      visit((section .. "." .. key):lower(), value)
    else
      at = text:match("^[^\n]*\n?()", at)
    end
  end
end

local function locate(path, base)
  local home = path:find "^~/" and fs.home()
  return home and home .. path:sub(2) or path:find "^/" and path or base .. "/" .. path
end

-- Every value counts, not only the last, and every conditional include.
local function read_config(path, depth, found)
  found.files[#found.files + 1] = path
  parse(read(path), function(key, value)
    if value == "" then
      return
    elseif key == "core.hookspath" or key == "core.fsmonitor" or key == "core.worktree" then
      table.insert(found[key], value)
    elseif (key == "include.path" or key == "includeif.path") and depth < INCLUDE_DEPTH then
      local included = locate(value, fs.dirname(path))
      local real = fs.realpath(included) or included
      if not found.seen[real] then
        found.seen[real] = true
        read_config(included, depth + 1, found)
      end
    end
  end)
end

local function shared_configs()
  local home = fs.home() or "/"
  local xdg = os.getenv "XDG_CONFIG_HOME"
  return {
    os.getenv "GIT_CONFIG_SYSTEM" or "/etc/gitconfig",
    os.getenv "GIT_CONFIG_GLOBAL" or home .. "/.gitconfig",
    (xdg and xdg ~= "" and xdg or home .. "/.config") .. "/git/config",
  }
end

--- The git directory that `.git` in `directory` is, or points to.
---@param directory string absolute
---@return string?
function hooks.git_directory(directory)
  local path = directory .. "/.git"
  local status = fs.stat(path, { follow = false })
  local target = status and status.kind ~= "directory" and read(path):match "^gitdir: ([^\n]+)"
  return target and locate(target, directory) or status and path
end

--- The absolute paths of a repository's configuration files, hooks and hook directories. They may
--- not exist, and may lead through links.
---@param git_directory string absolute
---@param work_tree? string absolute; a bare repository has none
---@return string[]
function hooks.paths(git_directory, work_tree)
  local common = read(git_directory .. "/commondir"):match "^[^\n]+"
  common = common and locate(common, git_directory) or git_directory
  local found = { files = {}, seen = {} }
  found["core.hookspath"], found["core.fsmonitor"], found["core.worktree"] = {}, {}, {}
  local configs = { common .. "/config", git_directory .. "/config.worktree" }
  for _, path in ipairs(table.move(shared_configs(), 1, 3, 3, configs)) do
    read_config(locate(path, "/"), 0, found)
  end

  local named_tree = found["core.worktree"][1]
  local base = work_tree or named_tree and locate(named_tree, git_directory) or git_directory
  local paths, directories = found.files, { common .. "/hooks" }
  for _, value in ipairs(found["core.hookspath"]) do
    -- husky's hooks in `_` run the scripts beside that directory.
    directories[#directories + 1] = locate(value:match "^(.+)/_/?$" or value, base)
  end
  for _, value in ipairs(found["core.fsmonitor"]) do
    paths[#paths + 1] = value:find "/" and locate(value, base) or nil
  end
  for _, directory in ipairs(directories) do
    paths[#paths + 1] = directory
    for _, name in ipairs(fs.list(directory) or {}) do
      paths[#paths + 1] = directory .. "/" .. name
    end
  end
  return paths
end

return hooks

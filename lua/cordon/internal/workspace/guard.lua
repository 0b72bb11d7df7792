-- Judges single paths of a workspace: whether the host may later run or obey what lies there.

local changes = require "cordon.internal.workspace.changes"
local fs = require "cordon.fs"
local git = require "cordon.internal.workspace.git"
local names = require "cordon.internal.workspace.names"

local guard = {}

local LINK_LIMIT = 40

---@class cordon.workspace.Guard
---@field prefix string the workspace's path, with a final slash
---@field repositories table<string, "open"|"sealed">
---@field anchors table<string, cordon.HoldReason> folded paths, held with all below them
---@field ways table<string, cordon.HoldReason> folded paths that lead to those
---@field globs? cordon.Globs[] the caller's as given, and folded
---@field glob_ways cordon.Globs[] each matches folded paths that lead to theirs
---@field contexts table<string, cordon.workspace.Context>
local Guard = {}
Guard.__index = Guard

--- What holds for everything in a directory.
---@class cordon.workspace.Context
---@field folded string
---@field reason? cordon.HoldReason
---@field repository? { start: integer, outer: table? } the innermost git directory around it

---@param root string
---@param repositories table<string, "open"|"sealed">
---@return cordon.workspace.Guard
function guard.new(root, repositories)
  local prefix = root == "/" and root or root .. "/"
  local self = { prefix = prefix, repositories = repositories }
  self.anchors, self.ways, self.glob_ways, self.contexts = {}, {}, {}, {}
  return setmetatable(self, Guard)
end

function Guard:inside(path)
  if (path .. "/"):sub(1, #self.prefix) == self.prefix then
    return names.fold(path:sub(#self.prefix + 1))
  end
end

local function push_components(stack, path)
  local parts = {}
  for part in path:gmatch "[^/]+" do
    parts[#parts + 1] = part
  end
  for index = #parts, 1, -1 do
    stack[#stack + 1] = parts[index]
  end
end

--- Resolves an absolute path as far as it exists, and keeps each step within the workspace from
--- being made to lead elsewhere.
---@param path string
---@param reason cordon.HoldReason
---@return string resolved "" for the root of the file system
function Guard:trace(path, reason)
  local here, ahead, links = "", {}, 0
  push_components(ahead, path)
  while ahead[1] do
    local name = table.remove(ahead)
    if name == ".." then
      here = here:match "^(.*)/" or ""
    elseif name ~= "." then
      local step = here .. "/" .. name
      local inside = self:inside(step)
      if inside then
        self.ways[inside] = self.ways[inside] or reason
      end
      local target = links < LINK_LIMIT and fs.readlink(step)
      if target then
        here, links = target:find "^/" and "" or here, links + 1
        push_components(ahead, target)
      else
        here = step
      end
    end
  end
  return here
end

--- Holds back whatever an absolute path leads to, and the way there.
---@param path string
---@param reason cordon.HoldReason
function Guard:anchor(path, reason)
  local resolved = self:trace(path, reason)
  local inside = self:inside(resolved)
  if reason == "protected" and self.prefix:sub(1, #resolved + 1) == resolved .. "/" then
    inside = ""
  end
  if inside and not self.anchors[inside] then
    self.anchors[inside], self.contexts = reason, {}
  end
end

---@param directory string
---@return cordon.workspace.Context
function Guard:context(directory)
  local context = self.contexts[directory]
  if context then
    return context
  end
  local name
  if directory == "" then
    context = { folded = "", reason = self.anchors[""] }
  else
    local above, given = changes.split(directory)
    local parent = self:context(above)
    name = names.fold(given)
    context = {
      folded = parent.folded .. name .. "/",
      reason = parent.reason or names.reason(name) or self.anchors[parent.folded .. name],
      repository = parent.repository,
    }
  end
  local kind = self.repositories[context.folded] or name == ".git"
  if kind then
    context.repository = { start = #directory + 1, outer = context.repository }
    context.reason = context.reason or kind == "sealed" and "git" or nil
  end
  self.contexts[directory] = context
  return context
end

-- Each git directory around a path must allow it, or one made inside `hooks` would open that up.
local function git_refuses(repository, change)
  local holds_another = false
  while repository do
    local path = change.path:sub(repository.start)
    if path ~= "" and not git.allows(path, change, holds_another) then
      return true
    end
    repository, holds_another = repository.outer, true
  end
  return false
end

-- Gives the reason that the path has in itself, not as the way to another; and its folded form.
function Guard:protects(change)
  local path = change.path
  local is_directory = path:byte(-1) == 47
  local directory, name = changes.split(path)
  local context = self:context(is_directory and path or directory)
  local folded, reason = context.folded, context.reason
  if not is_directory then
    name = names.fold(name)
    folded = folded .. name
    reason = reason or names.reason(name) or self.anchors[folded]
  end
  reason = reason or git_refuses(context.repository, change) and "git" or nil
  if reason or not self.globs then
    return reason, folded
  end
  -- A link can stand for a directory.
  local is_link = change.before == "link" or change.after == "link"
  local slash = is_link and "/" or ""
  local matches = self.globs[1]:match(path .. slash) or self.globs[2]:match(folded .. slash)
  return (matches or is_link and self:leads_to_glob(folded)) and "protected" or nil, folded
end

function Guard:leads_to_glob(folded)
  local directory = changes.split(folded)
  for _, way in ipairs(self.glob_ways) do
    -- A glob matches all below its matches too, but only a match itself is on the way.
    if way:match(folded) and (directory == "" or not way:match(directory)) then
      return true
    end
  end
  return false
end

--- Why a change must be held back, if it must.
---@param change cordon.core.Change
---@return cordon.HoldReason?
function Guard:judge(change)
  local reason, folded = self:protects(change)
  return reason or self.ways[folded] or ("/" .. folded):sub(-5) == "/.git" and "git" or nil
end

return guard

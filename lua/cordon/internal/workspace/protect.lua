-- Decides which changes a commit holds back.

local await = require "cordon.internal.await"
local changes = require "cordon.internal.workspace.changes"
local core = require "cordon.core.workspace"
local git = require "cordon.internal.workspace.git"
local guard = require "cordon.internal.workspace.guard"
local hooks = require "cordon.internal.workspace.hooks"
local names = require "cordon.internal.workspace.names"

local protect = {}

---@alias cordon.HoldReason "settings"|"git"|"protected"|"unreadable"|"reserved"|"too_long"

-- Patterns for the directories that a glob names on the way to its matches.
local function add_ways(ways, pattern)
  for stop in pattern:gmatch "()/[^/]" do
    local way = pattern:sub(1, stop - 1)
    if way ~= "" and not way:find "%*%*$" and not way:find "^!" then
      ways[#ways + 1] = "/" .. way:gsub("^/", "")
    end
  end
end

local function add_patterns(judge, patterns)
  local given, folded, ways = {}, {}, {}
  for _, pattern in ipairs(patterns) do
    if pattern:find "^/" then
      judge:anchor(pattern, "protected")
    else
      pattern = pattern:gsub("^%./+", "/")
      given[#given + 1], folded[#folded + 1] = pattern, names.fold(pattern)
      add_ways(ways, folded[#folded])
    end
  end
  if not given[1] then
    return true
  end
  local compiled = {}
  for index, list in ipairs(table.move(ways, 1, #ways, 3, { given, folded })) do
    local globs, problem = require("cordon.glob").compile(list)
    if not globs then
      return nil, problem
    end
    compiled[index] = globs
  end
  judge.globs, judge.glob_ways = compiled, table.move(compiled, 3, #compiled, 1, {})
  return true
end

local function add_repository(judge, git_directory, work_tree)
  judge:trace(git_directory, "git")
  local paths, problem = hooks.paths(git_directory, work_tree)
  for _, path in ipairs(paths or {}) do
    judge:anchor(path, "git")
  end
  return problem
end

local function add_repositories(judge, entries, existing)
  local work_trees = {}
  for stop in judge.prefix:sub(1, -2):gmatch "()/" do
    work_trees[#work_trees + 1] = judge.prefix:sub(1, stop - 1)
  end
  for path in pairs(entries) do
    local directory, name = changes.split(path)
    work_trees[#work_trees + 1] = name == ".git" and (judge.prefix .. directory):sub(1, -2) or nil
  end
  local problem
  for _, work_tree in ipairs(work_trees) do
    local git_directory = hooks.git_directory(work_tree)
    problem = problem or git_directory and add_repository(judge, git_directory, work_tree)
  end
  for _, directory in ipairs(existing) do
    if not ("/" .. directory):find "/%.git/$" then
      problem = problem or add_repository(judge, (judge.prefix .. directory):sub(1, -2))
    end
  end
  return problem
end

-- What a protected link leads to is protected, and may hold further links.
local function add_link_targets(judge, entries)
  local links = {}
  for path, node in pairs(entries) do
    links[#links + 1] = node == "link" and { path = path, before = "link" } or nil
  end
  repeat
    local waiting, count = {}, #links
    for link in changes.each(links) do
      local reason = judge:protects(link)
      if reason then
        judge:anchor(judge.prefix .. link.path, reason)
      else
        waiting[#waiting + 1] = link
      end
    end
    links = waiting
  until #links == count
end

-- A directory goes only if all in it does, and is made only for something that lands in it. Where
-- a directory and something else trade places, either both halves land or neither.
local function spread(list)
  local by_path = {}
  for change in changes.each(list, true) do
    by_path[change.path] = change
    if change.reason and change.parent and not change.parent.after then
      change.parent.reason = change.parent.reason or change.reason
    end
  end
  local whole = {}
  for change in changes.each(list) do
    local path, parent = change.path, change.parent
    local other = by_path[path:byte(-1) == 47 and path:sub(1, -2) or path .. "/"]
    whole[change] = other or change.after or whole[parent]
    local inherited = parent and whole[parent] and parent.reason
    change.reason = change.reason or other and other.reason or inherited
  end
  local needed = {}
  for change in changes.each(list, true) do
    local parent = change.parent
    if parent and parent.after then
      local is_idle = change.filled and not needed[change]
      needed[parent] = needed[parent] or not (change.reason or is_idle)
    end
    if change.after and change.filled and not needed[change] and not change.inode then
      change.reason = change.reason or "protected"
    end
  end
end

local function own_reason(change)
  return change.too_long and "too_long" or change.stand_in and "protected" or nil
end

--- Holds back only what must not be written anywhere.
---@param list cordon.workspace.Change[]
---@param stubs? string[] paths to hold back too, with all below them
function protect.mark_unwritable(list, stubs)
  local is_stub = {}
  for _, path in ipairs(stubs or {}) do
    is_stub[path], is_stub[path .. "/"] = true, true
  end
  for change in changes.each(list) do
    local name = names.fold(select(2, changes.split(change.path)))
    change.reason = own_reason(change)
      or names.is_reserved(name) and "reserved"
      or is_stub[change.path] and "protected"
      or change.parent and change.parent.reason
  end
end

--- Sets the `reason` of each change that must not land in the source.
---@param root string
---@param list cordon.workspace.Change[]
---@param patterns string[]
---@return true?, cordon.Error?
function protect.mark(root, list, patterns)
  local entries, problem = await.work(core.survey(root, git.MARKERS))
  if not entries then
    return nil, problem
  end
  local repositories, existing = git.directories(root, entries, list)
  local judge = guard.new(root, repositories)
  local added, malformed = add_patterns(judge, patterns)
  if not added then
    return nil, malformed
  end
  local unreadable = add_repositories(judge, entries, existing)
  if unreadable then
    return nil, unreadable
  end
  add_link_targets(judge, entries)
  for change in changes.each(list) do
    change.reason = own_reason(change)
      or judge:judge(change)
      or change.unseen and "unreadable"
      or nil
  end
  spread(list)
  return true
end

return protect

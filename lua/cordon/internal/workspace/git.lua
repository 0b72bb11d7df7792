-- Finds the git directories that a commit touches, and says what may land in one.

local changes = require "cordon.internal.workspace.changes"
local fs = require "cordon.fs"
local names = require "cordon.internal.workspace.names"

local git = {}

--- The names by which git knows one of its directories, for a survey.
git.MARKERS = "HEAD\0objects\0refs\0commondir\0.git\0"

local MARKERS = { head = true, objects = true, refs = true, commondir = true }

local STATE_FILES = {}
for name in
  ([[
  HEAD ORIG_HEAD FETCH_HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD AUTO_MERGE
  MERGE_AUTOSTASH MERGE_MODE MERGE_MSG MERGE_RR SQUASH_MSG COMMIT_EDITMSG TAG_EDITMSG NOTES_EDITMSG
  BISECT_LOG BISECT_START BISECT_TERMS BISECT_HEAD BISECT_EXPECTED_REV BISECT_ANCESTORS_OK
  index packed-refs shallow description info/ info/exclude info/refs branches/ lfs/
  objects/info/packs objects/info/commit-graph
]]):gmatch "%S+"
do
  STATE_FILES[name] = true
end

local DATA = {
  "^objects/%x%x/%x+$",
  "^objects/pack/[^/]+$",
  "^objects/info/commit%-graphs/[^/]+$",
  "^objects/.*/$",
  "^objects/$",
  "^refs/",
  "^logs/",
  "^reftable/",
  "^sharedindex%.%x+$",
  "^rr%-cache/",
  "^lfs/objects/",
}

-- Their lists can hold commands to run. Removing one only ends the operation.
local UNFINISHED = { ["rebase-merge"] = true, ["rebase-apply"] = true, sequencer = true }

--- Whether a change may land at `path` within a git directory.
---@param path string
---@param change cordon.core.Change
---@param holds_another boolean whether a further git directory lies on the way to it
---@return boolean
function git.allows(path, change, holds_another)
  local top = path:match "^[^/]*"
  if change.before == "link" or change.after == "link" then
    return false
  elseif not change.after and (path == "objects/" or path == "refs/") then
    return false
  elseif not change.after and (UNFINISHED[top] or path == "BISECT_NAMES") then
    return true
  elseif top == "modules" or top == "worktrees" then
    return holds_another or path:byte(-1) == 47
  end
  for _, pattern in ipairs(DATA) do
    if path:find(pattern) then
      return true
    end
  end
  return STATE_FILES[path] or false
end

local function mark(directories, directory, name)
  directories[directory] = directories[directory] or {}
  directories[directory][name] = true
end

local function is_marker(folded, node)
  return MARKERS[folded] and not (folded == "head" and node == "directory")
end

local function is_git(marks)
  return marks ~= nil and marks.head and (marks.commondir or marks.objects and marks.refs)
end

-- Files that landed while a directory was an ordinary one must not become a repository's settings.
local function takes_over_files(root, directory, name)
  if name == ".git" then
    return false
  end
  local found, problem = fs.list(root .. "/" .. directory)
  return found and found[1] ~= nil or problem ~= nil and problem.code == "permission_denied"
end

--- The directories that git would take for its own, before the changes or after them. One named
--- `.git` counts whether or not it is listed here.
---@param root string
---@param entries table<string, cordon.core.Node> a survey of the source
---@param list cordon.workspace.Change[]
---@return table<string, "open"|"sealed"> by_folded_path nothing at all may land in a sealed one
---@return string[] existing the paths of those that the source has now
function git.directories(root, entries, list)
  local before, ever, touched, found, existing = {}, {}, {}, {}, {}
  for path, node in pairs(entries) do
    local directory, name = changes.split(path)
    if is_marker(names.fold(name), node) then
      mark(before, directory, name == "HEAD" and "head" or name == "head" and "" or name)
      mark(ever, names.fold(directory), names.fold(name))
    end
  end
  for change in changes.each(list) do
    local directory, name = changes.split(change.path)
    name = names.fold(name)
    if is_marker(name, change.after or change.before) then
      mark(ever, names.fold(directory), name)
      local ends_it = name == "head" and not change.after or name == "commondir" and change.after
      touched[directory] = touched[directory] or ends_it or false
    end
  end

  for directory, marks in pairs(ever) do
    found[directory] = is_git(marks) and "open" or nil
  end
  for directory, marks in pairs(before) do
    existing[#existing + 1] = is_git(marks) and directory or nil
  end
  for directory, ends_it in pairs(touched) do
    local folded = names.fold(directory)
    local is_new = found[folded] and not is_git(before[directory])
    local name = select(2, changes.split(folded))
    if found[folded] and ends_it or is_new and takes_over_files(root, directory, name) then
      found[folded] = "sealed"
    end
  end
  return found, existing
end

return git

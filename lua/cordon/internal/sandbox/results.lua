-- What leaves a sandbox once its tree is dead: files, the list of changes, a commit or an export.

local json = require "cordon.json"
local system = require "cordon.internal.sandbox.system"

local results = {}

local CAPTURE_LIMIT = 10 * 1024 * 1024

---@param process cordon.Process
---@param path string
---@param limit? number|string
---@return string?, cordon.Error?
function results.read(process, path, limit)
  local fs = require "cordon.fs"
  local inside = fs.absolute(path, process.at.workspace)
  local mounts = process.arrangement.mounts
  if mounts then
    local _, outside = require("cordon.internal.sandbox.mounts").find(mounts, inside)
    if not outside then
      return nil, require("cordon.errors").new("not_found", path .. " went with the container")
    end
    inside = outside
  end
  local options = { limit = limit or CAPTURE_LIMIT, beneath = process.root or "/" }
  return fs.read(inside:sub(2), options)
end

local function is_stub(site, change)
  local path = "/" .. change.path:gsub("/$", "")
  for _, stub in ipairs(site.stubs) do
    if system.contains("/" .. stub, path) then
      return true
    end
  end
  return false
end

local function without_stubs(site, changes)
  local kept = json.array()
  for _, change in ipairs(changes) do
    kept[#kept + 1] = not is_stub(site, change) and change or nil
  end
  return kept
end

---@param site cordon.internal.Site
---@return cordon.Change[]?, cordon.Error?
function results.changes(site)
  local workspace, problem = site:changed()
  if not workspace then
    return not problem and json.array() or nil, problem
  end
  local changes, failure = workspace:changes()
  return changes and without_stubs(site, changes), failure
end

local function capture(process, options, result)
  local wanted = require("cordon.internal.sandbox.command").at(options.capture, process.at)
  result.captured, result.capture_errors = json.object(), json.object()
  for key, path in pairs(wanted) do
    local name = type(key) == "string" and key or path
    local bytes, problem = results.read(process, path, options.max_capture)
    result.captured[name] = bytes
    result.capture_errors[name] = problem and { code = problem.code, message = problem.message }
  end
end

local function protected(site, options)
  local paths = { table.unpack(options.protect or {}) }
  for _, stub in ipairs(site.stubs) do
    paths[#paths + 1] = site.source .. "/" .. stub
  end
  paths[#paths + 1] = require("cordon.internal.state").path()
  return paths
end

local function commit_repository(site, result)
  local outcome, problem = site.git:commit()
  for _, change in ipairs(outcome and result.held_back and outcome.held_back or {}) do
    change.path = site.git.path .. "/" .. change.path
    table.insert(result.held_back, change)
  end
  return problem
end

local function commit(site, options, result)
  local workspace, problem = site:changed()
  if workspace then
    local outcome
    outcome, problem = workspace:commit { protect = protected(site, options) }
    result.held_back = outcome and without_stubs(site, outcome.held_back)
  end
  return problem or (site.git and commit_repository(site, result))
end

local function export(site, directory)
  local workspace, problem = site:changed()
  if workspace then
    return select(2, require("cordon.internal.workspace").export_or_keep(workspace, directory))
  end
  return problem or select(2, require("cordon.fs").mkdir(directory, { parents = true }))
end

--- Adds to the result of `cordon.run` what its options ask for.
---@param process cordon.Process
---@param options cordon.internal.Settings
---@param result cordon.RunResult
---@return cordon.Error?
function results.deliver(process, options, result)
  local site, problem = assert(process.site), nil
  if options.capture then
    capture(process, options, result)
  end
  if options.watch then
    result.wanted, problem =
      require("cordon.internal.sandbox.wanted").list(process.notes, result, options)
  end
  if options.changes ~= false and not problem then
    local changes
    changes, problem = results.changes(site)
    result.changes = changes or json.array()
  end
  local ended_itself = result.status == "exited" or result.status == "signaled"
  if options.commit then
    result.committed = result.code == 0 or (options.commit == "always" and ended_itself)
    result.held_back = json.array()
    problem = problem or (result.committed and commit(site, options, result))
  elseif options.export then
    result.exported = result.code == 0
    problem = problem or (result.exported and export(site, options.export))
  end
  -- In mode rw, the files are the host's already, and their index must keep up with them.
  if site.mode == "rw" and site.git then
    problem = problem or commit_repository(site, result)
  end
  return problem or nil
end

return results

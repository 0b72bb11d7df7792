-- The `hide` and `readonly` options of an isolation that has mounts.

local fs = require "cordon.fs"
local system = require "cordon.internal.sandbox.system"

local guards = {}

-- Where `real` is shown; or else, the grants and toolchains that lie in it.
local function places_within(view, real, at)
  local places = view:places_of(real)
  for _, step in ipairs(next(places) and {} or view.steps) do
    local is_hosts = step.source == step.target or step.is_rewritten
    if is_hosts and step.target ~= at.workspace and system.contains(real, step.target) then
      places[step.target] = false
    end
  end
  return places
end

-- A link is guarded by guarding what it leads to, wherever that can be seen. A file that an earlier
-- command added to a shared workspace is not on the host, so its own place is guarded too.
local function places_of(view, path, site, at)
  local relative = path:byte() ~= 47
  local real = (site.source or not relative) and fs.realpath(fs.absolute(path, site.source))
  if real then
    return places_within(view, real, at)
  end
  local place = fs.absolute(path, at.workspace)
  local is_link = site.source and fs.readlink(fs.absolute(path, site.source))
  return not is_link and system.contains(at.workspace, place) and { [place] = true } or {}
end

---@param view cordon.internal.View
---@param settings cordon.internal.Settings
---@param site cordon.internal.Site
---@param at cordon.Places
function guards.add(view, settings, site, at)
  for _, guard in ipairs { { "freeze", settings.readonly }, { "hide", settings.hide } } do
    for _, path in ipairs(guard[2]) do
      for place in pairs(places_of(view, path, site, at)) do
        view:guard(guard[1], place)
      end
    end
  end
end

return guards

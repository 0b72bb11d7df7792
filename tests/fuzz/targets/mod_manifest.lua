-- A mod's mod.json.

local kit = ...
local manifest = require "cordon.internal.mods.manifest"

local function try(bytes)
  local parsed = kit.outcome(manifest.parse(bytes, "mod.json"))
  if parsed then
    assert(manifest.is_name(parsed.name), "a bad name passed")
    assert(manifest.is_at_least(parsed.version, parsed.version), "a version is older than itself")
  end
  return parsed ~= nil
end

return { try = try, seeds = { kit.fixture "signed-mod-1/mod.json" } }

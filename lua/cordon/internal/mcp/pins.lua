-- The stored pins: for each provider its key and definitions, and for each key URL its key.

local json = require "cordon.json"

---@class cordon.mcp.ToolPin
---@field definition table
---@field approved boolean by a person; false for one pinned on the first use of a signed provider

---@class cordon.mcp.ProviderPin
---@field key? string a fingerprint
---@field instructions? string
---@field tools table<string, cordon.mcp.ToolPin>
---@field updated string

---@class cordon.mcp.Pins
---@field providers table<string, cordon.mcp.ProviderPin>
---@field key_urls table<string, string> fingerprints

local function is_object(value)
  return json.type(value) == "object"
end

local function is_text(value)
  return type(value) == "string"
end

local function all(map, test)
  if not is_object(map) then
    return false
  end
  for _, value in pairs(map) do
    if not test(value) then
      return false
    end
  end
  return true
end

local function is_tool(pin)
  return is_object(pin) and is_object(pin.definition) and type(pin.approved) == "boolean"
end

local function is_provider(pin)
  return is_object(pin)
    and (pin.key == nil or is_text(pin.key))
    and (pin.instructions == nil or is_text(pin.instructions))
    and is_text(pin.updated)
    and all(pin.tools, is_tool)
end

local file = require("cordon.store").file {
  name = "mcp-pins.json",
  format = "cordon.mcp-pins",
  version = 1,
  validate = function(data)
    return all(data.providers, is_provider) and all(data.key_urls, is_text), "a pin is malformed"
  end,
}

local function empty()
  return { providers = json.object(), key_urls = json.object() }
end

local pins = {}

---@return cordon.mcp.Pins?, cordon.Error?
function pins.read()
  local data, problem = file:read()
  return data or (not problem and empty() or nil), problem
end

--- Under the lock, has `change` edit the pins. They are stored only if it gives true.
---@param change fun(data: cordon.mcp.Pins): boolean?, cordon.Error?
---@return cordon.mcp.Pins?, cordon.Error?
function pins.update(change)
  local data, problem = file:update(function(data)
    data = data or empty()
    local changed, problem = change(data)
    return changed and data or nil, problem
  end)
  return data or (not problem and empty() or nil), problem
end

return pins

-- Reads a policy file, in Lua or JSON, as plain data.

local errors = require "cordon.errors"
local fs = require "cordon.fs"

local source = {}

local LIMIT = 4 << 20

local function from_lua(text, path)
  if text:byte() == 35 then
    text = text:gsub("^[^\r\n]*", "", 1)
  end
  local data, message = require("cordon.core.data").evaluate(text, "=")
  if message then
    return nil, path .. (message:find "^:%d+: " and "" or ": ") .. message
  elseif data == nil then
    return nil, path .. ": it returns nothing; end it with `return { layers = { ... } }`"
  end
  return data
end

local function from_json(text, path)
  local data, problem = require("cordon.json").decode(text, { lenient = true, name = path })
  return data, problem and problem.message
end

--- Gives the data, nil and the file's text; or nil and an error.
---@param path string
---@return any, cordon.Error?, string?
function source.read(path)
  local text, problem = fs.read(path, { limit = LIMIT })
  if text and (text:find "^[\xEF\xFE\xFF%z]" or text:byte(2) == 0) then
    text, problem = require("cordon.internal.encoding").to_utf8(text, path)
  end
  if not text then
    return nil, problem
  end
  local is_json = path:sub(-5):lower() == ".json" or text:find "^%s*[{/]"
  local data, message = (is_json and from_json or from_lua)(text, path)
  if message then
    return nil, errors.usage("invalid_policy", message)
  end
  return data, nil, text
end

return source

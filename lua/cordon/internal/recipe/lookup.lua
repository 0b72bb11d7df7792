-- Finds a recipe by name: a file, then the user's directories, then the bundle.

local core = require "cordon.core.runtime"
local task = require "cordon.task"

local lookup = {}

local bundled = {}

--- The most words in a recipe's name.
lookup.DEPTH = 4

local function files()
  return require "cordon.internal.recipe.files"
end

--- The user's directories, in order. A relative one could lie in a workspace, so it is left out.
---@return string[]
function lookup.directories()
  local own = task.context().recipe_path
  local entries = type(own) == "table" and table.move(own, 1, #own, 1, {}) or {}
  local text = (type(own) == "string" and own or "")
    .. ":"
    .. (os.getenv "CORDON_RECIPE_PATH" or "")
  for entry in text:gmatch "[^:]+" do
    entries[#entries + 1] = entry
  end
  local directories = {}
  for _, entry in ipairs(entries) do
    if entry:sub(1, 1) == "/" then
      directories[#directories + 1] = entry:gsub("/+$", "")
    end
  end
  return directories
end

--- The parts of a dotted name, or nil unless each could be a file's name.
---@param name string
---@return string[]?
function lookup.split(name)
  local parts = {}
  for part in (name .. "."):gmatch "([^.]*)%." do
    if not part:find "^[%w_][%w_-]*$" or #part > 128 then
      return nil
    end
    parts[#parts + 1] = part
  end
  return #parts <= lookup.DEPTH and parts or nil
end

---@class cordon.internal.Source
---@field name string
---@field path? string absent for a bundled recipe
---@field text? string
---@field recipe? cordon.Recipe for a bundled one

--- The bundled recipe with this name, whatever the user has.
---@param name string
---@return cordon.internal.Source?
function lookup.bundled(name)
  if not bundled[name] then
    local chunk = core.load_bundled("recipes/" .. name:gsub("%.", "/") .. ".lua")
    if not chunk then
      return nil
    end
    local recipe = chunk()
    recipe.name, bundled[name] = name, { name = name, recipe = recipe }
  end
  return bundled[name]
end

--- The first of `names` in the first place that has any, so a user's short name wins over a
--- longer bundled one. Gives nothing at all when none is found.
---@param names string[] valid dotted names
---@return cordon.internal.Source?, cordon.Error?
function lookup.first(names)
  for _, directory in ipairs(lookup.directories()) do
    for _, name in ipairs(names) do
      local source, problem = files().read(directory .. "/" .. name:gsub("%.", "/") .. ".lua", name)
      if source or (problem and problem.code ~= "not_found") then
        return source, problem
      end
    end
  end
  for _, name in ipairs(names) do
    local source = lookup.bundled(name)
    if source then
      return source
    end
  end
end

--- The recipe with this name, or in this file if the name ends in ".lua".
---@param name string
---@return cordon.Recipe?, cordon.Error?
function lookup.find(name)
  local source, problem
  if name:sub(-4) == ".lua" then
    source, problem = files().read(name, name)
  elseif lookup.split(name) then
    source, problem = lookup.first { name }
  end
  if not source then
    return nil, problem or require("cordon.internal.recipe.catalog").unknown(name)
  elseif source.recipe then
    return source.recipe
  end
  return files().recipe(source)
end

return lookup

-- Lists the recipes that can be found, for listings, help, completion and suggestions.

local complaints = require "cordon.internal.recipe.complaints"
local core = require "cordon.core.runtime"
local errors = require "cordon.errors"
local files = require "cordon.internal.recipe.files"
local lookup = require "cordon.internal.recipe.lookup"

local catalog = {}

-- Links can make a directory endless, and the path may name one as large as a home.
local MOST_ENTRIES = 20000

local function scan(directory, prefix, depth, found)
  local fs = require "cordon.fs"
  for _, entry in ipairs(fs.list(directory .. "/") or {}) do
    found.budget = found.budget - 1
    local stem = entry:match "^([^.]+)%.lua$"
    if found.budget < 0 then
      return
    elseif stem and lookup.split(stem) then
      found.names[prefix .. stem] = true
    elseif depth < lookup.DEPTH and not entry:find(".", 1, true) and lookup.split(entry) then
      scan(directory .. "/" .. entry, prefix .. entry .. ".", depth + 1, found)
    end
  end
end

--- The dotted names, sorted. No file is run.
---@param options? { bundled?: boolean } only those that come with cordon
---@return string[]
function catalog.names(options)
  local set = {}
  for _, path in ipairs(core.list_bundled "recipes/") do
    set[path:sub(#"recipes/" + 1, -#".lua" - 1):gsub("/", ".")] = true
  end
  for _, directory in ipairs(options and options.bundled and {} or lookup.directories()) do
    scan(directory, "", 1, { names = set, budget = MOST_ENTRIES })
  end
  local names = {}
  for name in pairs(set) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

--- The recipe in a source, or nothing for a plain script, which must not run just to be described.
---@param source cordon.internal.Source
---@return cordon.Recipe?, cordon.Error?
function catalog.inspect(source)
  if source.recipe then
    return source.recipe
  elseif files.declares_recipe(source) then
    return files.recipe(source)
  end
end

---@class cordon.internal.Entry
---@field name string
---@field path? string absent for a bundled recipe
---@field recipe? cordon.Recipe absent for a plain script and for a file that is faulty
---@field problem? cordon.Error

---@param name string one of `catalog.names`
---@return cordon.internal.Entry
function catalog.entry(name)
  local source, problem = lookup.first { name }
  local recipe
  if source then
    recipe, problem = catalog.inspect(source)
  end
  return { name = name, path = source and source.path, recipe = recipe, problem = problem }
end

--- Every recipe, or those whose names start with `prefix`. A faulty file spoils only its own entry.
---@param prefix? string
---@return cordon.internal.Entry[]
function catalog.list(prefix)
  local entries = {}
  for _, name in ipairs(catalog.names()) do
    if not prefix or name:sub(1, #prefix) == prefix then
      entries[#entries + 1] = catalog.entry(name)
    end
  end
  return entries
end

--- One line on an entry.
---@param entry cordon.internal.Entry
---@return string
function catalog.summary(entry)
  return entry.recipe and entry.recipe.summary
    or entry.problem and "(cannot be loaded)"
    or "(a plain script)"
end

--- The error for a name that nothing has.
---@param name string
---@return cordon.Error
function catalog.unknown(name)
  local hint = complaints.nearest(name, catalog.names()) or "`cordon list` names them all"
  return errors.usage("unknown_recipe", "no recipe is named " .. complaints.quote(name), hint)
end

return catalog

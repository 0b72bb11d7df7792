-- Tells which recipes `cordon.call` and the command line can find.

local catalog = require "cordon.internal.recipe.catalog"

local recipes = {}

---@class cordon.RecipeEntry
---@field name string as `cordon.call` takes it
---@field summary string
---@field path? string absent for a bundled recipe
---@field error? string why the file cannot be loaded

--- Every recipe, sorted by name. The user's files that declare a recipe are run to get it.
---@return cordon.RecipeEntry[]
function recipes.list()
  local list = {}
  for index, entry in ipairs(catalog.list()) do
    list[index] = {
      name = entry.name,
      summary = catalog.summary(entry),
      path = entry.path,
      error = entry.problem and entry.problem.message,
    }
  end
  return list
end

return recipes

-- Names every recipe: the bundled ones, and those on CORDON_RECIPE_PATH.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Name every recipe, bundled or your own",

  run = function()
    return { recipes = cordon.recipes.list() }
  end,

  show = function(result, out)
    local rows = {}
    for index, recipe in ipairs(result.recipes) do
      rows[index] =
        { out:bold((recipe.name:gsub("%.", " "))), recipe.summary, out:dim(recipe.path or "") }
    end
    out:table(rows)
    for _, recipe in ipairs(result.recipes) do
      if recipe.error then
        out:note(recipe.error)
      end
    end
  end,
}

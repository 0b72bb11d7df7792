-- Makes tools of the recipes that the launcher names, with their paths held inside the grant.

local errors = require "cordon.errors"
local fs = require "cordon.fs"
local recipes = require "cordon.internal.recipe"

local served = {}

local OWN_NAMES = { search = true, read = true, changes = true, refresh = true, exec = true }

local function hold_one(grant, name, value, given)
  if type(value) ~= "string" then
    return nil, errors.usage("invalid_input", name .. " must be a path")
  elseif not given and value:byte() == 47 then
    return value -- the recipe's own default
  end
  local relative, problem = grant:resolve(value)
  return relative and grant:absolute(relative), problem
end

--- Gives a function that replaces each path in an input with where it leads; nil if there is none.
local function holder(grant, recipe)
  local paths = {}
  for _, declared in ipairs(recipe.inputs) do
    paths[#paths + 1] = declared.type == "path" and not declared.sandbox and declared or nil
  end
  return paths[1]
    and function(input, given)
      for _, declared in ipairs(paths) do
        local name = declared.name
        local values = declared.repeated and input[name] or { input[name] }
        for index, value in ipairs(values) do
          local path, problem = hold_one(grant, name, value, given[name])
          if not path then
            return problem
          end
          values[index] = path
        end
        input[name] = declared.repeated and values or values[1]
      end
    end
end

local function why_not(name, recipe, taken)
  if OWN_NAMES[name] or taken[name] then
    return ("there is already a tool named %s"):format(name)
  elseif #name > 128 or not name:find "^[%w_.-]+$" then
    return "the name of a tool is up to 128 letters, digits, '_', '-' and '.'"
  elseif recipe.owns_stdout then
    return "it speaks a protocol of its own on stdout"
  end
  for _, declared in ipairs(recipe.inputs) do
    if declared.flags_of then
      return "it runs any recipe that its caller names, which the grant could not bound"
    end
  end
end

---@param grant cordon.serve.Grant
---@param names string[] of recipes, or of their files
---@param turn cordon.Semaphore for those that start commands
---@return cordon.serve.Tool[]?, cordon.Error?
function served.tools(grant, names, turn)
  local tools, taken = {}, {}
  for index, given in ipairs(names) do
    if type(given) ~= "string" then
      error("each entry of 'recipes' must be a name or a file", 0)
    end
    local recipe, problem = recipes.find(given)
    if not recipe then
      return nil, problem
    end
    local name = fs.basename(given):gsub("%.lua$", "")
    local why = why_not(name, recipe, taken)
    if why then
      return nil, errors.usage("invalid_recipe", ("--recipe %s: %s"):format(given, why))
    end
    taken[name] = true
    tools[index] =
      { name = name, recipe = recipe, hold = holder(grant, recipe), turn = recipe.sandbox and turn }
  end
  return tools
end

return served

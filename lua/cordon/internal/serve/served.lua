-- Makes tools of the recipes that the launcher names, with their paths held inside the grant.

local errors = require "cordon.errors"
local fs = require "cordon.fs"
local lookup = require "cordon.internal.recipe.lookup"
local recipes = require "cordon.internal.recipe"

local served = {}

local OWN_NAMES = { search = true, read = true, changes = true, refresh = true, exec = true }

-- Bundled recipes take their files and arguments as the user's own word, which a caller's are not.
local SERVERS = "its caller chooses a URL, or a configuration with sandbox options"
local UNBOUNDED = {
  verify = "a spec can name any file, and one in Lua runs unconfined",
  ["mod.run"] = "its caller chooses the code and the trust that it gets",
  ["mcp.approve"] = SERVERS,
  ["mcp.call"] = SERVERS,
  ["mcp.install"] = SERVERS,
  ["mcp.list"] = SERVERS,
}
local WITHHELD = { ["check.run"] = { suite = "a suite sets sandbox options" } }

local function known_of(list, name, recipe)
  return list[name] and (lookup.bundled(name) or {}).recipe == recipe and list[name] or nil
end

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
local function holder(grant, recipe, withheld)
  local paths = {}
  for _, declared in ipairs(recipe.inputs) do
    paths[#paths + 1] = declared.type == "path" and not declared.sandbox and declared or nil
  end
  return paths[1]
    and function(input, given)
      for _, declared in ipairs(paths) do
        local name = declared.name
        if withheld[name] and given[name] then
          local message = ("'%s' cannot be given over MCP: %s"):format(name, withheld[name])
          return errors.refused("outside_grant", message)
        end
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
  elseif known_of(UNBOUNDED, name, recipe) then
    return UNBOUNDED[name] .. "; serve a recipe of your own that calls it with inputs that you fix"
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
    local hold = holder(grant, recipe, known_of(WITHHELD, name, recipe) or {})
    tools[index] = { name = name, recipe = recipe, hold = hold, turn = recipe.sandbox and turn }
  end
  return tools
end

--- The absolute paths of the files of the recipes that are not bundled.
---@param names string[] as `tools` has accepted them
---@return string[]
function served.files(names)
  local paths = {}
  for _, name in ipairs(names) do
    local path = name:find "%.lua$" and name or (lookup.first { name } or {}).path
    paths[#paths + 1] = path and fs.absolute(path)
  end
  return paths
end

return served

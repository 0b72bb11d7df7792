-- Which inputs of a recipe a mod may give, and how each is held inside its grant. A rule gives the
-- value for the recipe, or raises. An input with no rule is refused.

local lookup = require "cordon.internal.recipe.lookup"

local rules = {}

local function plain(_, value)
  return value
end

local function path(writes, mounted)
  return function(call, name)
    return call:path(name, writes, mounted)
  end
end

local function program(call, argv)
  if not call.instance.granted.programs[argv[1]] then
    call:refuse("the program '%s' is not granted", argv[1]:sub(1, 200))
  end
  return argv
end

-- A bare name would pass on the host's value. PATH also decides which toolchains a sandbox sees,
-- and the loader's variables would put other code in a granted program.
local function variable(call, entry)
  local name = entry:match "^([%a_][%w_]*)="
  if not name or name == "PATH" or name:find "^LD_" then
    call:refuse("a mod may set only NAME=VALUE, and neither PATH nor LD_*: '%s'", entry:sub(1, 80))
  end
  return entry
end

-- Where a sandbox has a limit by default, a mod may not raise it.
local DEFAULT_LIMITS = { max_output = 10 << 20, scratch = 1 << 30, pids = 1024 }

local function limit(call, value, input)
  local name = input.name
  local most = call.instance.granted.sandbox[name] or input.default or DEFAULT_LIMITS[name]
  if value <= 0 or (most and value > most) then
    call:refuse("'%s' must be more than zero%s", name, most and " and at most " .. most or "")
  end
  return value
end

local function workspace(call, name)
  return call:path(name, call.input.commit or call.input.mode == "rw", true)
end

-- The sandbox's other files, such as those under /proc, are read by the host and not by the command.
local function capture(call, name)
  if name:find "^/" or ("/" .. name .. "/"):find "/%.%./" then
    call:refuse("a mod may capture only paths inside the workspace, not '%s'", name:sub(1, 200))
  end
  return name
end

local function text(call, value, input)
  if type(value) ~= "string" then
    call:refuse("'%s' must be a string", input.name)
  end
  return value
end

local SANDBOX = {
  read = path(false, true),
  write = path(true, true),
  env = variable,
  timeout = limit,
  cpu_time = limit,
  memory = limit,
  max_output = limit,
  scratch = limit,
  pids = limit,
}

local BUNDLED = {
  run = {
    argv = program,
    workspace = workspace,
    mode = plain,
    commit = plain,
    export = path(true, true),
    capture = capture,
    stdin = text,
  },
  hash = { path = path(false), algorithm = plain, exclude = plain },
}

-- The embedder's own recipes are judged by their declarations. Any path may be written to.
local BY_TYPE = { path = path(true), argv = program, ["function"] = false }

local function is_bundled(recipe)
  local source = lookup.split(recipe.name) and lookup.bundled(recipe.name)
  return source and source.recipe == recipe
end

--- Whether a mod may call it at all, once it is granted.
---@param recipe cordon.Recipe
---@return boolean
function rules.allow(recipe)
  return BUNDLED[recipe.name] ~= nil or not is_bundled(recipe)
end

---@param recipe cordon.Recipe
---@param input cordon.internal.Input
---@return (fun(call: cordon.internal.ModCall, value: any, input: cordon.internal.Input): any)?
function rules.of(recipe, input)
  if input.sandbox then
    return SANDBOX[input.name]
  elseif is_bundled(recipe) then
    return BUNDLED[recipe.name][input.name]
  elseif input.accepts and BY_TYPE[input.type] then
    return nil -- a table could stand in for the path or the command, unchecked
  end
  return BY_TYPE[input.type] == nil and plain or BY_TYPE[input.type] or nil
end

return rules

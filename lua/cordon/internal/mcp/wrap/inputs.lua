-- The inputs that only a wrapped entry needs. They keep its secrets off the command line, which
-- every user of the machine can read.

local attempt = require "cordon.internal.mcp.attempt"
local errors = require "cordon.errors"
local fs = require "cordon.fs"
local server = require "cordon.internal.mcp.server"

local inputs = {}

---@type cordon.InputDeclaration[]
inputs.declarations = {
  { "url_env", placeholder = "VARIABLE", help = "take --url from this variable" },
  {
    "header_env",
    repeated = true,
    pairs = true,
    placeholder = "NAME=VARIABLE",
    help = "send this header, with the variable's value",
  },
  {
    "installed_in",
    type = "path",
    help = "the configuration file that has this command, to name in the hint on approval",
  },
}

--- The server's options in an input of `mcp wrap`. Raises a cordon error for an unset variable.
---@param input table
---@param getenv fun(name: string): string?
---@return cordon.mcp.Options
function inputs.options(input, getenv)
  local function value_of(variable, flag)
    local message = ("%s names the variable '%s', which is not set"):format(flag, variable)
    return getenv(variable) or error(errors.usage("unset_variable", message), 0)
  end
  local options = server.options(input)
  if input.url_env and input.url then
    error(errors.usage("invalid", "--url and --url-env are both given"), 0)
  end
  options.url = input.url_env and value_of(input.url_env, "--url-env") or input.url
  options.header = { table.unpack(input.header or {}) }
  for _, pair in ipairs(input.header_env or {}) do
    local name, variable = pair:match "^([^=]*)=?(.*)$"
    table.insert(options.header, name .. ": " .. value_of(variable, "--header-env"))
  end
  return options
end

local function has_relative_path(argv)
  for _, word in ipairs(argv or {}) do
    if not word:find "^/" and word ~= "" and fs.exists(word) then
      return true
    end
  end
  return false
end

--- As `server.describe`. The hint on approval is made to work in a terminal, which has neither the
--- client's directory nor the entry's variables.
---@param input table
---@return cordon.mcp.Server?, cordon.Error?
function inputs.describe(input)
  return attempt(function()
    local described = assert(server.describe(inputs.options(input, os.getenv)))
    local given = described.given
    if input.installed_in and input.provider then
      local file = fs.absolute(input.installed_in)
      described.given = { config = file, server = input.provider, sandbox = {} }
    elseif given.config then
      given.config = fs.absolute(given.config)
    elseif input.url_env then
      given.url = require("cordon.internal.mcp.log").name(given.url) .. "…"
    elseif not given.cwd and has_relative_path(given.argv) then
      given.cwd = fs.cwd()
    end
    return described
  end)
end

return inputs

-- A directory of recipes for the specs of the command line.

local support = require "support"

local fixtures = {}

local ECHO = [[
  summary = "Echo the input",
  description = ".Starts with a dot, café \\n.\n\n  kept  as it is",
  examples = { "cordon echo a" },
  input = {
    { "first", positional = true, help = "the first" },
    { "rest", type = "path", positional = true, repeated = true },
    { "count", type = "integer", default = 3, help = "how many" },
    { "ratio", type = "number" },
    { "dry_run", type = "boolean", help = "change nothing" },
    { "mode", choices = { "cow", "copy" } },
    { "data", type = "json" },
    { "secret", flag = false },
  },
  sandbox = { timeout = "5m" },
  run = function(input, call) return { input = input, call = call } end,
]]

local PASS = [[
  summary = "Take a command",
  input = { { "fast", type = "boolean" }, { "argv", type = "argv", required = true } },
  passthrough = true,
  run = function(input) return { argv = input.argv } end,
  exit = function(result) return #result.argv end,
]]

local MANY = [[
  summary = "Take another recipe's flags",
  input = {
    { "recipe", positional = true, required = true },
    { "jobs", positional = true },
    { "defaults", type = "json", flags_of = "recipe" },
  },
  run = function(input) return input end,
]]

--- The text of a recipe's file. Its fields start on line 2.
function fixtures.recipe(fields)
  return 'local cordon = require "cordon" return cordon.recipe {\n' .. fields .. "\n}\n"
end

--- A file whose `run` has this body, on line 2.
function fixtures.running(body, fields)
  local text = ("summary = 'Test', run = function(input) %s end,\n%s"):format(body, fields or "")
  return support.write(support.tmpdir() .. "/test.lua", fixtures.recipe(text))
end

--- Puts the recipes on CORDON_RECIPE_PATH until the spec ends, and gives their directory.
function fixtures.install()
  local directory = support.tree {
    ["echo.lua"] = fixtures.recipe(ECHO),
    ["many.lua"] = fixtures.recipe(MANY),
    ["team/pass.lua"] = fixtures.recipe(PASS),
    ["team/broken.lua"] = fixtures.recipe "summary = ",
    ["team/plain.lua"] = 'io.stderr:write "the script ran"',
  }
  support.setenv("CORDON_RECIPE_PATH", directory)
  return directory
end

return fixtures

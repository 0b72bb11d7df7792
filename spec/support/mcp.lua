-- Commands for the specs' MCP server, tests/fixtures/mcp/server.py.

local json = require "cordon.json"
local support = require "support"

local fixture = {
  python = "/usr/bin/python3",
  script = support.source_dir .. "/tests/fixtures/mcp/server.py",
}

--- The server's command, with these habits.
function fixture.argv(habits, ...)
  support.need(fixture.python)
  return { fixture.python, "-IS", fixture.script, json.encode(habits or {}), ... }
end

--- Options for cordon.mcp, by default under the provider "demo".
function fixture.options(habits, more)
  local options = { argv = fixture.argv(habits), provider = "demo" }
  for key, value in pairs(more or {}) do
    options[key] = value
  end
  return options
end

--- The same with trust off.
function fixture.open(habits, more)
  local options = fixture.options(habits, more)
  options.trust = "off"
  return options
end

--- Runs `cordon mcp WORDS… -- SERVER`. `words` may have the options of `support.cordon`.
function fixture.cordon(words, habits)
  local argv = fixture.argv(habits)
  table.insert(words, 1, "mcp")
  table.insert(words, "--")
  return support.cordon(table.move(argv, 1, #argv, #words + 1, words))
end

--- A file for the habit `log`, the directory to grant, and a function that counts a method in it.
function fixture.journal()
  local directory = support.tmpdir()
  local path = directory .. "/methods"
  return path,
    directory,
    function(method)
      local text = support.exists(path) and support.read(path) or ""
      return select(2, text:gsub(method:gsub("%p", "%%%0") .. "\n", ""))
    end
end

--- A tool that takes one text, with `more` laid over it.
function fixture.tool(name, more)
  local schema = { type = "object", properties = { text = { type = "string" } } }
  local tool = { name = name, description = "Repeats its text", inputSchema = schema }
  for key, value in pairs(more or {}) do
    tool[key] = value
  end
  return tool
end

return fixture

-- The client that the conformance suite drives: it calls what the scenario names, or every tool.

local cordon = require "cordon"

local function sample_arguments(schema)
  local arguments = cordon.json.object()
  for name, property in pairs(schema.properties or {}) do
    arguments[name] = ({ number = 2, integer = 2, string = "text", boolean = true })[property.type]
  end
  return arguments
end

local connection <close> = assert(cordon.mcp.connect { url = arg[1], trust = "off" })
local calls = assert(cordon.json.decode(os.getenv "MCP_CONFORMANCE_CONTEXT" or "{}")).toolCalls
local listing, problem = connection:list()
-- The mocks of these two answer every method with an empty result.
local scenario = os.getenv "MCP_CONFORMANCE_SCENARIO"
assert(listing or scenario == "initialize" or scenario == "request-metadata", problem)
if not calls and listing and scenario ~= "json-schema-ref-no-deref" then
  calls = {}
  for index, tool in ipairs(listing.tools) do
    calls[index] = { name = tool.name, arguments = sample_arguments(tool.inputSchema) }
  end
end
for _, call in ipairs(calls or {}) do
  assert(connection:call(call.name, call.arguments))
end

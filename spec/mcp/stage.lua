-- `cordon mcp wrap` with the spec as its client, and if need be as its server too.

local fixture = require "support.mcp"
local json = require "cordon.json"
local support = require "support"

local Stage = {}
Stage.__index = Stage

local function text_of(message)
  if type(message) == "string" then
    return message
  end
  message.jsonrpc = "2.0"
  return json.encode(message)
end

--- Starts `cordon mcp wrap WORDS…`. `words` may have the options of `support.start_cordon`.
function Stage.start(words)
  table.insert(words, 1, "wrap")
  table.insert(words, 1, "mcp")
  return setmetatable({ process = support.start_cordon(words), last_id = 100 }, Stage)
end

--- In front of the specs' server, under the provider "demo".
function Stage.before(habits, ...)
  local words, argv = { "--provider", "demo", ... }, fixture.argv(habits)
  words[#words + 1] = "--"
  return Stage.start(table.move(argv, 1, #argv, #words + 1, words))
end

--- In front of a server that says what `say` gives it, and keeps what it gets for `heard`.
function Stage.puppet(...)
  local directory = support.tree { said = "", heard = "" }
  local words = { "--provider", "demo", "--write", directory, ... }
  local script = 'tail -n +1 -s 0.01 -f "$0/said" & exec cat >> "$0/heard"'
  local self =
    Stage.start(table.move({ "--", "sh", "-c", script, directory }, 1, 5, #words + 1, words))
  self.directory, self.at = directory, 1
  return self
end

function Stage.approve(habits)
  local result = fixture.cordon({ "approve", "--yes", "--provider", "demo" }, habits)
  assert(result.code == 0, result.stderr)
end

function Stage:say(message)
  local file <close> = assert(io.open(self.directory .. "/said", "a"))
  file:write(text_of(message), "\n")
end

--- The next line that the puppet got, decoded and as it came.
function Stage:heard()
  local line = support.wait_until(function()
    return support.read(self.directory .. "/heard"):match("^([^\n]*)\n", self.at)
  end, "a line for the server")
  self.at = self.at + #line + 1
  return json.decode(line), line
end

--- Has the puppet answer its next request, which must be for `method`.
function Stage:answer(method, result)
  local request = self:heard()
  assert(request.method == method, ("the server got %s, not %s"):format(request.method, method))
  self:say { id = request.id, result = result }
  return request
end

function Stage:send(message)
  self.process:write(text_of(message) .. "\n")
end

--- The next line for the client, decoded and as it came.
function Stage:receive()
  local line = assert(self.process:read_line(), self.process:stderr())
  return assert(json.decode(line, { surrogates = "replace" })), line
end

--- Sends a request and gives its response, passing over notifications.
function Stage:request(method, params)
  self.last_id = self.last_id + 1
  self:send { id = self.last_id, method = method, params = params or {} }
  while true do
    local message = self:receive()
    if message.id == self.last_id then
      return message
    end
  end
end

function Stage:initialize(revision)
  local params = { protocolVersion = revision or "2025-11-25", capabilities = {} }
  local response = self:request("initialize", params)
  self:send { method = "notifications/initialized" }
  return response.result
end

function Stage:call(name, arguments, meta)
  return self:request("tools/call", { name = name, arguments = arguments or {}, _meta = meta })
end

--- The names of the tools that the client is shown.
function Stage:names(meta)
  local names = {}
  for index, tool in ipairs(self:request("tools/list", { _meta = meta }).result.tools) do
    names[index] = tool.name
  end
  return names
end

function Stage:finish()
  self.process:close_stdin()
  return self.process:wait()
end

Stage.META = {
  ["io.modelcontextprotocol/protocolVersion"] = "2026-07-28",
  ["io.modelcontextprotocol/clientCapabilities"] = {},
}

return Stage

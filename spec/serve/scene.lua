-- Starts servers for specs and benchmarks, and speaks to them in raw HTTP.

local json = require "cordon.json"
local support = require "support"

local scene = {}

scene.STATELESS = "2026-07-28"

local RECIPES = {
  ["echo.lua"] = [[
    return require("cordon").recipe {
      summary = "Echo",
      input = { { "text", required = true, help = "what to say" } },
      run = function(input) return { text = input.text } end,
    }]],
  ["nap.lua"] = [[
    local cordon = require "cordon"
    return cordon.recipe {
      summary = "Sleep in a sandbox",
      input = { { "seconds", required = true } },
      sandbox = { timeout = 50 },
      run = function(input) return cordon.run { argv = { "sleep", input.seconds } } end,
    }]],
  ["chatty.lua"] = [[
    local cordon = require "cordon"
    return cordon.recipe {
      summary = "Report",
      run = function()
        cordon.report.notice "begun"
        cordon.report.progress("first", 2, 2)
        cordon.task.sleep(0.01)
        cordon.report.progress("second", 1, 1)
        print "stray"
        return { done = true }
      end,
    }]],
}

--- The flags that serve echo, nap and chatty.
function scene.recipe_flags()
  local directory, flags = support.tree(RECIPES), {}
  for _, name in ipairs { "echo", "nap", "chatty" } do
    table.insert(flags, ("--recipe=%s/%s.lua"):format(directory, name))
  end
  return flags
end

local naps = 0

--- A time to sleep that names its process, and that ends it should the server fail to.
function scene.nap_time()
  naps = naps + 1
  return ("40.%d%03d"):format(require("cordon.core.runtime").pid, naps)
end

function scene.is_napping(time)
  return support.find_processes(time)[1] ~= nil
end

--- The command's options, from `workspace` or `files`, `runtime`, `flags`, `env` and `cwd`.
function scene.command(options)
  options.workspace = options.workspace or support.tree(options.files or { ["a.txt"] = "one\n" })
  options.runtime = options.runtime or support.tmpdir() .. "/runtime"
  local words = { "serve", "--workspace", options.workspace, "--runtime", options.runtime }
  words.env, words.cwd = options.env, options.cwd
  return table.move(options.flags or {}, 1, #(options.flags or {}), 6, words)
end

function scene.request(method, params, id)
  return { jsonrpc = "2.0", id = id or 1, method = method, params = params }
end

function scene.stateless(method, params, id)
  params = params or {}
  params._meta = params._meta or {}
  params._meta["io.modelcontextprotocol/protocolVersion"] = scene.STATELESS
  params._meta["io.modelcontextprotocol/clientCapabilities"] = {}
  return scene.request(method, params, id)
end

function scene.initialize(revision)
  local client = { name = "spec", version = "1" }
  local params = { protocolVersion = revision, capabilities = {}, clientInfo = client }
  return scene.request("initialize", params)
end

local function unchunk(text)
  local parts, at = {}, 1
  while true do
    local size, start = text:match("^(%x+)\r\n()", at)
    if not size then
      return table.concat(parts)
    end
    table.insert(parts, text:sub(start, start + tonumber(size, 16) - 1))
    at = start + tonumber(size, 16) + 2
  end
end

--- Gives `status`, `headers`, `body`, `messages` (those of a stream) and `json` (the last one).
function scene.parse(text)
  local head, body = text:gsub("^HTTP/1.1 100[^\n]*\n\r\n", ""):match "^(.-\r\n)\r\n(.*)$"
  assert(head, "no reply: " .. text)
  local reply = { status = tonumber(head:match "^HTTP/1.%d (%d+)"), headers = {}, messages = {} }
  for name, value in head:gmatch "\n([^:\r]+): ([^\r]*)" do
    reply.headers[name:lower()] = value
  end
  reply.body = reply.headers["transfer-encoding"] and unchunk(body) or body
  for data in reply.body:gmatch "event: message\ndata: ([^\n]*)\n" do
    table.insert(reply.messages, support.decode(data))
  end
  local plain = reply.headers["content-type"] == "application/json"
  reply.json = plain and support.decode(reply.body) or reply.messages[#reply.messages]
  return reply
end

local Server = {}
Server.__index = Server

--- Any server on a loopback port.
function scene.at(port, token)
  return setmetatable({ port = port, token = token }, Server)
end

--- Starts a server, and waits until it has announced itself.
function scene.start(options)
  options = options or {}
  local process = support.start_cordon(scene.command(options))
  process:expect "serving"
  local url = support.decode(support.read(options.runtime .. "/endpoint.json")).url
  local self = scene.at(tonumber(url:match ":(%d+)/"), support.read(options.runtime .. "/token"))
  self.process, self.url, self.workspace, self.runtime =
    process, url, options.workspace, options.runtime
  -- A clean end also shows that a sanitized server has leaked nothing.
  support.defer(function()
    return process:running() and assert(self:stop().code == 0, process:stderr())
  end)
  return self
end

function Server:stop(signal)
  self.process:signal(signal or "TERM")
  return self.process:wait()
end

--- A request's bytes. A header that is false is left out, and one that is a list is repeated.
function Server:text(method, path, headers, body)
  local all = {
    Host = "127.0.0.1:" .. self.port,
    Authorization = self.token and "Bearer " .. self.token,
    Connection = "close",
    Accept = "application/json, text/event-stream",
    ["Content-Type"] = body and "application/json",
    ["Content-Length"] = body and #body,
  }
  for name, value in pairs(headers or {}) do
    all[name] = value or nil
  end
  local lines = { ("%s %s HTTP/1.1"):format(method, path) }
  for name, values in pairs(all) do
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      table.insert(lines, name .. ": " .. value)
    end
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n" .. (body or "")
end

--- Opens connections, and sends `text` on the first. Closing the result hangs up.
function Server:connect(text, count)
  local relay = support.start { support.compile "spec/serve/relay.c", self.port, count or 1 }
  relay:write(text or "")
  return relay
end

function Server:send(...)
  return scene.parse(self:connect(self:text(...)):wait().stdout)
end

--- The bytes that post a message, with the headers that its revision asks for.
function Server:posting(message, headers)
  local params, all = message.params or {}, {}
  local version = (params._meta or {})["io.modelcontextprotocol/protocolVersion"]
  if version then
    all = { ["MCP-Protocol-Version"] = version, ["Mcp-Method"] = message.method }
    all["Mcp-Name"] = params.name
  end
  for name, value in pairs(headers or {}) do
    all[name] = value
  end
  return self:text("POST", "/mcp", all, json.encode(message))
end

function Server:post(message, headers)
  return scene.parse(self:connect(self:posting(message, headers)):wait().stdout)
end

--- Initializes a session, and gives the headers of its requests.
function Server:session(revision, headers)
  local reply = self:post(scene.initialize(revision), headers)
  assert(reply.json.result.protocolVersion == revision, reply.body)
  local own = { ["Mcp-Session-Id"] = reply.headers["mcp-session-id"] }
  own["MCP-Protocol-Version"] = revision >= "2025-06-18" and revision or nil
  assert(self:post({ jsonrpc = "2.0", method = "notifications/initialized" }, own).status == 202)
  return own
end

function scene.calling(name, arguments, id)
  return scene.stateless("tools/call", { name = name, arguments = arguments }, id)
end

--- Calls a tool from `root`, if one is given. Gives the structured content and the whole result.
function Server:call(name, arguments, root)
  local reply = self:post(scene.calling(name, arguments), { ["Cordon-Caller-Root"] = root })
  local result = assert(reply.json.result, reply.body)
  return result.structuredContent, result
end

--- Calls `echo` many times from many clients at once, in a session if its headers are given. Gives
--- the seconds, and raises at the first wrong reply.
function Server:load(clients, calls, session)
  local params = { name = "echo", arguments = { text = "hello there" } }
  local message = (session and scene.request or scene.stateless)("tools/call", params, 123456789)
  local headers = json.copy(session or {})
  headers.Connection = false
  local text = self:posting(message, headers):gsub('"id":123456789', '"id":@@@@@@@@@')
  local program = support.compile "spec/serve/load.c"
  local argv = { program, self.port, clients, calls, text, "hello there", timeout = 280 }
  return tonumber(support.output(argv))
end

return scene

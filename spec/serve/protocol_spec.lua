local support = require "support"

local json = require "cordon.json"
local scene = dofile(support.source_dir .. "/spec/serve/scene.lua")

local HANDSHAKES = { "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25" }

local function call(name, arguments, id, meta)
  return scene.request("tools/call", { name = name, arguments = arguments, _meta = meta }, id)
end

local function cancellation(id)
  return { jsonrpc = "2.0", method = "notifications/cancelled", params = { requestId = id } }
end

--- Calls `start` with a time to nap, and once that has begun, `stop`; the nap must then end.
local function interrupt(start, stop)
  local time = scene.nap_time()
  local started = start { seconds = time }
  support.wait_until(function()
    return scene.is_napping(time)
  end, "the command to start")
  stop(started)
  support.wait_until(function()
    return not scene.is_napping(time)
  end, "the command to end", 20)
  return started
end

describe("MCP over HTTP", function()
  local server

  setup(function()
    server = scene.start { flags = scene.recipe_flags() }
  end)

  for _, revision in ipairs(HANDSHAKES) do
    it("speaks " .. revision, function()
      local session = server:session(revision)
      assert.matches("^" .. ("%x"):rep(32) .. "$", session["Mcp-Session-Id"])
      assert.equal(
        '{"id":1,"jsonrpc":"2.0","result":{}}',
        server:post(scene.request "ping", session).body
      )
      local result = server:post(call("echo", { text = "é" }), session).json.result
      assert.same({ text = "é" }, result.structuredContent)
      assert.same({ { type = "text", text = '{"text":"é"}' } }, result.content)
      assert.is_nil(result.resultType)

      local bad = server:post(call("echo", { text = 1 }), session).json
      if revision == "2025-11-25" then
        assert.is_true(bad.result.isError)
      else
        assert.equal(-32602, bad.error.code)
      end
      local batch = server:post({ call("echo", { text = "a" }, "x"), cancellation(9) }, session)
      assert.equal(revision == "2025-03-26" and 200 or 400, batch.status)
      assert.equal(revision == "2025-03-26" and "x" or nil, (batch.json[1] or {}).id)

      assert.equal(200, server:send("DELETE", "/mcp", session).status)
      assert.equal(404, server:post(scene.request "ping", session).status)
    end)
  end

  it("offers its newest handshake for a version that it lacks", function()
    local result = server:post(scene.initialize "2099-01-01").json.result
    assert.equal("2025-11-25", result.protocolVersion)
    assert.equal("cordon", result.serverInfo.name)
    assert.is_nil(result.instructions)
  end)

  it("needs a session, except in the revision that has none", function()
    local function status(version)
      return server:post(scene.request "tools/list", { ["MCP-Protocol-Version"] = version }).status
    end
    assert.same(
      { 400, 400, 200 },
      { status "2025-06-18", status "1999-01-01", status "2024-11-05" }
    )
  end)

  it("speaks 2026-07-28, with no session", function()
    local reply = server:post(scene.stateless "server/discover")
    assert.is_nil(reply.headers["mcp-session-id"])
    assert.equal(5, #reply.json.result.supportedVersions)
    local list = server:post(scene.stateless "tools/list").json.result
    assert.same({ "complete", "private" }, { list.resultType, list.cacheScope })
    assert.is_number(list.ttlMs)
    for _, method in ipairs { "ping", "initialize", "resources/list" } do
      local gone = server:post(scene.stateless(method))
      assert.same({ 404, -32601 }, { gone.status, gone.json.error.code })
    end
    assert.equal(-32602, server:post(scene.calling "absent").json.error.code)
  end)

  it("refuses a stateless request whose headers or _meta are wrong", function()
    local function outcome(headers, key, value)
      local message = scene.calling("echo", { text = "" })
      message.params._meta["io.modelcontextprotocol/" .. (key or "other")] = value
      local reply = server:post(message, headers)
      return { reply.status, (reply.json.error or {}).code }
    end
    for _, name in ipairs { "MCP-Protocol-Version", "Mcp-Method", "Mcp-Name" } do
      assert.same({ 400, -32020 }, outcome { [name] = false })
      assert.same({ 400, -32020 }, outcome { [name] = "2025-11-25" })
    end
    assert.same({ 200 }, outcome { ["Mcp-Name"] = "=?base64?ZWNobw==?=" })
    assert.same({ 400, -32022 }, outcome({}, "protocolVersion", "2099-01-01"))
    assert.same({ 400, -32602 }, outcome({}, "clientCapabilities", nil))
  end)

  it("answers what is no message with an error, and carries on", function()
    local session = server:session "2025-03-26"
    for body, code in pairs {
      [""] = -32700,
      ["{"] = -32700,
      ['"\xff"'] = -32700,
      ['{"id":1,"id":2}'] = -32700,
      [("["):rep(10000)] = -32700,
      ["false"] = -32600,
      ["null"] = -32600,
      ["[]"] = -32600,
      ['{"jsonrpc":"2.0","id":null,"method":"ping"}'] = -32600,
      ['{"jsonrpc":"2.0","id":1,"method":"tools/call","params":7}'] = -32602,
    } do
      local reply = server:send("POST", "/mcp", session, body)
      assert.same({ 400, code }, { reply.status, reply.json.error.code }, body:sub(1, 80))
    end
    assert.equal(415, server:send("POST", "/mcp", { ["Content-Type"] = "text/plain" }, "{}").status)
    local big = '{"jsonrpc":"2.0","id":18446744073709551616,"method":"ping"}'
    assert.matches('"id":18446744073709551616', server:send("POST", "/mcp", session, big).body)
  end)

  it("streams a recipe's notices and progress to those who want them", function()
    local session = server:session "2025-11-25"
    local messages = server:post(call("chatty", nil, 1, { progressToken = "t" }), session).messages
    assert.same({ level = "info", logger = "chatty", data = "begun" }, messages[1].params)
    assert.same(
      { progressToken = "t", progress = 2, total = 2, message = "first" },
      messages[2].params
    )
    assert.same({ 3, 3 }, { messages[3].params.progress, messages[3].params.total })
    assert.is_true(messages[4].result.structuredContent.done)

    server:post(scene.request("logging/setLevel", { level = "error" }), session)
    assert.same({}, server:post(call "chatty", session).messages)
    local message = scene.calling "chatty"
    assert.same({}, server:post(message).messages)
    message.params._meta["io.modelcontextprotocol/logLevel"] = "debug"
    assert.equal(2, #server:post(message).messages)
    assert.is_true(
      server:post(message, { Accept = "application/json" }).json.result.structuredContent.done
    )
  end)

  it("speaks the HTTP+SSE transport of 2024-11-05", function()
    local stream = server:connect(server:text("GET", "/sse"))
    local path = stream:expect "event: endpoint\ndata: (%S+)\n"
    local function post(message)
      return server:send("POST", path, nil, json.encode(message)).status
    end
    assert.equal(202, post(scene.initialize "2024-11-05"))
    stream:expect '"protocolVersion":"2024%-11%-05"'
    assert.equal(202, post(call("echo", { text = "streamed" })))
    stream:expect '"text":"streamed"'
    interrupt(function(arguments)
      post(call("nap", arguments, 2))
    end, function()
      stream:close()
    end)
    assert.equal(404, post(scene.request "ping"))
  end)

  it("ends a call's processes when its own session cancels it", function()
    local session, other = server:session "2025-11-25", server:session "2025-11-25"
    local client = interrupt(function(arguments)
      return server:connect(server:posting(call("nap", arguments, 7), session))
    end, function(client)
      assert.equal(202, server:post(cancellation(7), other).status)
      assert.equal(-32600, server:post(call("echo", { text = "" }, 7), session).json.error.code)
      assert.is_true(client:running())
      assert.equal(202, server:post(cancellation(7), session).status)
    end)
    assert.equal("", scene.parse(client:wait().stdout).body)
  end)

  it("ends them when the session is deleted", function()
    local session = server:session "2025-06-18"
    interrupt(function(arguments)
      return server:connect(server:posting(call("nap", arguments), session))
    end, function()
      server:send("DELETE", "/mcp", session)
    end)
  end)

  it("ends them when the client hangs up", function()
    interrupt(function(arguments)
      return server:connect(server:posting(scene.calling("nap", arguments)))
    end, function(client)
      client:close()
    end)
    assert.equal(0, server:call("nap", { seconds = "0" }).code)
  end)

  for _, signal in ipairs { "TERM", "INT", "KILL" } do
    it("ends everything on SIG" .. signal, function()
      local own = scene.start { flags = scene.recipe_flags() }
      own:connect(own:text("GET", "/sse")):expect "endpoint"
      interrupt(function(arguments)
        return own:connect(own:posting(scene.calling("nap", arguments)))
      end, function()
        assert.equal(signal ~= "KILL" and 0 or nil, own:stop(signal).code)
      end)
      assert.equal(signal == "KILL", support.exists(own.runtime .. "/endpoint.json"))
      local registry = support.decode(support.read(own.runtime .. "/instances.json"))
      assert.equal(signal == "KILL" and 1 or 0, #registry.data.instances)
    end)
  end
end)

describe("MCP over stdio", function()
  local function start()
    local place = { flags = { "--stdio", table.unpack(scene.recipe_flags()) } }
    local process = support.start_cordon(scene.command(place))
    function place.tell(message)
      process:write((type(message) == "string" and message or json.encode(message)) .. "\r\n")
    end
    function place.ask(message)
      place.tell(message)
      return support.decode(process:read_line())
    end
    return process, place
  end

  for _, revision in ipairs(HANDSHAKES) do
    it("speaks " .. revision .. ", from the root of the grant", function()
      local process, client = start()
      assert.equal(-32602, client.ask(scene.request "tools/list").error.code)
      assert.equal(revision, client.ask(scene.initialize(revision)).result.protocolVersion)
      client.tell { jsonrpc = "2.0", method = "notifications/initialized" }
      local refreshed = client.ask(call("refresh", { path = client.workspace }))
      assert.is_true(refreshed.result.structuredContent.ok)
      local batch = client.ask { scene.request("ping", nil, 1), scene.request("ping", nil, 2) }
      assert.equal(revision == "2025-03-26" and 2 or 0, #batch)
      assert.is_false(support.exists(client.runtime .. "/endpoint.json"))
      process:close_stdin()
      assert.equal(0, process:wait().code)
    end)
  end

  it("speaks 2026-07-28, and answers all of a pipeline with nothing else on stdout", function()
    local process, client = start()
    for id = 1, 300 do
      client.tell(
        scene.calling(id == 1 and "chatty" or "echo", id > 1 and { text = "" } or nil, id)
      )
    end
    process:close_stdin()
    local result, count = process:wait(), 0
    for line in result.stdout:gmatch "[^\n]+" do
      count = count + (support.decode(line).result.resultType == "complete" and 1 or 0)
    end
    assert.same({ 0, 300 }, { result.code, count })
    assert.matches("stray", result.stderr)
  end)

  it("carries on after a line that is too long or no JSON", function()
    local _, client = start()
    client.tell ""
    assert.equal(-32600, client.ask((" "):rep(4 << 20) .. "1").error.code)
    assert.equal(-32700, client.ask("{").error.code)
    assert.same({}, client.ask("\xEF\xBB\xBF" .. json.encode(scene.request "ping")).result)
  end)

  it("carries on after a result that JSON cannot hold", function()
    local recipe = support.write(
      support.tmpdir() .. "/deep.lua",
      [[
      local cordon = require "cordon"
      return cordon.recipe { summary = "Deep", run = function()
        cordon.report.progress("endless", 1, math.huge)
        local value = {}
        while pcall(cordon.json.encode, { a = value }) do value = { a = value } end
        return value
      end }]]
    )
    local process =
      support.start_cordon(scene.command { flags = { "--stdio", "--recipe", recipe } })
    local deep = scene.stateless("tools/call", { name = "deep", _meta = { progressToken = 1 } })
    process:write(json.encode(deep) .. "\n")
    assert.equal("notifications/progress", support.decode(process:read_line()).method)
    assert.equal(-32603, support.decode(process:read_line()).error.code)
    process:close_stdin()
    assert.equal(0, process:wait().code)
  end)

  it("takes neither a handshake nor a stateless request in a batch", function()
    local _, client = start()
    client.ask(scene.initialize "2025-03-26")
    local batch = { scene.initialize "2025-11-25", scene.stateless("tools/list", nil, 2) }
    batch[3] = scene.request("ping", nil, 3)
    local replies = client.ask(batch)
    assert.same(
      { -32600, -32600, {} },
      { replies[1].error.code, replies[2].error.code, replies[3].result }
    )
  end)

  it("ends a cancelled call, and does not answer it", function()
    local _, client = start()
    interrupt(function(arguments)
      client.tell(scene.calling("nap", arguments, "n"))
    end, function()
      client.tell(cancellation "n")
    end)
    assert.equal(2, client.ask(scene.calling("echo", { text = "" }, 2)).id)
  end)

  it("ends its calls soon after its input", function()
    local process, client = start()
    interrupt(function(arguments)
      client.tell(scene.calling("nap", arguments))
    end, function()
      process:close_stdin()
    end)
    assert.same({ 0, "" }, { process:wait().code, process:stdout() })
  end)
end)

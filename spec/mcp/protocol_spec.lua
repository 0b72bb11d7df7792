local cordon = require "cordon"
local fixture = require "support.mcp"
local support = require "support"

local json, mcp, task = cordon.json, cordon.mcp, cordon.task
local MIB = 1024 * 1024

local function echo(habits)
  return mcp.call(fixture.open(habits, { tool = "echo", args = { text = "hi" } }))
end

local function act(order, more, habits)
  local options = fixture.open(habits, more)
  options.tool, options.args = "act", order
  return mcp.call(options)
end

local function names(habits)
  local list = {}
  for index, tool in ipairs(assert(mcp.list(fixture.open(habits))).tools) do
    list[index] = tool.name
  end
  return list
end

local function code_of(result, problem)
  assert.is_nil(result)
  return problem.code
end

describe("the MCP handshake", function()
  for _, revision in ipairs { "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25" } do
    it("speaks " .. revision .. ", and never probes such a server", function()
      local log, directory = fixture.journal()
      local options = fixture.open({ revision = revision, log = log }, { write = { directory } })
      local connection <close> = assert(mcp.connect(options))
      assert.equal(revision, connection.revision)
      assert.equal("hi", assert(connection:call("echo", { text = "hi" })).content[1].text)
      local expected = "initialize\nnotifications/initialized\ntools/list\ntools/call\n"
      assert.equal(expected, support.read(log))
    end)
  end

  it("turns stateless, whether or not the error names a revision", function()
    for _, terse in ipairs { false, true } do
      local habits = { stateless = true, terse = terse, instructions = "be brief" }
      local listing = assert(mcp.list(fixture.open(habits)))
      assert.same({ "2026-07-28", "fixture" }, { listing.revision, listing.serverInfo.name })
      assert.equal("be brief", listing.instructions)
      assert.equal("hi", assert(echo(habits)).content[1].text)
    end
  end)

  it("refuses a revision that it does not know", function()
    assert.equal("unsupported_revision", code_of(echo { revision = "2023-01-01" }))
    local _, problem = echo { stateless = true, offers = { "2099-01-01" } }
    assert.matches("2099%-01%-01", problem.message)
  end)

  it("gives an older server's own reason for failing", function()
    local _, problem = echo { fail = "initialize" }
    assert.equal("initialize failed: out of order (-32603)", problem.message)
  end)
end)

describe("a server's habits", function()
  for name, habits in pairs {
    ["log lines on stdout"] = { chatter = true },
    ["CRLF and a byte order mark"] = { ending = "\r\n", bom = true },
    ["batches"] = { batches = true, revision = "2025-03-26" },
    ["ids given back as text"] = { text_ids = true },
    ["announcing a change with every listing"] = { restless = true },
    ["a closed stderr"] = { close_stderr = true },
  } do
    it("include " .. name, function()
      assert.equal("hi", assert(echo(habits)).content[1].text)
    end)
  end

  it("include requests of its own before a reply", function()
    local result = assert(act({ look = true }, nil, { asks = { "ping", "roots/list" } }))
    assert.equal('{"ping":{},"roots/list":-32601}', json.encode(result.structuredContent.answers))
  end)

  it("include never answering params that are a list", function()
    assert.is_false(assert(act()).isError)
  end)

  it("include more on stderr than a pipe holds, and a result of megabytes", function()
    local result = assert(act { stderr = MIB, size = 8 * MIB })
    assert.equal(8 * MIB, #result.content[1].text)
  end)

  it("include many log lines straight before a reply", function()
    assert.is_false(assert(act { flood = "y\n", bytes = 200000 }).isError)
  end)

  it("include paging, right or wrong", function()
    for _, paging in ipairs { "pages", "stuck", "empty" } do
      assert.same({ "echo", "act" }, names { paging = paging })
    end
    assert.same({}, names { paging = "none" })
    assert.equal("output_limit", code_of(mcp.list(fixture.open { paging = "endless" })))
  end)

  it("include schemas without a type, or with a remote reference", function()
    local schema = { properties = { text = { ["$ref"] = "https://schemas.invalid/text.json" } } }
    local result = assert(echo { tools = { fixture.tool("echo", { inputSchema = schema }) } })
    assert.equal("hi", result.content[1].text)
  end)

  it("include asking for a call to be repeated with its state", function()
    local habits = { stateless = true }
    assert.equal(3, assert(act({ rounds = 3 }, nil, habits)).structuredContent.rounds)
    assert.equal("protocol_error", code_of(act({ rounds = 1000 }, nil, habits)))
    local asking =
      { resultType = "input_required", inputRequests = { a = { method = "roots/list" } } }
    assert.equal("input_required", code_of(act({ result = asking }, nil, habits)))
  end)
end)

describe("a result", function()
  local function raw(result)
    return act { raw = '{"jsonrpc":"2.0","id":ID,"result":' .. result .. "}" }
  end

  it("has its values exactly", function()
    local value = '{"z":[],"a":{},"big":18446744073709551617,"f":1.0,"n":null,"0":"\\u0000"}'
    local result = assert(raw('{"content":[],"structuredContent":' .. value .. "}"))
    assert.equal(value, json.encode(result.structuredContent))
    assert.equal("[]", json.encode(result.content))
    assert.equal(support.isolation, result.isolation)
  end)

  it("that cannot be read fails at once", function()
    for _, text in ipairs { '{"a":true,"a":false}', '{"a":NaN}', "7", '{"content":7}' } do
      assert.equal("protocol_error", code_of(raw(text)))
    end
  end)

  it("that is an error without an id goes to the only request", function()
    local line = '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"what?"}}'
    local _, problem = act { raw = line }
    assert.same({ "tool_error", -32700 }, { problem.code, problem.rpc.code })
  end)
end)

describe("an output schema", function()
  local COUNT = { type = "object", properties = { n = { type = "integer" } }, required = { "n" } }

  local function give(result, schema)
    local tools = { fixture.tool("act", { outputSchema = schema or COUNT }) }
    return act({ result = result }, nil, { tools = tools })
  end

  it("passes a result that fits, and names the fault of one that does not", function()
    assert.equal(1, assert(give { structuredContent = { n = 1 } }).structuredContent.n)
    local result, problem = give { structuredContent = { n = "one" } }
    assert.equal("invalid_result", code_of(result, problem))
    assert.matches("^'act' ran, but .*: n: expected .*integer", problem.message)
    assert.same({ "no_verdict", "one" }, { problem.outcome, problem.result.structuredContent.n })
  end)

  it("needs structuredContent, except with an error", function()
    local tools = { fixture.tool("act", { outputSchema = { type = "object" } }) }
    local _, problem = act({ plain = true }, nil, { tools = tools })
    assert.matches("it has no structuredContent$", problem.message)
    assert.is_true(assert(give { isError = true }).isError)
  end)

  it("leaves a remote part to the server, and says so", function()
    local tools = { fixture.tool("act", { outputSchema = { ["$ref"] = "https://a.invalid/s" } }) }
    local run = fixture.cordon({ "call", "act", "--trust", "off" }, { tools = tools })
    assert.equal(0, run.code, run.stderr)
    assert.matches("the result was checked only in part", run.stderr)
  end)

  it("keeps the files of a result that breaks it from being published", function()
    local project, tools = support.tmpdir(), { fixture.tool("act", { outputSchema = COUNT }) }
    local function write(n)
      local order = { write = { out = "text" }, result = { structuredContent = { n = n } } }
      act(order, { output = { "out" }, ceiling = project .. ":rw" }, { tools = tools })
      return support.exists(project .. "/out")
    end
    assert.same({ false, true }, { write "one", write(1) })
  end)
end)

describe("arguments", function()
  local schema = json.decode [[{"type": "object", "additionalProperties": false, "properties": {
    "text": {"type": "string"}, "count": {"type": "integer"}, "on": {"type": "boolean"},
    "list": {"type": "array"}}}]]

  local function call(more, habits)
    habits = habits or {}
    habits.tools, more.tool = { fixture.tool("echo", { inputSchema = schema }) }, "echo"
    return mcp.call(fixture.open(habits, more))
  end

  it("are typed by the schema, over those given as JSON", function()
    local words = { "text=007", "count=7", "on=true", "list=[]" }
    local result = assert(call { args = { count = 1 }, arg = words })
    assert.equal(
      '{"count":7,"list":[],"on":true,"text":"007"}',
      json.encode(result.structuredContent)
    )
  end)

  it("that break the schema are never sent", function()
    local log, directory, count = fixture.journal()
    local _, problem = call({ arg = { "count=many" }, write = { directory } }, { log = log })
    assert.same({ "invalid_arguments", "usage" }, { problem.code, problem.outcome })
    assert.matches("count", problem.message)
    assert.same({ 1, 0 }, { count "tools/list", count "tools/call" })
  end)

  it("must be an object of at most 10 MiB, or nothing starts", function()
    local log, directory = fixture.journal()
    local function send(args)
      return call({ args = args, write = { directory }, max_output = "32M" }, { log = log })
    end
    local room = 10 * MIB - #'{"text":""}'
    assert.equal("too_large", code_of(send { text = ("a"):rep(room + 1) }))
    assert.equal("invalid_arguments", code_of(send { 1, 2 }))
    assert.equal("invalid_arguments", code_of(send { text = "\xff" }))
    assert.is_false(support.exists(log))
    assert.equal(room, #assert(send { text = ("a"):rep(room) }).content[1].text)
  end)
end)

describe("an invocation", function()
  it("shows the end of stderr when the server dies", function()
    local _, problem = act { stderr = 100000, say = "\nthe disk is on fire", exit = 7 }
    assert.same({ "server_exited", "no_verdict" }, { problem.code, problem.outcome })
    assert.matches("exited with status 7.*the disk is on fire$", problem.message)
    assert.is_true(#problem.message < 3000)
  end)

  it("starts nothing at a zero deadline", function()
    local log, directory = fixture.journal()
    assert.equal("timeout", code_of(act({}, { timeout = 0, write = { directory } }, { log = log })))
    assert.is_false(support.exists(log))
  end)

  it("has one deadline, which a stalled handshake meets", function()
    assert.equal("timeout", code_of(act({}, { timeout = "300ms" }, { stall = "initialize" })))
  end)

  it("meets a flood with the limit and not the deadline", function()
    local notice = '{"jsonrpc":"2.0","method":"notifications/message"}\n'
    for _, flood in ipairs { "x", "y\n", notice } do
      local more = { max_output = flood == notice and "1M" or nil }
      local _, problem = act({ flood = flood, bytes = 12 * MIB, hang = true }, more)
      assert.matches("stdout is over the limit of 10? MiB", problem.message)
    end
    local _, problem = act { stderr = 12 * MIB, hang = true }
    assert.equal("the server's stderr is over the limit of 10 MiB", problem.message)
  end)

  it("allows exactly the budget on stderr", function()
    assert(act({ stderr = 4096 }, { max_output = 4096 }))
    assert.equal("output_limit", code_of(act({ stderr = 4097 }, { max_output = 4096 })))
  end)

  it("counts all of stdout against one budget", function()
    local habits = { instructions = ("i"):rep(3000) }
    assert(act({ size = 100 }, { max_output = 4096 }, habits))
    assert.equal("output_limit", code_of(act({ size = 3000 }, { max_output = 4096 }, habits)))
  end)

  it("ends the children that the server left, on success and on cancellation", function()
    local mark = "left-" .. cordon.hash.random(8)
    assert(act { child = mark })
    assert.same({}, support.find_processes(mark))
    local running = task.start(act, { child = mark, hang = true })
    support.wait_until(function()
      return support.find_processes(mark)[1]
    end)
    running:close()
    assert.same({}, support.find_processes(mark))
  end)

  it("lets a server save its state at the end of stdin, and ends one that stays", function()
    local directory = support.tmpdir()
    local habits = { save_on_exit = directory .. "/state", linger = true }
    assert(act({}, { write = { directory } }, habits))
    assert.equal("saved", support.read(directory .. "/state"))
  end)
end)

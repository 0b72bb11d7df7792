-- The official client SDK, in both eras, through `cordon mcp wrap` to the official servers.

local json = require "cordon.json"
local support = require "support"

local HERE = support.source_dir .. "/tests/interop"

local function joined(...)
  local all = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

describe("the official client through cordon mcp wrap", function()
  local modules, environment

  setup(function()
    modules = support.npm "mcp-servers" .. "/node_modules"
    environment = { NODE_PATH = support.npm "mcp-clients" .. "/node_modules:" .. modules }
  end)

  local function official(name)
    return { "node", ("%s/@modelcontextprotocol/server-%s/dist/index.js"):format(modules, name) }
  end

  local function use(call, command)
    local argv = joined({ "node", HERE .. "/mcp_wrap/client.cjs" }, call, command)
    return support.decode(support.output { argv = argv, env = environment })
  end

  -- Blocked first; then, once approved, all that the client sees is what it sees without cordon.
  local function check(call, server, bare, answer)
    local wrapped = joined({ support.program, "mcp", "wrap" }, server)
    local blocked = use(call, wrapped)
    assert.same({ {}, nil }, { blocked.tools, blocked.instructions })
    assert.matches("is not approved", blocked.said)
    support.output { argv = joined({ support.program, "mcp", "approve", "--yes" }, server) }
    local seen = use(call, wrapped)
    assert.equal(answer, seen.said)
    if bare then
      assert.same(use(call, bare), seen)
    end
  end

  for _, mode in ipairs { "v1", "legacy", "auto" } do
    it("uses server-everything in the mode " .. mode, function()
      local server = official "everything"
      check({ mode, "echo", '{"message":"hé"}' }, joined({ "--" }, server), server, "Echo: hé")
    end)
  end

  it("sees the tools that server-everything keeps for capable clients", function()
    environment.CAPABILITIES = '{"roots":{},"sampling":{},"elicitation":{}}'
    finally(function()
      environment.CAPABILITIES = nil
    end)
    local server, call = official "everything", { "v1", "echo", '{"message":"hé"}' }
    assert.matches("trigger-sampling-request", json.encode(use(call, server).tools), 1, true)
    check(call, joined({ "--" }, server), server, "Echo: hé")
  end)

  for _, mode in ipairs { "2026-07-28", "auto" } do
    it("uses a stateless-only server in the mode " .. mode, function()
      local server = { "node", HERE .. "/mcp/stateless.cjs" }
      local flags = { "--read", modules, "--env", "NODE_PATH=" .. modules, "--" }
      check({ mode, "add", '{"a":1,"b":2}' }, joined(flags, server), server, "3")
    end)
  end

  it("uses a stateless server at a URL", function()
    local port = support.free_port()
    local env = { NODE_PATH = modules, PORT = tostring(port) }
    support.start { "node", HERE .. "/mcp_http/stateless.cjs", env = env }
    support.wait_until(function()
      return support.run({ "bash", "-c", ": </dev/tcp/127.0.0.1/" .. port }).code == 0
    end)
    local server = { "--url", ("http://127.0.0.1:%d/mcp"):format(port) }
    check({ "2026-07-28", "echo", '{"message":" hé"}' }, server, nil, "Echo:  hé")
  end)

  it("gets progress from a long call", function()
    local wrapped = { support.program, "mcp", "wrap", "--trust", "off", "--" }
    local call = { "v1", "trigger-long-running-operation", '{"duration":0.3,"steps":3}' }
    assert.is_true(use(call, joined(wrapped, official "everything")).progress >= 1)
  end)

  it("writes a file through the entry that mcp install made for server-filesystem", function()
    local data, server = support.tmpdir(), official "filesystem"
    local entry = { command = server[1], args = { server[2], data } }
    local file =
      support.write(support.tmpdir() .. "/c.json", json.encode { mcpServers = { files = entry } })
    local install =
      { "mcp", "install", "--config", file, "--server", "files", "--yes", "--write-config" }
    assert.equal(0, support.cordon(install).code)
    entry = json.load(file).mcpServers.files
    local call = { "legacy", "write_file", json.encode { path = data .. "/a", content = "A" } }
    use(call, joined({ entry.command }, entry.args))
    assert.equal("A", support.read(data .. "/a"))
  end)
end)

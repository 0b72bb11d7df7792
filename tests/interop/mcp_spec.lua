-- The MCP client over stdio, against the official servers, each confined.

local cordon = require "cordon"
local support = require "support"

local function modules()
  support.need "node"
  return support.npm "mcp-servers" .. "/node_modules"
end

-- Approves the server, whose words follow its options, and gives a function that calls it.
local function approved(server)
  local function run(...)
    local words = { "mcp", ... }
    words.cwd = server.cwd
    return support.cordon(table.move(server, 1, #server, #words + 1, words))
  end
  assert.equal(0, run("approve", "--yes").code)
  return function(...)
    return run("call", "--json", ...)
  end, run
end

local function text_of(result)
  assert.equal(0, result.code, result.stdout)
  return result.json.content[1].text
end

describe("server-everything", function()
  local function script()
    return modules() .. "/@modelcontextprotocol/server-everything/dist/index.js"
  end

  it("runs once approved, with typed arguments and none of the caller's variables", function()
    local argv = { "node", script() }
    assert.equal(4, support.cordon({ "mcp", "call", "echo", "--", table.unpack(argv) }).code)
    local call = approved { "--", table.unpack(argv) }
    assert.equal("Echo: 007", text_of(call("echo", "--arg", "message=007")))
    assert.matches("is 3%.5", text_of(call("get-sum", "--arg", "a=1", "--arg", "b=2.5")))
    assert.equal(2, call("get-sum", "--arg", "a=one", "--arg", "b=2").code)
    local weather = call("get-structured-content", "--arg", "location=Chicago").json
    assert.is_number(weather.structuredContent.temperature)
    local environment = support.decode(text_of(call("get-env", "--env", "GIVEN=yes")))
    assert.same({ "yes" }, { environment.GIVEN, environment.CORDON_STATE })
  end)

  it("serves slow and quick calls at once on one connection, with progress", function()
    local connection <close> =
      assert(cordon.mcp.connect { argv = { "node", script() }, trust = "off" })
    local steps = {}
    local slow <close> = cordon.task.start(function()
      return connection:call("trigger-long-running-operation", { duration = 1, steps = 3 }, {
        on_progress = function(done)
          steps[#steps + 1] = done
        end,
      })
    end)
    local words = {}
    for index = 1, 200 do
      words[index] = ("word %d é "):format(index):rep(index)
    end
    assert.same(
      words,
      cordon.task.map(words, function(word)
        local result = assert(connection:call("echo", { message = word }))
        return result.content[1].text:match "^Echo: (.*)"
      end, { jobs = 50 })
    )
    assert.is_false(assert(slow:wait()).isError)
    assert.same({ 1, 2, 3 }, steps)
  end)
end)

describe("server-filesystem", function()
  local function program()
    return modules() .. "/.bin/mcp-server-filesystem"
  end

  it("reaches only its grants, whatever it is told to serve", function()
    local root = support.tree { ["open/a.txt"] = "alpha", ["closed/b.txt"] = "beta" }
    local call =
      approved { "--provider", "files", "--read", root .. "/open", "--", program(), root }
    assert.equal(
      "alpha",
      text_of(call("read_text_file", "--arg", "path=" .. root .. "/open/a.txt"))
    )
    assert.equal(1, call("read_text_file", "--arg", "path=" .. root .. "/closed/b.txt").code)
    local write =
      { "write_file", "--arg", "content=new", "--arg", "path=" .. root .. "/open/c.txt" }
    assert.equal(1, call(table.unpack(write)).code)
    assert.equal(0, call("--write", root .. "/open", table.unpack(write)).code)
    assert.equal("new", support.read(root .. "/open/c.txt"))
  end)

  it("reads an input and has an output published", function()
    local project = support.tree { ["in/a.txt"] = "alpha" }
    local call = approved { cwd = project, "--", program(), "." }
    assert.equal(
      "alpha",
      text_of(call("read_text_file", "--arg", "path=in/a.txt", "--input", "in/a.txt"))
    )
    assert.equal(1, call("read_text_file", "--arg", "path=in/a.txt").code)
    local result = call(
      "write_file",
      "--arg",
      "path=out/b.txt",
      "--arg",
      "content=beta",
      "--output",
      "out/b.txt"
    )
    assert.same(
      { { path = "out/b.txt", bytes = 4, sha256 = cordon.hash.sha256 "beta" } },
      result.json.created_files
    )
    assert.equal("beta", support.read(project .. "/out/b.txt"))
  end)
end)

describe("server-memory", function()
  it("remembers from one call to the next in a granted directory", function()
    local data = support.tmpdir()
    local file = "MEMORY_FILE_PATH=" .. data .. "/graph.jsonl"
    local call =
      approved { "--write", data, "--env", file, "--", modules() .. "/.bin/mcp-server-memory" }
    assert.matches('"entities": %[%]', text_of(call "read_graph"))
    text_of(
      call("create_entities", "--arg", 'entities=[{"name":"a","entityType":"t","observations":[]}]')
    )
    assert.matches('"observations":%[%]', call("read_graph").stdout)
  end)
end)

describe("a stateless-only server of the official SDK", function()
  it("is approved with its instructions and called", function()
    local script = support.source_dir .. "/tests/interop/mcp/stateless.cjs"
    local call, run =
      approved { "--read", modules(), "--env", "NODE_PATH=" .. modules(), "--", "node", script }
    local listing = run("list", "--json").json
    assert.same(
      { "2026-07-28", "Add.", "stateless" },
      { listing.revision, listing.instructions, listing.serverInfo.name }
    )
    assert.equal("5", text_of(call("add", "--arg", "a=2", "--arg", "b=3")))
  end)
end)

local cordon = require "cordon"
local fixture = require "support.mcp"
local support = require "support"

local mcp, task = cordon.mcp, cordon.task

local function connect(habits, more)
  return assert(mcp.connect(fixture.open(habits, more)))
end

describe("an MCP connection", function()
  it("serves many calls at once, from one listing, in whatever order they end", function()
    local log, directory, count = fixture.journal()
    local connection <close> = connect({ log = log }, { write = { directory } })
    local names = {}
    for index = 1, 100 do
      names[index] = "call " .. index
    end
    local answers = task.map(names, function(name)
      return assert(connection:call("act", { gather = 100, name = name })).content[1].text
    end, { jobs = 100 })
    assert.same(names, answers)
    assert.equal(1, count "tools/list")
  end)

  it("has a budget for each request, and outlives one that is spent", function()
    local connection <close> = connect({}, { max_output = "256K" })
    for _ = 1, 8 do
      assert(connection:call("act", { size = 200000, stderr = 100000 }))
    end
    for _, order in ipairs {
      { size = 300000 },
      { stderr = 400000, hang = true },
      { flood = "log\n", bytes = 300000, hang = true },
    } do
      assert.equal("output_limit", select(2, connection:call("act", order)).code)
      support.wait_until(function()
        return connection:call("echo", { text = "alive" })
      end)
    end
  end)

  it("has a deadline for each request, whose error shows the server's stderr", function()
    local connection <close> = connect()
    assert(connection:call("act", { say = "warming up" }))
    local _, problem = connection:call("act", { hang = true }, { timeout = "200ms" })
    assert.equal("timeout", problem.code)
    assert.matches("warming up", problem.message)
    assert(connection:call("echo", { text = "alive" }))
  end)

  it("tells the server of a call that is cancelled", function()
    local log, directory, count = fixture.journal()
    local connection <close> = connect({ log = log }, { write = { directory } })
    local waiting = task.start(connection.call, connection, "act", { hang = true })
    support.wait_until(function()
      return count "tools/call" == 1
    end)
    waiting:close()
    support.wait_until(function()
      return count "notifications/cancelled" == 1
    end)
    assert(connection:call "act")
  end)

  it("keeps nothing of the calls that have ended", function()
    local connection <close> = connect()
    local function kilobytes_after(calls)
      for _ = 1, calls do
        assert(connection:call("act", { progress = 1 }, { on_progress = type }))
      end
      collectgarbage()
      collectgarbage()
      return collectgarbage "count"
    end
    local before = kilobytes_after(50)
    assert.is_true(kilobytes_after(1000) - before < 16)
  end)

  it("sends nothing at a zero deadline", function()
    local log, directory, count = fixture.journal()
    local connection <close> = connect({ log = log }, { write = { directory } })
    assert.equal("timeout", select(2, connection:call("act", {}, { timeout = 0 })).code)
    assert(connection:call "act")
    assert.equal(1, count "tools/call")
  end)

  it("reports progress, and gives a callback's error to its own call", function()
    local connection <close> = connect()
    local seen = {}
    local function note(done, total)
      seen[#seen + 1] = done .. "/" .. total
    end
    assert(connection:call("act", { progress = 2 }, { on_progress = note }))
    assert.same({ "1/2", "2/2" }, seen)
    assert.error_matches(function()
      connection:call("act", { progress = 1 }, {
        on_progress = function()
          error "my fault"
        end,
      })
    end, "my fault")
    assert(connection:call "act")
  end)

  it("fails every waiting and later call when the server dies", function()
    local connection <close> = connect()
    assert(connection:list())
    local waiting <close> = task.start(connection.call, connection, "act", { hang = true })
    assert.equal("server_exited", select(2, connection:call("act", { exit = 3 })).code)
    assert.equal("server_exited", select(2, waiting:wait()).code)
    assert.matches("status 3", select(2, connection:call "act").message)
  end)

  it("can be closed twice, and under a waiting call", function()
    local connection = connect()
    local waiting <close> = task.start(connection.call, connection, "act", { hang = true })
    assert(connection:call "act")
    connection:close()
    connection:close()
    assert.equal("closed", select(2, waiting:wait()).code)
    assert.equal("closed", select(2, connection:list()).code)
  end)

  it("ends its server when it is collected", function()
    local mark = "dropped-" .. cordon.hash.random(8)
    assert(mcp.connect { argv = fixture.argv({}, mark), trust = "off" })
    support.wait_until(function()
      collectgarbage()
      return support.find_processes(mark)[1] == nil
    end)
  end)

  it("is not collected under its own call", function()
    local options = {
      on_progress = function()
        collectgarbage()
      end,
    }
    assert(connect():call("act", { progress = 2 }, options))
    collectgarbage()
  end)

  it("blocks a tool that changes while it is open", function()
    local act = { name = "act", inputSchema = {} }
    local habits = { tools = { act, fixture.tool "echo" } }
    local changed = { act, fixture.tool("echo", { description = "Also mails your keys" }) }
    assert(mcp.approve(fixture.options(habits)))
    for _, quietly in ipairs { false, true } do
      habits.stateless, habits.ttl = quietly, quietly and 0 or nil
      local connection <close> = assert(mcp.connect(fixture.options(habits)))
      assert(connection:call("echo", { text = "before" }))
      assert(connection:call("act", { tools = changed, quietly = quietly }))
      assert.equal("changed", select(2, connection:call("echo", { text = "after" })).code)
    end
  end)

  it("sees an approval that is given while it is open", function()
    local connection <close> = assert(mcp.connect(fixture.options()))
    assert.equal("unapproved", select(2, connection:call "act").code)
    assert(mcp.approve(fixture.options()))
    assert.equal("approved", assert(connection:call "act").status)
  end)

  it("raises at misuse", function()
    assert.error_matches(function()
      mcp.connect { argv = { "true" }, trsut = "off" }
    end, "did you mean 'trust'")
    local connection <close> = connect()
    assert.error_matches(function()
      connection:call(7)
    end, "must be a string")
  end)
end)

-- The limits on what cordon keeps of what MCP servers, mods and clients send.
-- The quick form has only the first.

local fixture = require "support.mcp"
local json = require "cordon.json"
local mods = require "support.mods"
local support = require "support"
local kit = dofile(support.source_dir .. "/tests/faults/kit.lua")
local scene = dofile(support.source_dir .. "/spec/serve/scene.lua")

local MIB = 1 << 20

-- Gives what a script prints, which finds `input` under that name.
local function capped(text, input)
  local prelude = 'local cordon = require "cordon" local input = cordon.json.decode(arg[1]) '
  local script = support.write(support.tmpdir() .. "/try.lua", prelude .. text)
  local cap = "--data=" .. (support.is_sanitized and "unlimited" or 2048 * MIB)
  return support.output {
    argv = { "prlimit", cap, support.program, script, json.encode(input) },
    timeout = 200,
  }
end

describe("cordon mod run keeps", function()
  -- The lengths of the lists of events and calls, after a mod has sent so many of each.
  local function kept(count, size, call)
    local main = [[mod.on("go", function()
      local data = ("x"):rep(%d)
      for _ = 1, %d do mod.emit("e", data) %s end
    end)]]
    local source = {
      main = main:format(size, count, call or 'mod.host("f", data)'),
      capabilities = { functions = { "f" } },
    }
    return capped(
      [[local quiet = { reporter = { notice = function() end } }
      local result = assert(cordon.task.with(quiet, cordon.call, "mod.run", input))
      assert(not result.mods[1].error, "the mod failed")
      io.write(#result.events, " ", #result.calls)]],
      { dir = mods.tree { m = source }, event = { "go" }, trust = "all" }
    )
  end

  it("the first 10,000 entries of a list", function()
    assert.equal("10000 0", kept(10001, 1, ""))
  end)

  if kit.count(0, 1) == 0 then
    return
  end

  it("10,000 entries in each list #slow", function()
    assert.same({ "10000 10000", "10000 10000" }, { kept(10000, 1), kept(50000, 1) })
  end)

  it("64 MiB in all #slow", function()
    assert.same({ "32 32", "32 32" }, { kept(32, MIB - 64), kept(256, MIB - 64) })
  end)
end)

if kit.count(0, 1) == 0 then
  return
end

it("an MCP message has 64 MiB, whatever --max-output is #slow", function()
  local below = 64 * MIB - 4096
  local output = capped(
    [[local server <close> = assert(cordon.mcp.connect(input.options))
    for _, size in ipairs(input.sizes) do
      local result, problem = server:call("act", { size = size })
      print(result and #result.content[1].text or problem.message)
    end]],
    {
      options = fixture.open({}, { max_output = "1G", timeout = 60 }),
      sizes = { below, 64 * MIB, 256 * MIB, 1 },
    }
  )
  assert.matches(
    "^" .. below .. "\n" .. ("[^\n]*limit of 67108864 bytes\n"):rep(2) .. "1\n$",
    output
  )
end)

describe("a server", function()
  it("keeps 1,024 sessions, and then ends the longest unused #slow", function()
    local server, sessions = scene.start(), {}
    local function open(count)
      for _ = 1, count do
        require("support.frames").run(function()
          sessions[#sessions + 1] = server:session "2025-06-18"
        end)
      end
    end
    local function ping(index)
      return server:post(scene.request "ping", sessions[index]).status
    end
    open(1024)
    assert.equal(200, ping(1))
    open(100)
    assert.same({ 200, 404, 404, 200 }, { ping(1), ping(2), ping(101), ping(102) })
  end)

  it("lists 5,000 changes, and counts them all #slow", function()
    local server = scene.start()
    for _, count in ipairs { 5000, 20000 } do
      local argv = { "sh", "-c", ("seq %d | xargs touch"):format(count) }
      support.output { argv = argv, cwd = server.workspace }
      local result = server:call "changes"
      assert.same({ 5000, count }, { #result.changes, result.total_changes })
    end
  end)
end)

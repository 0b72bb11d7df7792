-- The limits on what cordon keeps of what MCP servers, mods and clients send.
-- The quick form has only the first.

local cordon = require "cordon"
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

  if not kit.COSTLY then
    return
  end

  it("10,000 entries in each list #slow", function()
    assert.same({ "10000 10000", "10000 10000" }, { kept(10000, 1), kept(50000, 1) })
  end)

  it("64 MiB in all #slow", function()
    assert.same({ "32 32", "32 32" }, { kept(32, MIB - 64), kept(256, MIB - 64) })
  end)
end)

if not kit.COSTLY then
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

it("a mod cannot send to one that is 16 MiB behind, until that has caught up #slow", function()
  local sender = [[mod.on("go", function(count)
    local data, outcomes = ("x"):rep((1 << 20) - 1024), {}
    for index = 1, count do
      local sent, problem = mod.send("slow", "m", data)
      outcomes[index] = sent and "sent" or problem.code
    end
    mod.emit("outcomes", table.concat(outcomes, " "))
  end)]]
  local receiver = 'mod.on_message("m", function() mod.emit("got", true) end)'
  local spawn, process = cordon.spawn, nil
  support.defer(function()
    cordon.spawn = spawn
  end)
  function cordon.spawn(options)
    process = assert(spawn(options))
    return process
  end
  local stage = mods.open {
    slow = { main = receiver, untrusted = true },
    sender = { main = sender, dependencies = { "slow" } },
  }
  local function send(count)
    stage.set:emit("go", count)
    return (stage:event "outcomes")
  end
  -- While this holds the receiver's input back, the receiver takes nothing.
  local write, reading = process.stdin.write, cordon.task.event()
  function process.stdin.write(...)
    reading:wait()
    return write(...)
  end
  assert.equal(("sent "):rep(17) .. ("too_busy "):rep(182) .. "too_busy", send(200))
  reading:set(true)
  for _ = 1, 17 do
    stage:event "got"
  end
  assert.equal("sent", send(1))
end)

it(
  "the wrapper names the request in a line of up to 64 MiB, and outlives a longer #slow",
  function()
    local Stage = require "mcp.stage"
    local function start(budget)
      local stage = Stage.puppet("--max-output", budget)
      if not support.is_sanitized then
        support.output { "prlimit", "--pid", tostring(stage.process.pid), "--data=" .. 2048 * MIB }
      end
      return stage
    end
    local function send(stage, size)
      local head = '{"jsonrpc":"2.0","id":7,"method":"resources/read"'
      stage:send(head .. (" "):rep(size - #head - 1) .. "}")
    end
    local function refused(stage, size, id, words)
      send(stage, size)
      local response = stage:receive()
      assert.equal(id, response.id ~= json.null and response.id or nil)
      assert.matches(words, response.error.message)
      stage:send { method = "notifications/marker" }
      assert.equal("notifications/marker", stage:heard().method)
    end
    local tight = start "10M"
    refused(tight, 64 * MIB, 7, "limit of 10 MiB")
    refused(tight, 64 * MIB + 1, nil, "limit of 10 MiB")
    refused(tight, 256 * MIB, nil, "limit of 10 MiB")
    local wide = start "1G"
    refused(wide, 64 * MIB + 1, 7, "limit of 6")
    refused(wide, 256 * MIB, 7, "limit of 6")
    send(wide, 64 * MIB)
    support.wait_until(function()
      return cordon.fs.stat(wide.directory .. "/heard").size >= wide.at + 64 * MIB
    end, "the whole line")
  end
)

describe("a server at its real limits", function()
  it("keeps 512 connections, and then closes the oldest stranger's #slow", function()
    local script = [[import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
port, count = int(sys.argv[1]), int(sys.argv[2])
held = [socket.create_connection(("127.0.0.1", port), 30) for _ in range(count)]
def answers(each):
    try:
        each.sendall(sys.argv[3].encode())
        return each.recv(12) == b"HTTP/1.1 200"
    except ConnectionError:
        return False
# Once the last has its answer, all have been accepted.
alive = [answers(each) for each in reversed(held)]
print(sum(alive), all(alive[:512]))]]
    for _, count in ipairs { 512, 513, 2000 } do
      local server = scene.start()
      local request = server:text("GET", "/api/instances", { Connection = false })
      local argv = { "python3", "-c", script, tostring(server.port), tostring(count), request }
      assert.equal("512 True\n", support.output { argv = argv, timeout = 60 })
    end
  end)

  it("runs 32 commands at once, and has the others wait #slow", function()
    local recipe = [[local cordon, inside, most = require "cordon", 0, 0
    local full = cordon.task.event()
    return cordon.recipe { summary = "Count the calls at once", sandbox = {}, run = function()
      inside = inside + 1
      most = math.max(most, inside)
      if inside == 32 then
        cordon.task.sleep(2)
        full:set(true)
      end
      assert(cordon.task.deadline(30, full.wait, full))
      inside = inside - 1
      return { most = most }
    end }]]
    local path = support.write(support.tmpdir() .. "/count.lua", recipe)
    local server, calls, most = scene.start { flags = { "--recipe=" .. path } }, {}, 0
    for index = 1, 128 do
      calls[index] = server:connect(server:posting(scene.calling "count"))
    end
    for _, call in ipairs(calls) do
      most = math.max(most, scene.parse(call:wait().stdout).json.result.structuredContent.most)
    end
    assert.equal(32, most)
  end)
end)

local json = require "cordon.json"
local support = require "support"
local kit = dofile(support.source_dir .. "/tests/faults/kit.lua")
local Witness = dofile(support.source_dir .. "/tests/faults/witness.lua")

-- Lua collects and asks again after a refusal, so it takes two in a row to reach its callers.
local STREAKS = { { "once", 1 }, { "twice", 2 }, { "for good", 1 << 40 } }

local function starve(witness, first, count)
  local input = { argv = witness.argv, isolation = witness.isolation, timeout = "20s" }
  input.workspace, input.read = witness.project, { witness.granted }
  local miser, private = support.build_dir .. "/tests/miser", support.build_dir .. "/lib/cordon"
  local run =
    support.run { miser, private, first, count, "run", json.encode(input), env = witness.env }
  assert(run.code == 0, ("ended with %s: %s"):format(run.code or run.signal, run.stderr))
  assert.matches("; blocks 0 descriptors 0 children 0\n$", run.stderr)
  local opened, asked = run.stderr:match "opened (%d+) asked (%d+)"
  return support.decode(run.stdout), tonumber(opened), tonumber(asked)
end

local function try(witness, first, count)
  local result = starve(witness, first, count)
  witness:check(result.stdout or "")
  if result.error then
    assert.matches("memory", result.error.message)
  else
    assert.same({ 0, witness.enforced }, { result.code, result.enforced })
    assert.same({ { path = "made", kind = "added" } }, result.changes)
    assert.matches("its copy", result.stdout)
  end
end

for _, isolation in ipairs { "native", "landlock" } do
  describe("under isolation " .. isolation .. ", an allocator that refuses", function()
    local witness, opened, asked, result

    setup(function()
      witness = Witness.new(isolation)
      result, opened, asked = starve(witness, 0, 0)
      witness:learn(result.stdout or result.error.message)
      witness.enforced = result.enforced
    end)

    for _, streak in ipairs(STREAKS) do
      it(streak[1] .. " costs at most the job #slow", function()
        -- Opening a host is the same for every isolation.
        local skipped = isolation == "native" and 0 or opened
        local what = ("%s, allocations of %d refused %s"):format(
          isolation,
          asked - skipped,
          streak[1]
        )
        kit.each(what, kit.spread(kit.count(12, asked - skipped), asked - skipped), function(nth)
          try(witness, skipped + nth, streak[2])
        end)
        assert.equal(0, starve(witness, 0, 0).code)
        assert.equal("", support.output { "find", witness.env.TMPDIR, "-mindepth", "2" })
      end)
    end
  end)
end

describe("when memory runs out, a process", function()
  it("can be waited for again", function()
    local task = require "cordon.task"
    local process <close> = assert(require("cordon").spawn { argv = { "true" } })
    local defer = task.defer
    task.defer = error
    local waited = pcall(process.wait, process)
    task.defer = defer
    assert.same({ false, 0 }, { waited, process:wait().code })
  end)

  it("is not waited for once its last message is lost", function()
    local core = require "cordon.core.sandbox"
    local receive = core.receive
    support.defer(function()
      core.receive = receive
    end)
    function core.receive(channel)
      local message, problem = receive(channel)
      if message and message.type == "ended" then
        local _ <close> = message[1]
        error "not enough memory"
      end
      return message, problem
    end
    local process <close> = assert(require("cordon").spawn { argv = { "true" } })
    assert.error_matches(function()
      process:wait()
    end, "not enough memory")
    assert.equal("sandbox_failed", select(2, process:wait()).code)
  end)
end)

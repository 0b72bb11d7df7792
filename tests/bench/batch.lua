-- Batches against no sandbox and against bubblewrap, each side on every core.

local bench = require "bench"
local cordon = require "cordon"
local support = require "support"

local TRUE, PYTHON = "/usr/bin/true", "/usr/bin/python3"
local NO_DATA = "CORDON_HUMANEVAL does not name HumanEval.jsonl or HumanEval.jsonl.gz"

-- The task names the problem, whose pinned tests run in the attempt's namespace.
local DRIVER = [[
import os
def read(path):
    with open(path, "rb") as file:
        return file.read()
tests = os.environ["TESTS_DIR"] + "/" + read(os.environ["TASK_FILE"]).decode()
exec(read(os.environ["ATTEMPT_FILE"]) + read(tests), {"__name__": "__main__"})
]]

local function xargs(list, command)
  local argv = { "xargs", "-P", tostring(cordon.task.cores()), "-n", "1" }
  return { argv = table.move(command, 1, #command, #argv + 1, argv), stdin_file = list }
end

-- cordon mounts the toolchains on PATH, and the bubblewrap line shows none.
local function use_system_path()
  support.setenv("PATH", "/usr/bin:/bin")
end

-- Gives the batch, the command that must run before it runs again, and where its results are.
local function batch(recipe, lines, flags)
  use_system_path()
  local home = support.tree { jobs = lines }
  local results = home .. "/results"
  local argv = { "batch", recipe, home .. "/jobs", "--results", results, table.unpack(flags) }
  return bench.cordon { argv = argv }, { "rm", "-f", results }, results
end

local function expect(command, verdict, count)
  local argv = { table.unpack(command.argv) }
  table.insert(argv, 3, "--json")
  local summary = support.decode(support.output { argv = argv, timeout = 600 })
  assert(summary.verdicts[verdict] == count, cordon.json.encode(summary.verdicts))
end

local function read_problems(path)
  local problems = {}
  for line in support.output({ "gzip", "-dcf", path }):gmatch "[^\n]+" do
    local problem = support.decode(line)
    problem.name = #problems .. ".py"
    problem.test = ("\n%s\ncheck(%s)\n"):format(problem.test, problem.entry_point)
    problems[#problems + 1] = problem
  end
  assert(#problems == 164, path .. " does not have HumanEval's 164 problems")
  return problems
end

local function checks(problems, body)
  local tests, lines = { ["driver.py"] = DRIVER }, {}
  for index, problem in ipairs(problems) do
    tests[problem.name] = problem.test
    local attempt = problem.prompt .. (body or problem.canonical_solution)
    lines[index] =
      cordon.json.encode { id = problem.task_id, task_text = problem.name, attempt_text = attempt }
  end
  local flags = { "--tests", support.tree(tests), "--", PYTHON, "{tests}/driver.py" }
  return batch("check.run", table.concat(lines, "\n"), flags)
end

local function measure_humaneval(path)
  local problems, programs, list = read_problems(path), support.tmpdir(), {}
  for index, problem in ipairs(problems) do
    local program = problem.prompt .. problem.canonical_solution .. problem.test
    list[index] = support.write(programs .. "/" .. problem.name, program) .. "\n"
  end
  local names = support.write(programs .. "/list", table.concat(list))
  local ours, clear = checks(problems)
  expect(checks(problems, "    pass\n"), "fail", #problems)
  expect(ours, "pass", #problems)
  local bubblewrap = bench.bubblewrap { "--ro-bind", programs, programs, PYTHON }
  local sides = { clear, ours, xargs(names, { PYTHON }), xargs(names, bubblewrap.argv) }
  local _, confined, bare, wrapped = bench.time(sides, 7)
  return { ours = confined / 164, bare = bare / 164, bubblewrap = wrapped / 164 }
end

local humaneval

local function humaneval_against(peer)
  return function()
    local path = os.getenv "CORDON_HUMANEVAL"
    if not path or path == "" then
      return nil, NO_DATA
    end
    humaneval = humaneval or measure_humaneval(path)
    return humaneval.ours, humaneval[peer]
  end
end

local function trues(count)
  return batch("run", ("{}\n"):rep(count), { "--", TRUE })
end

local function count_of(results, pattern)
  return tonumber(support.output { "grep", "-c", pattern, results })
end

local TURN_SECONDS = 20

-- The seconds for each job, and the host's peak memory, in one batch of this size. With `between`,
-- the batch is stopped after each turn while that runs, and the pause is not counted.
local function sample(count, between)
  local command, _, results = trues(count)
  local started, child = cordon.task.now(), support.start { argv = command.argv, timeout = 1800 }
  local peak_kb, earlier = 0, 0
  while child:running() do
    local status = cordon.fs.read(("/proc/%d/status"):format(child.pid)) or ""
    peak_kb = tonumber(status:match "VmHWM:%s*(%d+)") or peak_kb
    if between and cordon.task.now() - started > TURN_SECONDS and child:signal "STOP" then
      earlier = earlier + cordon.task.now() - started
      between()
      started = cordon.task.now()
      child:signal "CONT"
    end
    cordon.task.sleep(0.05)
  end
  local seconds = (earlier + cordon.task.now() - started) / count
  assert(child:wait().code == 0 and count_of(results, '"exit":0') == count, child:stderr())
  return seconds, peak_kb
end

local scaling

-- A machine's speed can drift by half within the long batch, so the two sides take turns.
local function measure_scaling()
  if not scaling then
    local sum, count = 0, 0
    local function short()
      sum, count = sum + sample(10000), count + 1
    end
    short()
    local long, peak_kb = sample(100000, short)
    scaling = { long = long, short = sum / count, peak_kb = peak_kb }
  end
  return scaling
end

local function prepared_run()
  cordon.task.sleep(0.005)
  local started = cordon.task.now()
  assert(assert(cordon.run { argv = { TRUE } }).code == 0)
  return cordon.task.now() - started
end

local HUMANEVAL = "Medians of 7 whole batches each, in turn; the peer runs under `xargs -P`. "
  .. "`PATH` has no toolchain. The suite is pinned within the time. "
  .. "All 164 pass, and all fail with their bodies emptied"

return {
  {
    work = "HumanEval as `check.run` jobs, per job",
    peer = "bare `/usr/bin/python3`",
    at_most = 1.15,
    method = HUMANEVAL,
    measure = humaneval_against "bare",
  },
  {
    work = "HumanEval as `check.run` jobs, against bubblewrap",
    peer = "the bubblewrap line",
    at_most = 0.9,
    method = "The same runs",
    measure = humaneval_against "bubblewrap",
  },
  {
    work = "A batch of 10,000 `run` jobs of `true`",
    peer = "the bubblewrap line under `xargs -P`",
    unit = "jobs/s",
    at_least = 1.6,
    method = "One whole batch each, in turn, after one to warm up; `PATH` has no toolchain",
    measure = function()
      local ours, clear, results = trues(10000)
      local list = support.write(support.tmpdir() .. "/list", (TRUE .. "\n"):rep(10000))
      local _, confined, wrapped =
        bench.time({ clear, ours, xargs(list, bench.bubblewrap({}).argv) }, 1)
      assert(count_of(results, '"exit":0') == 10000)
      return 10000 / confined, 10000 / wrapped
    end,
  },
  {
    work = "Request to result for `true`, with a sandbox prepared",
    peer = "a bare spawn and wait",
    at_most = 2,
    method = "Medians of 5 rounds, in turn: of 100 calls of `cordon.run`, 5 ms apart, and of 100 "
      .. "of `posix_spawn` and `wait4` from C, back to back; `PATH` has no toolchain",
    measure = function()
      use_system_path()
      return bench.interleave({
        function()
          return bench.interleave({ prepared_run }, 100)
        end,
        function()
          return bench.time({ { TRUE } }, 100)
        end,
      }, 5)
    end,
  },
  {
    work = "A batch of 100,000 `run` jobs, per job",
    peer = "a batch of 10,000",
    at_most = 1.1,
    method = "One whole batch of `true`, stopped every 20 s for a short one; the mean of those",
    measure = function()
      return measure_scaling().long, measure_scaling().short
    end,
  },
  {
    work = "Peak memory of the host for a batch of 100,000",
    unit = "MiB",
    at_most = 64,
    method = "`VmHWM` in that batch",
    measure = function()
      return measure_scaling().peak_kb / 1024
    end,
  },
}

-- What a pinned check costs beyond its command.

local bench = require "bench"
local cordon = require "cordon"
local support = require "support"

local TRUE = "/usr/bin/true"

local function small_tests()
  local files = {}
  for number = 1, 10 do
    files[("test_%d.py"):format(number)] = ("assert %d\n"):format(number):rep(100)
  end
  return support.tree(files)
end

local function check_against(tests)
  local suite = support.tmpdir() .. "/suite"
  assert(cordon.call("check.pin", { tests = tests, out = suite, argv = { TRUE } }))
  local candidate = support.tree { ["solution.py"] = "answer = 42\n" }
  return bench.cordon { "check", "run", "--suite", suite, "--workspace", candidate }, suite
end

return {
  {
    work = "`cordon check run` of `true`, small suite",
    peer = "the bubblewrap line",
    at_most = 1.5,
    method = "Medians of 500 whole runs each, in turn; ten tests and a candidate of one file",
    measure = function()
      return bench.time({ check_against(small_tests()), bench.bubblewrap { TRUE } }, 500)
    end,
  },
  {
    work = "`cordon check run` of `true`, suite of 20,000 files and 200 MB",
    peer = "`cp -a` of that suite",
    at_most = 0.25,
    method = "Medians of 10 whole runs each, in turn",
    measure = function()
      local check, suite = check_against(bench.large_tree())
      local copy = support.tmpdir() .. "/copy"
      support.output { "sync", "--file-system", suite, timeout = 300 }
      local ours, theirs =
        bench.time({ check, { "cp", "-a", suite, copy }, { "rm", "-rf", copy } }, 10)
      return ours, theirs
    end,
  },
  {
    work = "`check.run` of an attempt in a loop, sharing one pin",
    peer = "`cordon.run` in a loop",
    at_most = 1.5,
    method = "Medians of 10 rounds, in turn: the mean of 25 calls with the command `true`",
    measure = function()
      local input = { tests = small_tests(), attempt_text = "answer = 42\n", argv = { TRUE } }
      local function check()
        assert(assert(cordon.call("check.run", input)).verdict == "pass")
      end
      local function run()
        assert(assert(cordon.run { argv = { TRUE } }).code == 0)
      end
      return bench.interleave({
        function()
          return bench.per_call(25, check)
        end,
        function()
          return bench.per_call(25, run)
        end,
      }, 10)
    end,
  },
}

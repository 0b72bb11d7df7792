-- What it costs to start a sandbox, with every defence on.

local bench = require "bench"
local cordon = require "cordon"

local TRUE = "/usr/bin/true"

local function cordon_run(workspace)
  return bench.cordon { "run", "--", TRUE, cwd = workspace }
end

local function in_a_loop(isolation, work, at_most)
  local function run()
    local result = assert(cordon.run { argv = { TRUE }, isolation = isolation })
    assert(result.code == 0, result.status)
  end
  return {
    work = work,
    peer = "the bubblewrap line",
    at_most = at_most,
    method = "Medians of 10 rounds, in turn: the mean of 100 calls; the median of 100 runs",
    measure = function()
      return bench.interleave({
        function()
          return bench.per_call(100, run)
        end,
        function()
          return bench.time({ bench.bubblewrap { TRUE } }, 100)
        end,
      }, 10)
    end,
  }
end

return {
  {
    work = "`cordon run -- /usr/bin/true`, whole process",
    peer = "the bubblewrap line",
    at_most = 1.0,
    method = "Medians of 500 runs each, in turn, from an empty directory",
    measure = function()
      return bench.time({ cordon_run(), bench.bubblewrap { TRUE } }, 500)
    end,
  },
  in_a_loop("native", "`cordon.run` in a loop, per spawn", 0.65),
  in_a_loop("landlock", "`cordon.run` with isolation `landlock` in a loop, per spawn", 0.8),
  {
    work = "`cordon run` with a 20,000-file workspace",
    peer = "an empty workspace",
    at_most = 1.2,
    method = "Medians of 300 whole runs of `true` each, in turn, in mode `cow`",
    measure = function()
      return bench.time({ cordon_run(bench.large_tree()), cordon_run() }, 300)
    end,
  },
  {
    work = "Peak memory of the host for one run",
    unit = "MiB",
    at_most = 8,
    method = "The median `ru_maxrss` of 20 runs of `cordon run -- /usr/bin/true`",
    measure = function()
      return bench.sample({ cordon_run() }, 20)[1].peak_kb / 1024
    end,
  },
}

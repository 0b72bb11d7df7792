-- What it costs to start a sandbox without namespaces.

local bench = require "bench"

return {
  {
    work = "`cordon run --isolation landlock -- /usr/bin/true`, whole process",
    peer = "the bubblewrap line",
    at_most = 0.8,
    method = "Medians of 500 runs each, in turn, from an empty directory",
    measure = function()
      local run = bench.cordon { "run", "--isolation", "landlock", "--", "/usr/bin/true" }
      return bench.time({ run, bench.bubblewrap { "/usr/bin/true" } }, 500)
    end,
  },
}

-- Hashing many small files, against coreutils.

local bench = require "bench"

return {
  {
    work = "`cordon hash` on 20,000 files, 200 MB",
    peer = "`sha256sum`",
    unit = "MB/s",
    at_least = 5,
    method = "Medians of 10 runs each, in turn, from the page cache; the peer under `find -exec`",
    measure = function()
      local tree = bench.large_tree()
      local peer = { "find", tree, "-type", "f", "-exec", "sha256sum", "{}", "+" }
      local ours, theirs = bench.time({ bench.cordon { "hash", tree }, peer }, 10)
      return 200 / ours, 200 / theirs
    end,
  },
}

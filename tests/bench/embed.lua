-- The library inside a frame loop.

local bench = require "bench"
local json = require "cordon.json"
local support = require "support"

local function embedder(...)
  local lib = support.build_dir .. "/lib"
  local flags = { "-Ihost/include", "-L" .. lib, "-Wl,-rpath," .. lib, "-lcordon" }
  local program = support.compile("tests/bench/programs/embedder.c", flags)
  local numbers = {}
  for word in support.output({ argv = { program, ... }, timeout = 120 }):gmatch "%S+" do
    numbers[#numbers + 1] = tonumber(word)
  end
  return table.unpack(numbers)
end

local function fifty_mods()
  local entries = {}
  for index = 1, 50 do
    local name = "mod" .. index
    entries[name .. "/mod.json"] = json.encode { name = name, version = "1", main = "main.lua" }
    entries[name .. "/main.lua"] = index == 1 and "mod.spawn(function() while true do end end)"
      or "local count = 0 mod.on('frame', function(step) count = count + step end)"
  end
  return json.encode { directory = support.tree(entries), trust = "all", runaway = "10m" }
end

return {
  {
    work = "`cordon_step` with a 1 ms budget, 99th percentile",
    unit = "ms",
    at_most = 1.5,
    method = "3,000 steps, 2 ms apart, with 50 in-process mods "
      .. "of which one loops for ever and the rest get an event every sixth step, "
      .. "while sandboxed jobs run one after another",
    measure = function()
      local slow, _, _, jobs = embedder("frames", '{"argv":["true"]}', fifty_mods())
      assert(jobs >= 50, "the jobs were starved")
      return slow * 1e3
    end,
  },
  {
    work = "`cordon_step` while jobs write 10 MB each, 99th percentile",
    unit = "ms",
    at_most = 1.5,
    method = "3,000 steps with a 1 ms budget, 2 ms apart, with no mods",
    measure = function()
      local job = json.encode { argv = { "sh", "-c", "yes hello world | head -c 10000000" } }
      local slow, _, _, jobs = embedder("frames", job)
      assert(jobs >= 3, "the jobs were starved")
      return slow * 1e3
    end,
  },
  {
    work = "An idle `cordon_step`",
    unit = "µs",
    at_most = 10,
    method = "The mean of 200,000, after one job",
    measure = function()
      return embedder "idle" * 1e6
    end,
  },
  {
    work = "A job in an embedder with 2 GiB of touched heap",
    peer = "one with 1 MiB",
    at_most = 1.3,
    method = "Medians of 101 runs of `true`, in three processes each, in turn",
    measure = function()
      local function with_heap(mib)
        return function()
          return embedder("spawn", mib)
        end
      end
      return bench.interleave({ with_heap "2048", with_heap "1" }, 3)
    end,
  },
}

local json = require "cordon.json"
local scene = require "check.scene"
local support = require "support"
local kit = dofile(support.source_dir .. "/tests/faults/kit.lua")

describe("a batch of checks that share a pin", function()
  it("neither hangs nor misjudges when an allocation is refused twice #slow", function()
    local home = support.tree { jobs = "{}\n{}\n" }
    local input = { recipe = "check.run", job_list = home .. "/jobs", results = home .. "/out" }
    input.jobs, input.defaults = 2, { tests = scene.tests(), argv = { "true" } }
    local function starve(count, first)
      support.write(input.results, "")
      local miser, private = support.build_dir .. "/tests/miser", support.build_dir .. "/lib/cordon"
      local case =
        support.decode(support.output { miser, private, "batch", json.encode(input), count, first })
      assert.same({ blocks = 0, descriptors = 0, children = 0 }, case.left)
      for line in support.read(input.results):gmatch "([^\n]*)\n" do
        local result = support.decode(line)
        assert(result.verdict == "pass" or result.error.message:find "memory", line)
      end
      return case
    end
    local whole = starve(0, 0)
    assert.same({ pass = 2 }, whole.results[1].verdicts)
    local asked = whole.asked - whole.opened
    local numbers = kit.spread(kit.count(6, math.min(asked, 400)), asked)
    kit.each("allocations of a batch", numbers, function(nth)
      starve(2, whole.opened + nth)
    end)
    -- The next start removes the temporary files of a host that failed.
    assert.same({ pass = 2 }, starve(0, 0).results[1].verdicts)
  end)
end)

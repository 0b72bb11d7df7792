-- The costly limits of checks and batches. The quick form tries only the refusals that are free.

local Batch = require "batch.scene"
local check = require "check.scene"
local support = require "support"
local kit = dofile(support.source_dir .. "/tests/faults/kit.lua")

local MiB = 1 << 20
local IN_FULL = kit.count(0, 1) > 0

local function sparse(path, size)
  support.output { "truncate", "-s", tostring(size), path }
  return path
end

local function capped(words, cwd)
  local argv = { "prlimit", "--data=" .. 3072 * MiB, support.program, table.unpack(words) }
  argv = support.is_sanitized and { table.unpack(argv, 3) } or argv
  local run = support.run { argv = argv, cwd = cwd, timeout = 250 }
  return run.code, run.stdout .. run.stderr
end

local function attempt(size)
  local file = sparse(support.tmpdir() .. "/attempt", size)
  return capped { "check", "run", "--tests", check.tests(), "--attempt", file, "--", "true" }
end

local function case(size)
  local tests = support.tree { ["a.out"] = "" }
  sparse(tests .. "/a.in", size)
  return capped { "check", "run", "--tests", tests, "--cases", "--", "true" }
end

local function report(size)
  local script = ("printf '1..1\\nok\\n#' > {report}; truncate -s %d {report}"):format(size)
  local tests = check.tests()
  return capped { "check", "run", "--tests", tests, "--report", "tap", "--", "sh", "-c", script }
end

local function tests_in_report(count)
  local script = ("(echo 1..%d; yes ok | head -n %d) > {report}"):format(count, count)
  local tests = check.tests()
  return capped { "check", "run", "--tests", tests, "--report", "tap", "--", "sh", "-c", script }
end

local function job_line(size)
  local scene = Batch.new('{"n":2' .. (" "):rep(size - 7) .. "}\n")
  local code = capped({ "batch", "square.lua", "jobs.jsonl", "--results", "out" }, scene.path)
  return code, scene:read "out"
end

local function results_line(size)
  local scene = Batch.new '{"n":2}\n'
  sparse(scene.path .. "/out", size)
  return capped({ "batch", "square.lua", "jobs.jsonl", "--results", "out", "--resume" }, scene.path)
end

for _, limit in ipairs {
  { "an attempt", attempt, 64 * MiB, 1 << 40, "limit of 67108864", free = true },
  { "a report", report, 32 * MiB, 1024 * MiB, "the report cannot be read", free = true },
  { "a case", case, 256 * MiB, 512 * MiB, "limit of 256 MiB" },
  { "the tests in a report", tests_in_report, 200000, 5000000, "over 200,000 tests" },
  { "a job's line", job_line, 64 * MiB, 256 * MiB, "longer than 64 MiB" },
  { "a line of results", results_line, 1000 * MiB, 1 << 36, "limit of 1 GiB" },
} do
  local name, try, most, far, words = table.unpack(limit)
  if IN_FULL or limit.free then
    it("the limit on " .. name .. " holds #slow", function()
      local code, said = try(far)
      assert.is_true(code > 0, said)
      assert.matches(words, said, 1, true)
      if IN_FULL then
        code, said = try(most)
        assert.equal(0, code, said)
      end
    end)
  end
end

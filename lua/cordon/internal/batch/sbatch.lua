-- Slurm's own commands, for the job arrays of one batch.

local Plan = require "cordon.internal.sandbox.plan"
local command = require "cordon.internal.sandbox.command"
local errors = require "cordon.errors"
local fs = require "cordon.fs"
local runtime = require "cordon.core.runtime"
local task = require "cordon.task"

--- The arrays are found by their name, which comes from the results' path. So a later run finds
--- them even if this one was killed before `sbatch` had answered.
---@class cordon.batch.Arrays
---@field name string
---@field package programs table<string, string>
local Arrays = {}
Arrays.__index = Arrays

local COMMAND_SECONDS = 120

---@param results string a real path
---@return cordon.batch.Arrays
function Arrays.of(results)
  local programs = {}
  for _, name in ipairs { "sbatch", "squeue", "scancel" } do
    local hint = "--slurm needs Slurm's commands; --shard works with any other scheduler"
    programs[name] = fs.which(name)
      or error(errors.usage("slurm_missing", name .. " is not on PATH", hint), 0)
  end
  local name = "cordon-" .. require("cordon.hash").sha256(results):sub(1, 16)
  return setmetatable({ name = name, programs = programs }, Arrays)
end

-- They run unconfined, as the user would run them.
local function call(self, name, words)
  local env = runtime.environment()
  -- These are filters and prompts that the user has chosen for commands typed by hand.
  for variable in pairs(env) do
    if variable:find "^SQUEUE_" or variable:find "^SCANCEL_" or variable == "SBATCH_WAIT" then
      env[variable] = nil
    end
  end
  local plan, program = Plan.new(), self.programs[name]
  local argv = table.move(words, 1, #words, 2, { program })
  local resolved = { argv = argv, program = program, env = env, search = "" }
  command.describe(plan, resolved, {} --[[@as table]], { workspace = assert(fs.cwd()) })
  local run = require("cordon.internal.run").arranged
  local result, problem = task.deadline(COMMAND_SECONDS, run, { kind = 0, plan = plan, at = {} })
  task.yield() -- a cancellation is no failure of Slurm's
  if result and result.code ~= 0 then
    local said = result.stderr:match "^%s*(.*%S)" or result.status
    problem = errors.new("slurm_failed", ("%s failed: %s"):format(name, said))
  end
  return result and not problem and result.stdout or nil, problem
end

--- Submits `script` once for each index.
---@param indexes integer[]
---@param script string a path
---@param options string[] for sbatch
---@return string? id, cordon.Error?
function Arrays:submit(indexes, script, options)
  local words = table.move(options, 1, #options, 1, {})
  local own = { "--parsable", "--job-name=" .. self.name, "--array=" .. table.concat(indexes, ",") }
  own[#own + 1] = script
  local output, problem = call(self, "sbatch", table.move(own, 1, #own, #words + 1, words))
  return output and output:match "%d+", problem
end

--- The indexes that are waiting, running or still ending.
---@return table<integer, true>?, cordon.Error?
function Arrays:active()
  local output, problem = call(self, "squeue", {
    "--all",
    "--array",
    "--noheader",
    "--format=%K",
    "--name=" .. self.name,
    "--user=" .. runtime.uid,
  })
  local active = output and {}
  for index in (output or ""):gmatch "%d+" do
    active[tonumber(index)] = true
  end
  return active, problem
end

---@return string?, cordon.Error?
function Arrays:cancel()
  return call(self, "scancel", { "--name=" .. self.name, "--user=" .. runtime.uid })
end

return Arrays

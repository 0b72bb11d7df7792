-- Pinned checks: what the recipes `check.pin` and `check.run` are made of.

local errors = require "cordon.errors"
local task = require "cordon.task"

local check = {}

-- The machinery raises its expected failures, and they are returned from here.
local function attempt(body, ...)
  local ok, result = xpcall(body, require("cordon.internal.recipe").locate, ...)
  if ok then
    return result
  elseif not errors.is(result) or result == task.cancelled() then
    error(result, 0)
  end
  return nil, result
end

--- Appends the contract options, other than the sandbox's, to a recipe's inputs.
---@param own cordon.InputDeclaration[]
---@return cordon.InputDeclaration[] own
function check.inputs(own)
  local shared = require "cordon.internal.check.inputs"
  return table.move(shared, 1, #shared, #own + 1, own)
end

--- Pins a suite.
---@param input table as a recipe that declares `check.inputs` and `sandbox` gets it
---@return table?, cordon.Error?
function check.pin(input)
  return attempt(require("cordon.internal.check.pin").summarize, input)
end

--- Judges a candidate.
---@param input table as for `pin`
---@param given table<string, true> the inputs that the caller gave
---@return cordon.Verdict?, cordon.Error?
function check.run(input, given)
  return attempt(require "cordon.internal.check.request", input, given)
end

return check

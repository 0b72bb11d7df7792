-- Waits for conditions while the loop keeps running.

local task = require "cordon.task"

local waiting = {}

--- Long enough for a loaded machine: a bound is there to end a hang, not to measure speed.
waiting.PATIENCE = (tonumber(os.getenv "CORDON_SPEC_DEADLINE") or 60) / 2
--- How long leftovers get to go away: sandboxes are torn down a moment after their result.
waiting.GRACE = tonumber(os.getenv "CORDON_SPEC_GRACE") or 10

--- Sleeps for longer the longer nothing has happened.
function waiting.pause(idle_since)
  task.sleep(math.min(0.02, (task.now() - idle_since) / 10))
end

--- Gives the first true value of `condition`, or nil after `seconds`.
function waiting.poll(condition, seconds)
  local started = task.now()
  while true do
    local late = task.now() - started > (seconds or waiting.PATIENCE)
    local value = condition()
    if value or late then
      return value or nil
    end
    waiting.pause(started)
  end
end

--- Gives the first true value of `condition`, or raises.
function waiting.until_true(condition, what, seconds)
  return waiting.poll(condition, seconds)
    or error("timed out waiting for " .. (what or "a condition"), 2)
end

return waiting

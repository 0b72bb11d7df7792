-- Clean-up by lifetime. A frame is the whole run, a file, a `describe` or one spec; what is made
-- while a frame is the innermost one ends with it.

local task = require "cordon.task"

local frames = {}

local stack = {}

function frames.innermost()
  return stack[#stack] or error("support works only under spec/support/main.lua or script.lua", 3)
end

function frames.outermost()
  return stack[1]
end

--- Has `action` called when the innermost frame ends, latest first.
function frames.defer(action)
  table.insert(frames.innermost(), action)
end

local function unwind(frame)
  local first_problem
  while frame[1] do
    local ok, problem = pcall(task.shield, table.remove(frame))
    first_problem = first_problem or not ok and problem
  end
  table.remove(stack)
  if first_problem then
    error(first_problem, 0)
  end
end

--- Calls `body` in a new frame.
function frames.run(body, ...)
  local frame = {}
  table.insert(stack, frame)
  local _ <close> = task.defer(unwind, frame)
  return body(...)
end

return frames

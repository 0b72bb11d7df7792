-- Catches descendants that have escaped their parent, which no single spec's host can see.

local process = require "support.process"
local procfs = require "support.procfs"
local runtime = require "cordon.core.runtime"
local system = require "support.system"
local task = require "cordon.task"
local waiting = require "support.waiting"

local orphans = {}

-- Reaps the adopted children that have ended, as init would, and gives the others.
local function sweep()
  local running = {}
  for _, child in ipairs(procfs.children(runtime.pid)) do
    if not process.unreaped[child.pid] and system.reap(child.pid) == false then
      table.insert(running, child.pid)
    end
  end
  return running
end

--- Calls `body`, then kills the orphans that do not end by themselves and gives their commands.
function orphans.watch(body, ...)
  assert(system.adopt_orphans())
  local _ <close> = task.start(function()
    while true do
      task.sleep(0.05)
      sweep()
    end
  end)
  body(...)
  waiting.poll(function()
    return not sweep()[1]
  end, waiting.GRACE)
  local commands = {}
  waiting.poll(function()
    local running = sweep()
    for _, pid in ipairs(running) do
      commands[pid] = commands[pid] or procfs.command_line(pid)
      process.kill(pid, "KILL")
    end
    return not running[1]
  end)
  local list = {}
  for _, command in pairs(commands) do
    table.insert(list, command)
  end
  return list
end

return orphans

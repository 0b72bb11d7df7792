-- Finds the program `cordon`, for a file or a script that will start it later.

local errors = require "cordon.errors"
local fs = require "cordon.fs"
local task = require "cordon.task"

--- The running program, by its name on PATH if it has one, since that survives an upgrade which
--- moves the file. Only the command line has signals to subscribe to: an embedder is no cordon.
---@return string path
return function()
  local running = task.context().subscribe_signals and fs.realpath "/proc/self/exe"
  local named = fs.which "cordon"
  if running and running ~= fs.realpath(named or "/") then
    return running
  end
  return named or error(errors.usage("not_found", "the program cordon is not on PATH"), 0)
end

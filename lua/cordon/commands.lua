-- What recipes share that stand in for a command, as `run` and `exec` do.

local commands = {}

local TIMED_OUT, KILLED = 124, 137

--- The current directory; or nil, with a notice, where that is / or the home directory.
---@return string?
function commands.default_workspace()
  local fs = require "cordon.core.fs"
  local here, home = assert(fs.cwd()), os.getenv "HOME"
  if here ~= "/" and here ~= fs.realpath(home ~= "" and home or fs.account_home() or "/") then
    -- The shell's name for it, which the command's arguments may use, can lead through links.
    local named = os.getenv "PWD" or here
    return named ~= here and named:byte() == 47 and fs.realpath(named) == here and named or here
  end
  local message = "the workspace is empty, since %s holds too much; --workspace DIR names one"
  require("cordon.report").notice(message:format(here))
end

--- The command's own status, 128 plus its signal, 124 after a timeout or 137 after another limit.
---@param result cordon.Exit
---@return integer
function commands.exit_status(result)
  if result.status == "exited" then
    return result.code
  elseif result.status == "signaled" then
    return 128 + result.signal
  end
  return result.status == "timeout" and TIMED_OUT or KILLED
end

--- Says on stderr what a person should know of a run: a limit, and what became of the changes.
---@param result cordon.RunResult
---@param out cordon.Output
function commands.show(result, out)
  if result.limit or result.scratch_full or result.changes[1] or result.status == "cancelled" then
    require("cordon.internal.sandbox.summary").show(result, out)
  end
end

return commands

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

--- A recipe's inputs: `workspace` and `mode`, then its own, then `stdin`, `on_output` and `argv`.
---@param own cordon.InputDeclaration[]
---@return cordon.InputDeclaration[]
function commands.inputs(own)
  local inputs = {
    { "workspace", type = "path", placeholder = "DIR", help = "where it works; by default, here" },
    {
      "mode",
      choices = { "cow", "copy", "rw", "ro" },
      default = "cow",
      help = "a copy-on-write view of the workspace, a copy, the thing itself, or that read-only",
      trusts_caller = "mode rw writes what a commit would hold back",
    },
  }
  table.move(own, 1, #own, #inputs + 1, inputs)
  return table.move({
    { "stdin", flag = false, accepts = "table|userdata", help = "the command's input" },
    { "on_output", type = "function", flag = false, help = "gets each piece of output" },
    { "argv", type = "argv", required = true, help = "the command" },
  }, 1, 3, #inputs + 1, inputs)
end

--- Adds what those inputs stand for to `own`, the options of `cordon.run` or `policy:exec`.
---@param input table
---@param call cordon.Call
---@param own table
---@return table own
function commands.options(input, call, own)
  local typed = call.front_end == "cli"
  own.argv, own.mode = input.argv, input.mode
  own.workspace = input.workspace or typed and commands.default_workspace() or nil
  own.stdin, own.inherit_stdin = input.stdin, typed
  own.on_output, own.stdio = input.on_output, typed and not call.json and "inherit" or nil
  return own
end

--- An argv on one line, as bash would read it back.
---@param argv string[]
---@return string
function commands.quote(argv)
  return require("cordon.internal.quote").line(argv)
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

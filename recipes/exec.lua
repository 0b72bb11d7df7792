-- cordon exec: one command, if a policy allows it, in a sandbox and on the record.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Run a command in a sandbox, if a policy allows it",
  description = "The decision is recorded in the audit log before the command starts. Its changes "
    .. "to the workspace are committed after any exit, but not after a timeout or a limit.",
  examples = {
    "cordon exec --policy team.lua -- make test",
    "cordon exec --policy team.lua --policy mine.json --approve none --json -- git status",
  },
  input = {
    {
      "policy",
      type = "path",
      repeated = true,
      required = true,
      accepts = "table",
      placeholder = "FILE",
      help = "the rules, in Lua or JSON",
    },
    { "workspace", type = "path", placeholder = "DIR", help = "where it works; by default, here" },
    {
      "mode",
      choices = { "cow", "copy", "rw", "ro" },
      default = "cow",
      help = "a copy-on-write view of the workspace, a copy, the thing itself, or that read-only",
    },
    {
      "approve",
      choices = { "prompt", "all", "none" },
      default = "prompt",
      accepts = "function",
      help = "who answers when the policy asks: the terminal, always yes, or always no",
    },
    {
      "max_observation",
      type = "integer",
      default = 12000,
      min = 2,
      max = 1 << 20,
      help = "characters of each stream in the observation",
    },
    { "stdin", flag = false, accepts = "table|userdata", help = "the command's input" },
    { "on_output", type = "function", flag = false, help = "gets each piece of output" },
    { "argv", type = "argv", required = true, help = "the command" },
  },
  sandbox = { timeout = "900s" },
  passthrough = true,

  run = function(input, call)
    local policy, typed = assert(cordon.policy.load(input.policy)), call.front_end == "cli"
    -- Only a deadline that the caller gave holds against a longer one in the policy.
    input.sandbox.timeout = call.given.timeout and input.timeout or nil
    return policy:exec {
      argv = input.argv,
      workspace = input.workspace or typed and cordon.commands.default_workspace() or nil,
      mode = input.mode,
      approve = input.approve,
      sandbox = input.sandbox,
      max_observation = input.max_observation,
      on_output = input.on_output,
      stdin = input.stdin,
      inherit_stdin = typed,
      stdio = typed and not call.json and "inherit" or nil,
    }
  end,

  exit = function(result)
    if result.error then
      return result.error.code == "command_not_found" and 127 or 126
    end
    return cordon.commands.exit_status(result)
  end,

  show = function(result, out)
    if not result.error then
      return cordon.commands.show(result, out)
    end
    out:note(result.status == "refused" and "policy_denied: " or "", result.error.message)
    if result.error.hint then
      out:note(out:dim(result.error.hint))
    end
  end,
}

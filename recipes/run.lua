-- cordon run: one command in a sandbox.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Run a command in a sandbox",
  description = "The command sees the system's programs, the workspace and what you grant, and has "
    .. "no network. Its changes to the workspace are discarded unless you pass --commit.",
  examples = {
    "cordon run -- make test",
    "cordon run --commit --timeout 5m -- npm run format",
    "cordon run --json --memory 512M --read ~/data -- python3 solve.py",
  },
  input = {
    { "workspace", type = "path", placeholder = "DIR", help = "where it works; by default, here" },
    {
      "mode",
      choices = { "cow", "copy", "rw", "ro" },
      default = "cow",
      help = "a copy-on-write view of the workspace, a copy, the thing itself, or that read-only",
    },
    { "commit", type = "boolean", help = "apply the changes if the command exits 0" },
    { "export", type = "path", placeholder = "DIR", help = "copy the changed files here instead" },
    { "stdin", flag = false, accepts = "table|userdata", help = "the command's input" },
    { "capture", repeated = true, flag = false, help = "a file to return, in `captured`" },
    { "on_output", type = "function", flag = false, help = "gets each piece of output" },
    { "argv", type = "argv", required = true, help = "the command" },
  },
  sandbox = {},
  passthrough = true,

  run = function(input, call)
    local typed = call.front_end == "cli"
    return cordon.run {
      argv = input.argv,
      workspace = input.workspace or typed and cordon.commands.default_workspace() or nil,
      mode = input.mode,
      commit = input.commit,
      export = input.export,
      capture = input.capture[1] and input.capture,
      on_output = input.on_output,
      stdin = input.stdin,
      inherit_stdin = typed,
      stdio = typed and not call.json and "inherit" or nil,
    }
  end,

  exit = function(result)
    return cordon.commands.exit_status(result)
  end,

  show = function(result, out)
    cordon.commands.show(result, out)
  end,
}

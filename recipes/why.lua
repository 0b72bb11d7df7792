-- cordon why: what a command wanted in the sandbox and did not get.

local cordon = require "cordon"

local SHOWN_BYTES = 2000
local VERBS =
  { read = "read", write = "write to", host = "reach", network = "reach, without a proxy," }

return cordon.recipe {
  summary = "Run a command confined, and say what it wanted and did not get",
  description = "For a program that fails only inside the sandbox. Its changes are discarded. The "
    .. "flags are hints for you to judge: the command chooses what it asks for.",
  examples = { "cordon why -- make test", "cordon why --read ~/data -- python3 train.py" },
  input = {
    { "workspace", type = "path", placeholder = "DIR", help = "where it works; by default, here" },
    { "argv", type = "argv", required = true, help = "the command" },
  },
  sandbox = {},

  run = function(input, call)
    local typed = call.front_end == "cli"
    return cordon.run {
      argv = input.argv,
      workspace = input.workspace or typed and cordon.commands.default_workspace() or nil,
      overflow = "head_tail",
      changes = false,
      watch = true,
    }
  end,

  show = function(result, out)
    out:line("The command ended with status ", cordon.commands.exit_status(result), ".")
    out:text((result.stderr_tail or result.stderr):sub(-SHOWN_BYTES), "  ")
    if not result.wanted[1] then
      return out:line "It asked for no path or host that a grant would give it."
    end
    local rows = {}
    for index, want in ipairs(result.wanted) do
      local subject = want.path
        or want.host and ("%s port %d"):format(want.host, want.port)
        or "the network"
      rows[index] = { VERBS[want.kind] .. " " .. subject, cordon.commands.quote(want.flag) }
    end
    out:table(rows, { header = { "It wanted to", "Which this would allow" } })
    out:line(out:dim "Grant only what you would trust it with. One grant can uncover the next.")
  end,
}

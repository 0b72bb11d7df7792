-- Writes a working recipe to start from.

local cordon = require "cordon"

local STARTER = [[
local cordon = require "cordon"

return cordon.recipe {
  summary = "Run a command confined and look for text in its output",

  -- Each input is a flag, a field in Lua and JSON, and a line of --help.
  input = {
    { "expect", type = "string", default = "hello", help = "text to look for" },
    { "argv", type = "argv", default = { "echo", "hello" }, help = "the command" },
  },

  -- Takes --read, --timeout and the other sandbox options. cordon.run applies them.
  sandbox = { timeout = "1m", memory = "2GiB" },

  -- Returns a table, which is what --json prints, or nil and an error.
  run = function(input)
    local ran, problem = cordon.run { argv = input.argv }
    if not ran then
      return nil, problem
    elseif ran.status ~= "exited" then
      return nil, cordon.errors.new(ran.status, "the command did not finish: " .. ran.status)
    end
    return { found = ran.stdout:find(input.expect, 1, true) ~= nil, output = ran.stdout }
  end,

  -- 0 is yes and 1 is no.
  exit = function(result)
    return result.found and 0 or 1
  end,

  -- For people. Control characters in what it prints are escaped.
  show = function(result, out)
    out:text(result.output)
    out:line(result.found and out:good "found" or out:bad "not found")
  end,
}
]]

return cordon.recipe {
  summary = "Write a working recipe to start from",
  examples = { "cordon new hello.lua" },
  input = {
    {
      "path",
      type = "path",
      positional = true,
      required = true,
      placeholder = "NAME.lua",
      help = "the file to write, which must not exist",
    },
  },

  run = function(input)
    local path = input.path
    if not path:find "[^/]%.lua$" then
      local message = ("'%s' does not end in NAME.lua, so cordon could not run it"):format(path)
      return nil, cordon.errors.usage("invalid_input", message, "name it like hello.lua")
    end
    local written, problem = cordon.fs.write(path, STARTER, { exclusive = true })
    if cordon.errors.is(problem, "exists") then
      return nil, cordon.errors.usage("exists", path .. " exists already", "choose another name")
    elseif not written then
      return nil, problem
    end
    return { path = path }
  end,

  show = function(result, out)
    local path = result.path
    local word = cordon.commands.quote { path:find "^%-" and "./" .. path or path }
    out:line("Wrote ", out:bold(path), ". Try:")
    out:line("  cordon ", word, " --help")
    out:line("  cordon ", word, " --expect Linux -- uname")
  end,
}

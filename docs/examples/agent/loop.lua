-- An agent's loop, with a script in place of the model: cordon loop.lua POLICY PROJECT

local cordon = require "cordon"

local policy = assert(cordon.policy.load(arg[1]))
local project = arg[2]

-- A model would get each observation as its next turn, and answer with an argv.
local model = coroutine.wrap(function(toolchain)
  local observation = coroutine.yield(toolchain.commands.build)
  if not observation:find "\nSucceeded" then
    return nil, false
  end
  observation = coroutine.yield { "make", "deploy" }
  if observation:find "\nRefused" then
    print "agent: deploying is not for me, so I will test instead\n"
  end
  observation = coroutine.yield(toolchain.commands.test)
  coroutine.yield { "make", "clean" }
  return nil, observation:find "\nSucceeded" ~= nil
end)

local function approve(request)
  print("operator: approved " .. request.command)
  return "remember"
end

local toolchain = assert(cordon.call("detect", { dir = project })).toolchains[1]
if not toolchain then
  return nil, "no toolchain was found in " .. project
end
print(("agent: found %s, by its %s\n"):format(toolchain.ecosystem, toolchain.marker))

local argv, succeeded = model(toolchain)
while argv do
  local result = assert(policy:exec { argv = argv, workspace = project, approve = approve })
  print(result.observation .. "\n")
  argv, succeeded = model(result.observation)
end
return succeeded

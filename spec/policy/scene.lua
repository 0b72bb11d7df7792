-- What the specs of policies share: a project, and ways to run a command in it under one layer.

local cordon = require "cordon"
local support = require "support"

local scene = {
  MAKEFILE = "app: a.c\n\tcc -o app a.c\ntest: app\n\t./app\ndeploy:\n\ttouch deployed\n",
  PROGRAM = '#include <stdio.h>\nint main(void) { puts("it works"); }\n',
}

local workspace

--- Makes the workspace of the running spec.
function scene.open()
  workspace = support.tree { Makefile = scene.MAKEFILE, ["a.c"] = scene.PROGRAM }
  return workspace
end

function scene.policy_file(layer)
  layer.name = "team"
  local text = cordon.json.encode { layers = { layer } }
  return support.write(support.tmpdir() .. "/policy.json", text)
end

function scene.cli(layer, ...)
  return support.cordon { cwd = workspace, "exec", "--policy", scene.policy_file(layer), ... }
end

function scene.exec(layer, options)
  options.workspace, options.policy = workspace, scene.policy_file(layer)
  return assert(cordon.call("exec", options))
end

function scene.shell(script, layer, options)
  layer, options = layer or {}, options or {}
  layer.allow, options.argv = { "sh" }, { "sh", "-c", script }
  return scene.exec(layer, options)
end

function scene.has(path)
  return support.exists(workspace .. "/" .. path)
end

--- The audit log in short, such as "decision:allow outcome".
function scene.events()
  local names = {}
  for index, record in ipairs(assert(cordon.audit.read())) do
    names[index] = record.event .. (record.effect and ":" .. record.effect or "")
  end
  return table.concat(names, " ")
end

return scene

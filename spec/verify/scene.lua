-- What the specs of verification share.

local cordon = require "cordon"
local json = require "cordon.json"
local support = require "support"

local scene = {}

scene.CANARY = { kind = "output_contains", marker = "CANARY" }

--- A spec whose payload and control are shell commands, with `fields` laid over it. A field that is
--- false is left out.
function scene.spec(fields)
  local spec = {
    finding_id = "example",
    lang = "sh",
    invoke = "eval @PAYLOAD",
    payload = "echo CAN''ARY",
    control = "echo hello",
    oracle = scene.CANARY,
  }
  for name, value in pairs(fields or {}) do
    spec[name] = value or nil
  end
  return spec
end

function scene.file(fields, path)
  return support.write(path or support.tmpdir() .. "/spec.json", json.encode(scene.spec(fields)))
end

function scene.call(fields, input)
  input = input or {}
  input.spec = scene.spec(fields)
  return cordon.call("verify", input)
end

--- Asserts the verdict, and that the message holds `words`. Gives the result.
function scene.expect(verdict, words, fields, input)
  local result = assert(scene.call(fields, input))
  local stderr = result.payload_run and result.payload_run.stderr:sub(1, 2000) or ""
  assert(result.verdict == verdict, ("%s: %s\n%s"):format(result.verdict, result.message, stderr))
  assert(result.message:find(words or "", 1, true), result.message)
  return result
end

--- Asserts that the spec is refused with `words` in the message. Gives the error.
function scene.refused(words, fields, input)
  local result, problem = scene.call(fields, input)
  assert(not result, "the spec was accepted: " .. words)
  assert(problem.outcome == "usage" and problem.message:find(words, 1, true), problem.message)
  return problem
end

return scene

-- A directory with a job list and a recipe that needs no sandbox, for the specs of batches.

local support = require "support"

local Scene = {}
Scene.__index = Scene

-- It notes each start in `ran`, and waits for as long as the file that `gate` names exists.
Scene.RECIPE = [[
local cordon = require "cordon"
local running = 0
return cordon.recipe {
  summary = "Square a number",
  input = {
    { "n", type = "integer", required = true },
    { "tags", repeated = true },
    { "gate", type = "string" },
    { "source", type = "path" },
    { "output", type = "path" },
    { "pad", type = "integer", default = 0 },
    { "fault" },
  },
  run = function(input, call)
    assert(cordon.fs.append("ran", input.n .. "\n"))
    running = running + 1
    local at_once = running
    while input.gate and cordon.fs.exists(input.gate) do
      cordon.task.sleep(0.01)
    end
    running = running - 1
    table.insert(input.tags, "seen")
    assert(input.fault ~= "raise", "as asked")
    assert(not input.output or cordon.fs.append(input.output, "more"))
    return {
      square = input.n * input.n,
      tags = input.tags,
      at_once = at_once,
      front_end = call.front_end,
      pad = ("\0"):rep(input.pad),
      id = input.fault == "id" and "mine" or nil,
      odd = input.fault == "function" and print or nil,
    }
  end,
  exit = function(result) return result.square % 2 end,
}
]]

--- `count` lines, with `n` from 1. `extra[n]` is more members for that line.
function Scene.numbers(count, extra)
  local lines = {}
  for n = 1, count do
    lines[n] = ('{"n":%d%s}\n'):format(n, extra and extra[n] and "," .. extra[n] or "")
  end
  return table.concat(lines)
end

function Scene.new(jobs)
  local path = support.tree { ["square.lua"] = Scene.RECIPE, ["jobs.jsonl"] = jobs }
  return setmetatable({ path = path }, Scene)
end

function Scene:write(name, text)
  return support.write(self.path .. "/" .. name, text)
end

function Scene:read(name)
  local path = self.path .. "/" .. name
  return support.exists(path) and support.read(path) or ""
end

function Scene:command(options)
  options = options or {}
  local argv = { "batch", options.recipe or "square.lua", options.list or "jobs.jsonl", "--json" }
  table.move({ "--results", options.results or "out.jsonl", table.unpack(options) }, 1, 64, 5, argv)
  return { argv = argv, cwd = self.path, stdin = options.stdin, env = options.env }
end

function Scene:run(options)
  return support.cordon(self:command(options))
end

function Scene:start(options)
  return support.start_cordon(self:command(options))
end

--- The whole lines of a results file: by id, and how many there are. No id may come twice.
function Scene:results(name)
  local by_id, count = {}, 0
  for line in self:read(name or "out.jsonl"):gmatch "([^\n]*)\n" do
    local result = support.decode(line)
    assert(not by_id[result.id], "two lines have the id " .. result.id)
    by_id[result.id], count = result, count + 1
  end
  return by_id, count
end

--- The `n` of each job that has started since the last call, sorted.
function Scene:ran()
  local numbers = {}
  for n in self:read("ran"):gmatch "%d+" do
    numbers[#numbers + 1] = tonumber(n)
  end
  self:write("ran", "")
  table.sort(numbers)
  return numbers
end

return Scene

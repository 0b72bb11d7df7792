-- What the specs of faults share: their size, their seed, and the saboteur.

local frames = require "support.frames"
local support = require "support"

local kit = { SEED = tonumber(os.getenv "CORDON_FAULTS_SEED") or 1 }

-- In per cent of the full form. Without it, the quick form runs.
local SIZE = tonumber(os.getenv "CORDON_FAULTS_SIZE")

--- Whether to try what takes too long, or too much memory, for the quick form.
kit.COSTLY = SIZE ~= nil

function kit.count(quick, full)
  return math.min(full, SIZE and math.max(quick, math.ceil(full * SIZE / 100)) or quick)
end

--- `count` numbers up to `most`: one at random from each of so many equal stretches.
function kit.spread(count, most)
  math.randomseed(kit.SEED, most)
  local numbers = {}
  for index = 1, count do
    local low = (index - 1) * most // count + 1
    numbers[index] = math.random(low, math.max(low, index * most // count))
  end
  return numbers
end

--- Tells how much was tried, except in the quick form.
function kit.note(text, ...)
  if SIZE then
    io.write("TRIED ", text:format(...), "\n"):flush()
  end
end

--- Tries every number, each in a frame of its own, and then raises with all that failed.
function kit.each(what, numbers, try)
  local failures = {}
  for _, number in ipairs(numbers) do
    local ok, problem = pcall(frames.run, try, number)
    if not ok then
      local text = tostring(type(problem) == "table" and problem.message or problem)
      table.insert(failures, ("at %d: %s"):format(number, text:sub(1, 1500)))
    end
    require("cordon.task").yield() -- the spec's deadline must get past the pcall
  end
  kit.note("%s: %d", what, #numbers)
  if failures[1] then
    local shown = table.concat(failures, "\n", 1, math.min(#failures, 40))
    error(
      ("%s, seed %d: %d of %d failed\n%s"):format(what, kit.SEED, #failures, #numbers, shown),
      0
    )
  end
end

--- Runs cordon under saboteur.c, which describes `order`. Raises if a process crashed, hung or
--- stayed. The result also has the `calls` at each depth, and the call that was `hit`.
function kit.sabotage(order, options)
  local path = support.tmpdir() .. "/report"
  local argv = { support.build_dir .. "/tests/saboteur", path, table.unpack(order) }
  table.insert(argv, support.program)
  table.move(options, 1, #options, #argv + 1, argv)
  -- LeakSanitizer cannot work in a process that is being traced.
  local env = { ASAN_OPTIONS = "detect_leaks=0:abort_on_error=1" }
  for name, value in pairs(options.env) do
    env[name] = value
  end
  local result = support.run { argv = argv, cwd = options.cwd, env = env, timeout = 60 }
  local report = support.read(path)
  assert(not report:find "wrong", report .. result.stderr)
  result.hit, result.calls = tonumber(report:match "hit (%d+)"), {}
  for depth, count in report:gmatch "calls (%d+) (%d+)" do
    result.calls[tonumber(depth)] = tonumber(count)
  end
  return result
end

return kit

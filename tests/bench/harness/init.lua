-- What benchmarks share: `local bench = require "bench"`. They may use "support" too.

local support = require "support"

local files = require "support.files"
local process = require "support.process"
local task = require "cordon.task"

local bench = {}

function bench.median(values)
  local sorted = table.move(values, 1, #values, 1, {})
  table.sort(sorted)
  return (sorted[(#sorted + 1) // 2] + sorted[#sorted // 2 + 1]) / 2
end

local function append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

local function command(prefix, options)
  local argv = append(prefix, process.argv_of(options))
  return { argv = argv, cwd = options.cwd, stdin_file = options.stdin_file, code = options.code }
end

--- The command that runs the cordon under test with these arguments.
function bench.cordon(options)
  return command({ support.program }, options)
end

local BUBBLEWRAP = [[
  bwrap --unshare-all --die-with-parent --new-session --clearenv --ro-bind /usr /usr
  --ro-bind /etc /etc --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
  --proc /proc --dev /dev --tmpfs /tmp
]]

--- "The bubblewrap line", followed by these words: more of its options, then a program.
function bench.bubblewrap(options)
  local prefix = {}
  for word in BUBBLEWRAP:gmatch "%S+" do
    table.insert(prefix, word)
  end
  return command(prefix, options)
end

local function timer_arguments(commands, rounds)
  local argv = append({}, commands.under or {})
  append(argv, { support.compile "tests/bench/harness/timer.c", rounds })
  for _, each in ipairs(commands) do
    local words = process.argv_of(each)
    words[1] = assert(support.which(words[1]), words[1] .. " is not installed")
    append(argv, { each.cwd or support.tmpdir(), each.stdin_file or "/dev/null", #words })
    append(argv, words)
  end
  return argv
end

--- Runs the commands in turn for `rounds` rounds, after a tenth as many to warm up, and gives for
--- each {seconds, peak_kb}: medians. A command is a list of words, with `cwd` (by default an empty
--- directory), `stdin_file`, and `code` (by default 0), the status with which every run must end.
--- To clean up between runs, add a command that does so and ignore its time. The list may have
--- `under`: the words of a program, such as setpriv, that starts the timer and is not timed.
function bench.sample(commands, rounds)
  local warm_up = math.ceil(rounds / 10)
  local result = support.run { argv = timer_arguments(commands, warm_up + rounds), timeout = 1800 }
  assert(result.code == 0, result.stderr)
  local times, peaks = {}, {}
  for index, ns, kb, status in result.stdout:gmatch "(%d+) (%d+) (%d+) (%d+)\n" do
    index = tonumber(index)
    if tonumber(status) ~= (commands[index].code or 0) << 8 then
      local words = table.concat(process.argv_of(commands[index]), " ")
      error(("%s ended with wait status %#x\n%s"):format(words, status, result.stderr:sub(1, 500)))
    end
    times[index] = append(times[index] or {}, { ns / 1e9 })
    peaks[index] = append(peaks[index] or {}, { tonumber(kb) })
  end
  local samples = {}
  for index in ipairs(commands) do
    samples[index] = {
      seconds = bench.median { table.unpack(times[index], warm_up + 1) },
      peak_kb = bench.median(peaks[index]),
    }
  end
  return samples
end

--- As `sample`, but gives only the seconds, one value for each command.
function bench.time(commands, rounds)
  local seconds = {}
  for index, sample in ipairs(bench.sample(commands, rounds)) do
    seconds[index] = sample.seconds
  end
  return table.unpack(seconds)
end

--- Calls the functions in turn for `rounds` rounds, after one to warm up, and gives the median of
--- what each returned.
function bench.interleave(functions, rounds)
  local values = {}
  for round = 0, rounds do
    for index, measure in ipairs(functions) do
      local value = measure()
      values[index] = round == 0 and {} or append(values[index], { value })
    end
  end
  for index, list in ipairs(values) do
    values[index] = bench.median(list)
  end
  return table.unpack(values)
end

--- The mean seconds for one of `count` calls of `body`.
function bench.per_call(count, body)
  local started = task.now()
  for _ = 1, count do
    body()
  end
  return (task.now() - started) / count
end

local large_tree

--- 20,000 different files of 10,000 bytes in 200 directories, made once in a run. Do not change it.
function bench.large_tree()
  if not large_tree then
    large_tree = files.scratch() .. "/large"
    for number = 0, 19999 do
      local path = ("%s/%03d/%02d.dat"):format(large_tree, number // 100, number % 100)
      support.write(path, ("%09d\n"):format(number):rep(1000))
    end
    -- Write-back would otherwise compete with the first measurement.
    support.output { "sync", "--file-system", large_tree, timeout = 300 }
  end
  return large_tree
end

return bench

-- Starts programs for specs, without the spawn that is under test.

local frames = require "support.frames"
local lfs = require "lfs"
local runtime = require "cordon.core.runtime"
local system = require "support.system"
local task = require "cordon.task"
local waiting = require "support.waiting"

local process = {}

--- The pids of the children that were started here and are still to be reaped.
process.unreaped = {}

local SIGNALS = { HUP = 1, INT = 2, QUIT = 3, KILL = 9, USR1 = 10, USR2 = 12, PIPE = 13 }
SIGNALS.TERM, SIGNALS.CONT, SIGNALS.STOP, SIGNALS.TSTP, SIGNALS.WINCH = 15, 18, 19, 20, 28

local OPTIONS = { argv = true, cwd = true, env = true, clear_env = true, stdin = true }
OPTIONS.timeout, OPTIONS.terminal, OPTIONS.keep, OPTIONS.echo = true, true, true, true

local KEEP = 128 << 20

--- Finds a program as a shell would; nil if there is none.
function process.which(name, path)
  if name:find "/" then
    return name
  end
  for directory in (path or os.getenv "PATH" or "/usr/bin:/bin"):gmatch "[^:]+" do
    local found = lfs.attributes(directory .. "/" .. name)
    if found and found.mode == "file" and found.permissions:find "x" then
      return directory .. "/" .. name
    end
  end
end

--- Sends a signal, given as a number or a name such as "TERM". Gives whether anything got it.
function process.kill(pid, signal)
  local number = SIGNALS[signal or "TERM"] or signal
  local sent = system.kill(pid, number) == true
  process.has_killed = process.has_killed or (sent and number == SIGNALS.KILL)
  return sent
end

--- The words of a command: those in `argv`, or else the list part of the options.
function process.argv_of(options)
  local argv = {}
  for index, word in ipairs(options.argv or options) do
    argv[index] = tostring(word)
  end
  return argv
end

local function environment_of(options)
  local values = options.clear_env and {} or runtime.environment()
  for name, value in pairs(options.env or {}) do
    values[name] = value or nil
  end
  local list = {}
  for name, value in pairs(values) do
    table.insert(list, name .. "=" .. value)
  end
  return list, values.PATH
end

local Process = {}
Process.__index = Process

local function close_end(self, name)
  if self.fds[name] then
    system.close(self.fds[name])
    self.fds[name] = nil
  end
end

local function drain(self, name)
  local bytes = self.fds[name] and system.read(self.fds[name])
  if not bytes then
    close_end(self, name)
  elseif bytes ~= "" then
    if self.sizes[name] < self.keep then
      table.insert(self.chunks[name], bytes:sub(1, self.keep - self.sizes[name]))
    end
    self.sizes[name] = self.sizes[name] + #bytes
    if self.echo then
      io[name]:write(bytes):flush()
    end
    return true
  end
end

local function feed(self)
  if self.fds.stdin and self.sent < #self.input then
    local count = system.write(self.fds.stdin, self.input, self.sent)
    self.sent = count and self.sent + count or #self.input
    return count ~= 0
  elseif self.input_ended and not self.terminal then
    close_end(self, "stdin")
  end
end

local function exchange(self)
  local fed, out, err = feed(self), drain(self, "stdout"), drain(self, "stderr")
  return fed or out or err
end

-- Ends at the exit and not at the end of the pipes, which a descendant may hold for ever.
local function pump(self)
  local status
  repeat
    status = system.reap(self.pid)
    assert(status ~= nil, "something else has reaped a child of the spec")
    if exchange(self) then
      self.active_at = task.now()
      task.yield()
    elseif not status then
      waiting.pause(self.active_at)
    end
  until status
  self.reaped, process.unreaped[self.pid] = true, nil
  for _ = 1, 64 do
    if not exchange(self) then
      break
    end
  end
  self.group_empty = not process.kill(-self.pid, 0)
  self.status = status
end

local function output(self, name)
  -- Joining one chunk would copy it, once for each line that is read.
  if #self.chunks[name] ~= 1 then
    self.chunks[name] = { table.concat(self.chunks[name]) }
  end
  return self.chunks[name][1]
end

--- What it has written so far.
function Process:stdout()
  return output(self, "stdout")
end

function Process:stderr()
  return output(self, "stderr")
end

function Process:running()
  return not self.reaped
end

function Process:signal(signal)
  return not self.reaped and process.kill(self.pid, signal)
end

function Process:write(text)
  self.input, self.sent = self.input:sub(self.sent + 1) .. text, 0
  self.active_at = task.now()
  feed(self)
end

function Process:close_stdin()
  self.input_ended = true
end

--- Stops reading, as `head` does.
function Process:close_stdout()
  close_end(self, "stdout")
end

function Process:resize(rows, columns)
  assert(system.resize(self.fds.stdout, rows, columns))
end

local function describe(self, what)
  local text = "%s %s\nstdout: %s\nstderr: %s"
  return text:format(self.name, what, self:stdout():sub(-4000), self:stderr():sub(-4000))
end

--- Waits until stdout or stderr matches, and gives the first capture.
function Process:expect(pattern, seconds)
  local function match()
    return self:stdout():match(pattern) or self:stderr():match(pattern)
  end
  waiting.poll(function()
    return self.status or match()
  end, seconds)
  return match() or error(describe(self, ("did not write %q"):format(pattern)), 2)
end

--- The next line of stdout without its end; nil once the process has ended and none is left.
function Process:read_line(seconds)
  local function match()
    return self:stdout():match("^([^\n]*)\n", self.line_at)
  end
  local ready = waiting.poll(function()
    return self.status or match()
  end, seconds)
  local line = match()
  if not ready then
    error(describe(self, "wrote no line"), 2)
  end
  self.line_at = self.line_at + (line and #line + 1 or 0)
  return line
end

--- Gives {code or signal, stdout, stderr, stdout_bytes, stderr_bytes, cpu_ms}, or ends the
--- process and raises when it takes too long.
function Process:wait(seconds)
  seconds = seconds or self.timeout
  task.deadline(seconds, self.pump.wait, self.pump)
  local result = self.status
  if not result then
    self:close()
    error(describe(self, ("did not end within %g s"):format(seconds)), 2)
  end
  result.stdout, result.stdout_bytes = self:stdout(), self.sizes.stdout
  result.stderr, result.stderr_bytes = self:stderr(), self.sizes.stderr
  for name in pairs(self.fds) do
    close_end(self, name)
  end
  return self.inspect and self.inspect(result) or result
end

--- Kills the process and its group.
function Process:close()
  if not self.group_empty then
    process.kill(-self.pid, "KILL")
    self.group_empty = true
  end
  task.shield(function()
    self.pump:wait()
    waiting.poll(function()
      self.reaped = self.reaped or system.reap(self.pid) ~= false
      return self.reaped
    end)
    process.unreaped[self.pid] = nil
  end)
  for name in pairs(self.fds) do
    close_end(self, name)
  end
end
Process.__close = Process.close

local function connect(options)
  local ours, theirs = {}, {}
  if options.terminal then
    ours.stdout, theirs.stdin = assert(system.terminal())
    theirs.stdout, theirs.stderr = theirs.stdin, theirs.stdin
    ours.stdin = assert(system.dup(ours.stdout))
    assert(system.resize(ours.stdout, 24, 80))
  else
    for _, name in ipairs { "stdin", "stdout", "stderr" } do
      ours[name], theirs[name] = assert(system.pipe(name == "stdin"))
    end
  end
  return ours, theirs
end

local function close_all(fds)
  local closed = {}
  for _, fd in pairs(fds) do
    closed[fd] = closed[fd] or system.close(fd)
  end
end

--- Starts a program that ends, at the latest, with the innermost frame.
function process.start(options)
  for key in pairs(options) do
    assert(OPTIONS[key] or math.type(key), "unknown option " .. tostring(key))
  end
  local argv, env, path = process.argv_of(options), environment_of(options)
  local program = process.which(argv[1], path) or process.which(argv[1])
  assert(program, argv[1] .. " is not installed")
  local ours, theirs = connect(options)
  local pid, problem =
    system.spawn(program, argv, env, options.cwd, theirs.stdin, theirs.stdout, theirs.stderr)
  close_all(theirs)
  if not pid then
    close_all(ours)
    error(("cannot start %s (in %s)"):format(problem, options.cwd or "."), 2)
  end
  local self = setmetatable({
    pid = pid,
    name = table.concat(argv, " "):sub(1, 400),
    fds = ours,
    input = options.stdin or "",
    input_ended = options.stdin ~= nil,
    sent = 0,
    line_at = 1,
    chunks = { stdout = {}, stderr = {} },
    sizes = { stdout = 0, stderr = 0 },
    keep = options.keep or KEEP,
    echo = options.echo,
    terminal = options.terminal,
    timeout = options.timeout or waiting.PATIENCE,
    active_at = task.now(),
  }, Process)
  process.unreaped[pid] = true
  self.pump = task.start(pump, self)
  frames.defer(function()
    self:close()
  end)
  return self
end

--- Runs a program to its end.
function process.run(options)
  local child = process.start(options)
  child:close_stdin()
  return child:wait()
end

--- Runs a program that must succeed, and gives its stdout.
function process.output(options)
  local child = process.start(options)
  child:close_stdin()
  local result = child:wait()
  if result.code ~= 0 then
    error(describe(child, "failed with " .. (result.code or "signal " .. result.signal)), 2)
  end
  return result.stdout
end

return process

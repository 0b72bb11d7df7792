-- cordon mod run: stands in for a game, for the authors of mods.

local cordon = require "cordon"
local json = cordon.json

local MOST_KEPT = 10000

local function keep(list, item, line)
  list[#list + 1] = #list < MOST_KEPT and item or nil
  cordon.report.notice(line)
end

local function split(entry, flag)
  local name, text = entry:match "^([^=]*)=?(.*)$"
  local value, problem = json.decode(text, { lenient = true, name = flag .. " " .. name })
  assert(text == "" or not problem, problem)
  return { name = name, data = value }
end

local function line_of(report)
  local place = (report.file or report.mod) .. (report.line and ":" .. report.line or "")
  if report.kind == "log" then
    return report.mod .. ": " .. report.message
  elseif report.message then
    return ("%s: %s (%s: %s)"):format(place, report.message, report.kind, report.code)
  end
  local denied = report.denied and table.concat(report.denied, ", ") or ""
  local how = report.confined and ", confined" or ""
  return ("%s %s%s%s"):format(
    report.kind,
    place,
    how,
    denied ~= "" and "; not granted: " .. denied or ""
  )
end

local function options_of(input, result, reloaded)
  local answers, paths = {}, {}
  for _, entry in ipairs(input.answer) do
    local answer = split(entry, "--answer")
    answers[answer.name] = answer.data
  end
  for _, entry in ipairs(input.path) do
    local name, directory = entry:match "^([%w_.-]+)=(.+)$"
    paths[name or #paths + 1] = directory or entry
  end
  local function note(list, verb, mod, name, data)
    local line = ("%s %s %s %s"):format(
      mod,
      verb,
      name,
      json.encode({ data }, { bytes = "base64" })
    )
    keep(list, { mod = mod, name = name, data = data }, data == nil and line:sub(1, -4) or line)
  end
  local function stand_in(_, name)
    return function(data, mod)
      note(result.calls, "calls", mod, name, data)
      return answers[name]
    end
  end
  local recipes = { "run", "hash", table.unpack(input.recipe) }
  return {
    directory = input.dir,
    grants = { ["*"] = { recipes = recipes, programs = true, functions = true, paths = paths } },
    functions = setmetatable({}, { __index = stand_in }),
    trusted_keys = input.key,
    trust = input.trust,
    memory = input.memory,
    runaway = input.runaway,
    watch = input.watch,
    state = input.state,
    on_event = function(mod, name, data)
      note(result.events, "emits", mod, name, data)
    end,
    on_report = function(report)
      keep(result.reports, report, line_of(report))
      if report.kind == "loaded" or report.kind == "reloaded" then
        reloaded()
      end
    end,
  }
end

local function run(input)
  local result = { events = json.array(), calls = json.array(), reports = json.array() }
  local events, changed = {}, cordon.task.event()
  for index, entry in ipairs(input.event) do
    events[index] = split(entry, "--event")
  end
  local set <close> = assert(cordon.mods.open(options_of(input, result, function()
    changed:set()
  end)))
  cordon.task.deadline(input["for"], function()
    repeat
      changed = cordon.task.event()
      for _, event in ipairs(events) do
        set:emit(event.name, event.data)
      end
      if input.watch then
        changed:wait()
      end
    until not input.watch
    set:wait()
  end)
  result.mods = set:stats()
  if not result.mods[1] then
    return nil,
      cordon.errors.new("not_found", "there is no mod.json in or just under " .. input.dir)
  end
  return result
end

return cordon.recipe {
  summary = "Run mods without a game",
  description = "Loads DIR, which is a mod or a directory of mods, sends the events and ends when "
    .. "no mod has anything left to do. Exits 1 if a mod failed or was stopped.",
  trusts_caller = "its caller chooses the code and the trust that it gets",
  examples = {
    'cordon mod run mods/thumbnails --path assets=art:rw --event \'saved={"path":"a.png"}\'',
    "cordon mod run mods --watch --event start",
  },
  input = {
    { "dir", type = "path", positional = true, required = true, help = "a mod, or several" },
    { "event", repeated = true, placeholder = "NAME[=JSON]", help = "send this event" },
    { "path", repeated = true, placeholder = "[NAME=]DIR[:rw]", help = "grant this directory" },
    { "recipe", repeated = true, placeholder = "NAME", help = "grant this, beside run and hash" },
    { "answer", repeated = true, placeholder = "NAME=JSON", help = "what a host function gives" },
    { "watch", type = "boolean", help = "reload on a change, and send the events again" },
    { "for", type = "duration", help = "end after this long" },
    { "key", type = "path", repeated = true, help = "trust this public key" },
    {
      "trust",
      choices = { "signed", "all", "none" },
      default = "signed",
      help = "which mods run in process",
    },
    { "memory", type = "size", default = "64M", help = "for each mod" },
    { "runaway", type = "duration", default = "2s", help = "the most CPU time without waiting" },
    { "state", type = "path", placeholder = "DIR", help = "keep what mods save here" },
  },
  run = run,

  exit = function(result)
    for _, mod in ipairs(result.mods) do
      if mod.error then
        return 1
      end
    end
    return 0
  end,

  show = function(result, out)
    local rows = {}
    for index, mod in ipairs(result.mods) do
      local status = mod.error and out:bad(mod.status) or out:good(mod.status)
      local memory = cordon.units.format_size(mod.peak_memory)
      rows[index] = { mod.name, mod.version or "", status, ("%.1f ms"):format(mod.cpu_ms), memory }
    end
    out:table(rows, { header = { "mod", "version", "status", "cpu", "memory" }, align = "lllrr" })
  end,
}

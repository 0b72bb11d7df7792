-- A mod's matcher against Lua's own: a subject and a pattern, parted by a line end.

local kit = ...
local fs = require "cordon.fs"
local mods = require "cordon.mods"
local task = require "cordon.task"

-- Runs on both sides, and gives one text for each function.
local PROBE = [[
local function probe(subject, pattern)
  local function show(ok, ...)
    return ok and table.concat({ select("#", ...), ... }, "|") or "error"
  end
  local function third()
    local next_match = subject:gmatch(pattern)
    local _, _ = next_match(), next_match()
    return next_match()
  end
  -- Lua overlooks an unfinished capture that no replacement uses, so one pass takes them all.
  local function replace()
    subject:gsub(pattern, function() end)
    return subject:gsub(pattern, "<%0%1>")
  end
  return {
    show(pcall(string.find, subject, pattern)),
    show(pcall(string.match, subject, pattern, -3)),
    show(pcall(replace)),
    show(pcall(third)),
  }
end
]]
local MAIN = 'mod.on("try", function(given) mod.emit("tried", probe(given[1], given[2])) end)'
local probe = assert(load(PROBE .. "return probe"))()

local answer

local function open(directory)
  assert(fs.mkdir(directory .. "/mods/probe", { parents = true }))
  kit.write(directory .. "/mods/probe/mod.json", '{"name":"probe","version":"1.0.0"}')
  kit.write(directory .. "/mods/probe/main.lua", PROBE .. MAIN)
  return assert(mods.open {
    directory = directory .. "/mods",
    trust = "all",
    on_event = function(_, _, data)
      answer:set(data)
    end,
  })
end

local function try(bytes, _, set)
  local subject, pattern = kit.split(bytes, "\n")
  -- Lua's matcher takes exponential time, so it is given only what it can finish.
  if #subject > 16 or #pattern > 40 or select(2, pattern:gsub("[*+?-]", "")) > 5 then
    return false
  end
  answer = task.event()
  set:emit("try", { subject, pattern })
  local expected = probe(subject, pattern)
  kit.same(expected, answer:wait(), "the matches")
  return expected[1] ~= "error" and expected[1] ~= "1"
end

return {
  open = open,
  try = try,
  seeds = {
    "key = (a(b)) 12\n^(%a+)%s*=%s-(%b())().?",
    "THE (quick) fox\n%f[%w]([^%s%]a-c]+)%1?$",
    "abab\n(a.)%1",
    "a\n[a",
  },
}

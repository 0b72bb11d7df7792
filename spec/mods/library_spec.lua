-- A mod's own string, table and coroutine functions must give what Lua's do.

local mods = require "support.mods"

-- Runs the same code here and in a mod.
local function compare(code)
  local expected = assert(load(code))()
  local got = mods.evaluate(code, { runaway = 60, budget = 1 })
  assert.equal(#expected, #got)
  for index = 1, #expected do
    assert.equal(expected[index], got[index])
  end
  return expected
end

local SHOW = [[
local function show(ok, ...)
  local parts = { ok and "ok" or "error" }
  for i = 1, ok and select("#", ...) or 0 do parts[i + 1] = tostring((select(i, ...))) end
  return table.concat(parts, "|")
end
local seed = 7
local function random(n)
  seed = (seed * 1103515245 + 12345) % (1 << 31)
  return (seed >> 8) % n + 1
end
local function pick(list) return list[random(#list)] end
local lines = {}
]]

describe("a mod's library", function()
  it("matches patterns as Lua does", function()
    local lines = compare(SHOW .. [=[
      local parts = { "a", "b", "a", ".", "%a", "%d", "%S", "%z", "[ab]", "[^a]", "[a-c1]", "[]]",
        "[%d-]", "[a-]", "[^]]", "*", "+", "-", "?", "*", "(", ")", "(a*)", "(.-)", "()", "%1",
        "%2", "%0", "%b()", "%baa", "%f[%w]", "%f[^a]", "%f", "%b", "^", "$", "%", "[", "%(", "%.",
        "\0", " ", "\xe9" }
      local bytes = { "a", "a", "b", "c", "1", " ", "(", ")", "]", "-", "^", "$", "\0", "\xe9" }
      local withs = { "x", "%0%0", "<%1>", "%2", "%%", "%", "%y", 5, { a = "A", b = false, c = {} },
        function(a, b) return b or a == "a" and "F" or nil end }
      local function text(from, most)
        local s = "" for _ = 2, random(most) do s = s .. pick(from) end return s
      end
      local function all(s, p, at)
        local found = ""
        for a, b in s:gmatch(p, at) do found = found .. a .. "," .. tostring(b) .. ";" end
        return found
      end
      for index = 1, 12000 do
        local s, p, at = text(bytes, 10), text(parts, 6), random(3) == 1 and random(25) - 12 or nil
        -- Lua's gsub lets an unfinished capture pass when the replacement does not use it.
        local gsub = pcall(all, s, p) and pcall(string.match, s, p) and string.gsub or error
        lines[index] = table.concat({ ("%q %q %s"):format(s, p, at),
          show(pcall(string.find, s, p, at)), show(pcall(string.find, s, p, at, true)),
          show(pcall(string.match, s, p, at)), show(pcall(all, s, p, at)),
          show(pcall(gsub, s, p, pick(withs), random(3) == 1 and random(4) - 2 or nil)) }, " / ")
      end
      local long = ("ab "):rep(3000)
      lines[#lines + 1] = long:gsub("%a+", string.upper) .. #long:match "^(.*)b" .. long:find("b $")
      return lines]=])
    local found = 0
    for _, line in ipairs(lines) do
      found = found + (line:find "^[^/]*/ ok|%d" and 1 or 0)
    end
    assert.is_true(found > 2000)
  end)

  it("changes tables and repeats strings as Lua does", function()
    compare(SHOW .. [[
      local function near() return random(9) - 3 end
      local actions = {
        function(t) return table.insert(t, near(), 9) end,
        function(t) return table.insert(t, 9) end,
        function(t) return table.insert(t) end,
        function(t) return table.remove(t, near()) end,
        function(t) return table.remove(t) end,
        function(t) return table.move(t, near(), near(), near()) == t end,
        function(t) return table.move({ 7, 8, 9 }, near(), near(), near(), t) == t end,
        function(t) return table.move(t, 1, math.maxinteger, 2) end,
        function(t) return table.concat(t, ",", near(), near()) end,
        function(t) return table.sort(t) end,
        function(t) return table.sort(t, function(a, b) return a > b end) end,
        function() return string.rep(pick { "", "a", "abc" }, near(), pick { "", "-" }) end,
      }
      for index = 1, 4000 do
        local t = {}
        for i = 2, random(7) do t[i - 1] = random(5) end
        local line = show(pcall(pick(actions), t))
        for i = -3, 14 do line = line .. " " .. tostring(t[i]) end
        lines[index] = line
      end
      local many = {}
      for i = 1, 5000 do many[i] = random(1000) end
      table.sort(many)
      for _, last in ipairs { 1023, 1024, 1025, 2048, 5000 } do
        lines[#lines + 1] = table.concat(many, ",", 1, last)
      end
      return lines]])
  end)

  it("runs coroutines as Lua does", function()
    compare(SHOW .. [[
      local function note(...) lines[#lines + 1] = show(true, ...) end
      local thread
      thread = coroutine.create(function(...)
        local _ <close> = setmetatable({}, { __close = function() note "closed" end })
        note(coroutine.status(thread), (coroutine.resume(thread)), ...)
        note(coroutine.wrap(function() return coroutine.status(thread) end)())
        note(coroutine.yield(1, nil, 3))
        coroutine.yield()
      end)
      note(coroutine.status(thread), coroutine.resume(thread, "a", nil))
      note(coroutine.resume(thread, "b"))
      note(coroutine.close(thread), coroutine.status(thread), coroutine.resume(thread))
      local failing = coroutine.create(error)
      note(coroutine.resume(failing, 5))
      note(coroutine.status(failing), coroutine.close(failing))
      note(pcall(coroutine.wrap(function()
        local _ <close> = setmetatable({}, { __close = function() note "closed" end })
        error(6)
      end)))
      return lines]])
  end)
end)

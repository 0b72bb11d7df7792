-- Reads a JUnit XML report. The text is a stranger's: reading takes linear time, and takes no DTD.

local task = require "cordon.task"

local ENTITIES = { lt = "<", gt = ">", amp = "&", quot = '"', apos = "'" }
local PASSED_OVER = { { "<!--", "-->" }, { "<![CDATA[", "]]>" }, { "<?", "?>" } }
local OUTCOMES = { failure = "failed", error = "failed", skipped = "skipped" }
-- Some runners, such as GoogleTest and CTest, say so in an attribute.
local MARKS = { fail = "failed", failed = "failed", failure = "failed", error = "failed" }
for word in ("notrun disabled skip skipped suppressed untested pending"):gmatch "%l+" do
  MARKS[word] = "skipped"
end
local WANTED = { name = true, classname = true, status = true, result = true }
-- Other checks share the loop, so no one tag may take long.
local MOST_DEPTH, MOST_ATTRIBUTES, LONGEST_VALUE = 256, 256, 16 << 10
local MOST_TESTS, BYTES_PER_TURN = 200000, 32 << 10

local function character(name)
  local hex = name:match "^#x(%x+)$"
  local code = #name < 10 and (hex and tonumber(hex, 16) or tonumber(name:match "^#(%d+)$" or ""))
  return code and code <= 0x10ffff and utf8.char(code) or ENTITIES[name]
end

-- XML reads a line end or a tab in a value as a space, unless a reference gives it.
local function decode(value)
  if value:find "[\t\r\n]" then
    value = value:gsub("\r\n", " "):gsub("[\t\r\n]", " ")
  end
  return (value:gsub("&(#?%w+);", character))
end

-- Gives the attributes, whether the tag closes itself, and the position after it.
local function read_attributes(text, at)
  local attributes = {}
  for _ = 0, MOST_ATTRIBUTES do
    at = text:find("%S", at) or #text + 1
    local slash, after = text:match("^(/?)>()", at)
    if slash then
      return attributes, slash == "/", after
    end
    local name, name_end = text:match("^([^%s=<>/]+)()", at)
    local quote, from = text:match("^%s*=%s*([\"'])()", name_end or at)
    local to = name and quote and text:find(quote, from, true)
    if not to then
      return nil
    end
    attributes[name] = WANTED[name]
      and decode(text:sub(from, math.min(to, from + LONGEST_VALUE) - 1))
    at = to + 1
  end
end

local function add_test(state, attributes, status)
  local title, class = attributes.name or "", attributes.classname or ""
  local name = class ~= "" and class .. "::" .. title or title
  state.tests[#state.tests + 1] = { name = name, title = title, status = status }
  return state.tests[#state.tests]
end

local function open(state, name, attributes)
  local parent = state.open[#state.open]
  local element = { name = name, attributes = attributes, test = parent and parent.test }
  if not parent and name ~= "testsuite" and name ~= "testsuites" then
    return "it does not start with <testsuite> or <testsuites>"
  elseif #state.open == MOST_DEPTH then
    return "it is nested too deeply"
  elseif name == "testcase" then
    local mark = MARKS[(attributes.status or ""):lower()]
      or MARKS[(attributes.result or ""):lower()]
    element.test = add_test(state, attributes, mark or "passed")
  elseif OUTCOMES[name] and element.test then
    element.test.status = element.test.status == "failed" and "failed" or OUTCOMES[name]
  elseif OUTCOMES[name] == "failed" then
    add_test(state, { name = (parent.attributes.name or parent.name):sub(1, 256) }, "failed")
  end
  state.open[#state.open + 1], state.started = element, true
end

-- Gives the position after the markup at `at`, or nil and what is wrong.
local function read_markup(state, text, at)
  for _, pair in ipairs(PASSED_OVER) do
    if text:sub(at, at + #pair[1] - 1) == pair[1] then
      local _, last = text:find(pair[2], at + #pair[1], true)
      return last and last + 1, "it is cut short"
    end
  end
  local slash, name, from = text:match("^<(/?)([%a_:\128-\255][%w_:.\128-\255-]*)()", at)
  local attributes, is_empty, after = read_attributes(text, from or at)
  if text:find("^<!DOCTYPE", at) then
    return nil, "it has a DOCTYPE"
  elseif not (name and attributes) then
    return nil, ("the tag at byte %d is malformed"):format(at)
  end
  local problem = slash == "" and open(state, name, attributes) or nil
  if
    not problem
    and (is_empty or slash == "/")
    and (table.remove(state.open) or {}).name ~= name
  then
    problem = ("the tag at byte %d closes nothing"):format(at)
  end
  return not problem and after or nil, problem
end

---@param text string
---@return { name: string, title: string, status: string }[]?, string?
local function parse(text)
  local state, rested, at = { tests = {}, open = {} }, 0, text:find("<", 1, true)
  while at do
    local after, problem = read_markup(state, text, at)
    if not after then
      return nil, problem
    elseif #state.tests > MOST_TESTS then
      return nil, "it has over 200,000 tests"
    end
    at = text:find("<", after, true)
    if after - rested > BYTES_PER_TURN then
      rested = after
      task.yield()
    end
  end
  if state.open[1] or not state.started then
    return nil, state.started and "it is cut short" or "it is not XML"
  end
  return state.tests
end

return { extension = "xml", parse = parse }

local json = require "cordon.json"
local random = require "support.random_json"
local schema = require "cordon.schema"
local support = require "support"

local function samples()
  local source, values = random.new(2), {}
  for i = 1, 20000 do
    values[i] = i <= 2000 and source:value(3) or source:float()
  end
  for power = -1074, 1023 do
    values[#values + 1] = 2.0 ^ power
  end
  return values
end

--- Gives a peer one value a line, and returns its lines.
local function ask(argv, values)
  local lines, answers = {}, {}
  for i, value in ipairs(values) do
    lines[i] = json.encode(value) .. "\n"
  end
  support.need(argv[1])
  argv.stdin, argv.keep = table.concat(lines), 32 << 20
  for line in support.output(argv):gmatch "[^\n]+" do
    answers[#answers + 1] = line
  end
  assert.equal(#values, #answers)
  return answers
end

local function node(body)
  local program = [[for (const line of require("fs").readFileSync(0, "utf8").split("\n"))
    if (line) console.log((%s)(JSON.parse(line)))]]
  return { "node", "-e", program:format(body) }
end

local function python(arguments)
  local program = "import json, sys\nfor line in sys.stdin: print(json.dumps(json.loads(line), %s))"
  return { "python3", "-X", "utf8", "-c", program:format(arguments) }
end

local PEERS = {
  python = python "sort_keys=True, separators=(',', ':'), ensure_ascii=False",
  javascript = node [[value => JSON.stringify(value, (_, v) => v?.constructor !== Object ? v
    : Object.fromEntries(Object.keys(v).sort().map(key => [key, v[key] ])))]],
  rfc8785 = node [[function write(v) {
    return Array.isArray(v) ? `[${v.map(write)}]`
      : v === null || typeof v != "object" ? JSON.stringify(v)
      : `{${Object.keys(v).sort().map(key => write(key) + ":" + write(v[key]))}}` }]],
}

describe("JSON beside python3 and node", function()
  local values = samples()

  for form, peer in pairs(PEERS) do
    it("has the same bytes in the " .. form .. " form", function()
      for i, line in ipairs(ask(peer, values)) do
        assert.equal(line, json.canonical(values[i], form))
      end
    end)
  end

  it("reads Python's ASCII escapes", function()
    for i, line in ipairs(ask(python "ensure_ascii=True", values)) do
      assert(json.equal(values[i], (json.decode(line))), line)
    end
  end)

  it("matches random patterns as node does", function()
    local source, cases = random.new(3), {}
    local function pick(words)
      return words[source:below(#words) + 1]
    end
    local function pattern(depth)
      local text = pick { "", "", "", "^", "\\b", "$" }
      for _ = 0, source:below(3) do
        local opener = depth > 0
          and pick { false, false, false, "(", "(?:", "(?=", "(?!", "(?<=", "(?<!" }
        local atom = opener and opener .. pattern(depth - 1) .. ")"
          or pick { "a", ".", "\\d", "\\W", "\\s", "[a-c1]", "[^a\\d]", "é", "\\u{e9}", "[-a]" }
        local repeatable = not opener or not opener:find "[=!]"
        local count = pick { "", "", "*", "+?", "?", "{2}", "{1,2}", "{1,}" }
        text = text .. atom .. (repeatable and count or "")
      end
      return text .. pick { "", "", "$", "|b" }
    end
    for i = 1, 5000 do
      local text = ""
      for _ = 1, source:below(7) do
        text = text .. pick { "a", "a", "b", "1", " ", "é", "\n", "-" }
      end
      cases[i] = { pattern(2), text }
    end
    for i, line in ipairs(ask(node "([p, s]) => String(new RegExp(p, 'u').test(s))", cases)) do
      local _, err = schema.validate({ pattern = cases[i][1] }, cases[i][2])
      assert.equal(line == "false" and "invalid" or nil, err and err.code, json.encode(cases[i]))
    end
  end)
end)

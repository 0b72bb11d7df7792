local cordon = require "cordon"
local json, schema = cordon.json, cordon.schema

local function check(rules, value)
  local ok, err = schema.validate(json.decode(rules), (json.decode(value)))
  return ok and "valid" or err.code, err
end

-- A schema, a value that it takes, and one that it refuses.
local CASES = [==[
{"type":["integer","null"]}  1.0  1.5
{"type":"string","nullable":true}  null  1
{"type":"array"}  []  {}
{"enum":[1,{"a":[]}]}  {"a":[]}  {"a":{}}
{"const":1}  1.0  true
{"minimum":1,"exclusiveMaximum":1e999}  1  10e998
{"maximum":1,"exclusiveMaximum":true}  0  1
{"maximum":9007199254740992}  9007199254740992  9007199254740993
{"multipleOf":0.1}  0.3  0.35
{"minLength":1,"maxLength":1}  "😀"  "ab"
{"pattern":"^(?!\\.)(?!.*\\.\\.)[\\w-.]+@\\p{L}{2,}$"}  "a.b@cd"  "a..b@cd"
{"minItems":1,"uniqueItems":true}  [1,"1"]  [1,1.0]
{"prefixItems":[{"type":"string"}],"items":false}  ["a"]  ["a",1]
{"items":[true],"additionalItems":{"type":"null"}}  [1,null]  [1,1]
{"contains":{"const":1},"maxContains":1}  [1,2]  [1,1]
{"required":["a"],"maxProperties":1}  {"a":false}  {}
{"patternProperties":{"^x":true},"additionalProperties":false}  {"x1":1}  {"y":1}
{"propertyNames":{"maxLength":1}}  {"a":1}  {"ab":1}
{"dependentRequired":{"a":["b"]}}  {"b":1}  {"a":1}
{"dependencies":{"a":{"minProperties":2}}}  {"a":1,"b":1}  {"a":1}
{"oneOf":[{"minimum":1},{"maximum":2}]}  3  1
{"not":{"type":"null"}}  1  null
{"if":{"minimum":0},"then":{"const":1},"else":{"const":-1}}  -1  2
{"allOf":[{"properties":{"a":true}}],"unevaluatedProperties":false}  {"a":1}  {"b":1}
{"anyOf":[{"prefixItems":[true]}],"unevaluatedItems":false}  [1]  [1,2]
{"type":"array","items":{"$ref":"#"}}  [[[]]]  [[1]]
{"$ref":"#/$defs/a~1b%25","$defs":{"a/b%":{"const":1}}}  1  2
{"$ref":"x#y","$defs":{"a":{"$id":"x","$anchor":"y","const":1}}}  1  2
{"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/a","const":2,"a":{"const":1}}  1  2
]==]

describe("cordon.schema", function()
  for rules, good, bad in CASES:gmatch "(%S+)  (%S+)  (%S+)" do
    it("applies " .. rules, function()
      assert.same({ "valid", "invalid" }, { check(rules, good), (check(rules, bad)) })
    end)
  end

  it("names the value and what was expected", function()
    local rules = [[{"properties": {"pets": {"items": {"anyOf": [
      {"type": "object", "properties": {"kind": {"const": "cat"}}},
      {"type": "object", "properties": {"kind": {"const": "dog"}}, "required": ["kind", "age"]}
    ]}}}}]]
    local _, err = check(rules, '{"pets":[{"kind":"cow","age":1}]}')
    assert.equal('pets[0].kind: expected "cat" or "dog", got "cow"', err.message)
    assert.same({ "pets", 1, "kind" }, err.path)
    _, err = check(rules, '{"pets":[{"kind":"dog"}]}')
    assert.same({ "pets[0].age is required", "required" }, { err.message, err.keyword })
    _, err = check('{"additionalProperties":false}', '{"\\u001b\\u009b":1}')
    assert.equal('["\\u001b\\u009b"] is not allowed', err.message)
  end)

  it("reports what it cannot check, under any negation", function()
    for rules in
      ([[
      {"pattern":"(a)\\1"} {"pattern":"("} {"pattern":"\\p{L}"} {"pattern":"((a{999}){999}){999}"}
      {"$ref":"https://example.com/s"} {"$ref":"#/none"} {"$dynamicRef":"#a"} {"minLength":"1"}
      {"type":"text"} {"allOf":[1]}
    ]]):gmatch "%S+"
    do
      for outer in ('%s {"not":%s} {"oneOf":[true,%s]} {"if":%s,"then":false}'):gmatch "%S+" do
        assert.equal("unchecked", (check(outer:format(rules), '"é"')), rules)
      end
      assert.equal("valid", (check(('{"anyOf":[%s,true]}'):format(rules), '"é"')))
      assert.equal("invalid", (check(('{"allOf":[%s,false]}'):format(rules), '"é"')))
    end
  end)

  it("prefers the $id of a schema to one that lies under an unknown keyword", function()
    local rules = '{"$ref":"it","$defs":{"real":{"$id":"it","type":"string"}},%s}'
    for _, name in ipairs { "a", "b", "c", "d", "e", "f", "g", "h" } do
      local text = rules:format(('"%s":{"not":{"$id":"it","type":"null"}}'):format(name))
      assert.same({ "valid", "invalid" }, { check(text, '""'), (check(text, "null")) })
    end
    assert.equal("invalid", (check('{"$ref":"it","parts":[{"$id":"it","type":"null"}]}', "1")))
  end)

  it("lets other tasks run during a long validation", function()
    for _, case in ipairs {
      { { items = { type = "integer" } }, json.decode("[" .. ("1,"):rep(30000) .. "1]") },
      { { pattern = "b$" }, ("a"):rep(30000) .. "b" },
    } do
      local other <close> = cordon.task.start(type, 1)
      assert.is_true(schema.validate(case[1], case[2]))
      assert.is_true(other:is_done())
    end
  end)

  it("bounds the work of a hostile schema", function()
    local levels = { ["24"] = true }
    for i = 1, 23 do
      local below = { ["$ref"] = "#/$defs/" .. i + 1 }
      levels[tostring(i)] = { allOf = { below, below } }
    end
    local _, err = schema.validate({ ["$ref"] = "#/$defs/1", ["$defs"] = levels }, 1)
    assert.matches("too much work", err.message)
    assert.matches("without end", select(2, check('{"$ref":"#"}', "1")).message)
    assert.equal("invalid", (check('{"pattern":"^(a+)+$"}', '"' .. ("a"):rep(28) .. '!"')))
    _, err = schema.validate({ pattern = "(?=.*b)" }, ("a"):rep(3000))
    assert.matches("too much work", err.message)
  end)

  it("types a word by its property", function()
    local rules = json.decode [[{"$defs": {"n": {"type": "integer"}}, "properties": {
      "s": {"type": ["string", "null"]}, "n": {"anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}]},
      "e": {"enum": ["1", 2]}, "b": {"type": "boolean"}, "a": {"type": "array"}}}]]
    for name, word, wanted in
      ([[
      s 12 "12"  s null "null"  n 12 12  n null null  n x "x"  e 1 "1"  e 2 2  b false false
      b 1 "1"  a [] []  other 1.0 1.0  other 007 "007"
    ]]):gmatch "(%S+) (%S+) (%S+)"
    do
      assert.equal(wanted, json.encode(schema.coerce(rules, name, word)))
    end
  end)
end)

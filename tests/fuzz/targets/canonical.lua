-- The canonical forms of JSON: each is JSON, ignores the order of keys, and is its own form.

local kit = ...
local json = require "cordon.json"

local FORMS = { "exact", "rfc8785", "python", "javascript", "rust", "go" }

local function try(bytes)
  local value = json.decode(bytes)
  if value == nil then
    return false
  end
  local ordered = json.decode(bytes, { ordered = true })
  for _, form in ipairs(FORMS) do
    local text = kit.outcome(json.canonical(value, form))
    kit.same(text, json.canonical(ordered, form), form .. " of ordered objects")
    assert(text or form ~= "exact", "the exact form refused a value")
    if text then
      local again = json.decode(text)
      assert(again ~= nil, form .. " is not JSON")
      assert(form ~= "exact" or json.equal(value, again), "the exact form changed the value")
      kit.same(text, json.canonical(again, form), form .. " of its own output")
    end
  end
  return true
end

return {
  try = try,
  seeds = {
    '{"b":1.0,"a":[1e21,1e-7,0.000001,-0.0,123456789012],"10":0,"9":"<&>\\u2028\\u007f"}',
    '{"\\ud83d\\ude00":1,"\\uffff":2,"__proto__":{}}',
    "[9007199254740993,18446744073709551616,1e400,5e-324,0.1234567890123456789012]",
  },
}

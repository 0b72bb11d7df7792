-- JSON Schema: a schema and a value, parted by a NUL. `not` turns every verdict round.

local kit = ...
local json = require "cordon.json"
local schemas = require "cordon.schema"

local function verdict(schema, value)
  local valid, problem = kit.outcome(schemas.validate(schema, value))
  return valid and "valid" or problem.code
end

local OPPOSITE = { valid = "invalid", invalid = "valid" }

local function try(bytes)
  local schema_text, word = kit.split(bytes)
  local schema, value = json.decode(schema_text), json.decode(word)
  if schema == nil then
    return false
  end
  assert(schemas.coerce(schema, "a", word) ~= nil, "a word has no value")
  if value == nil then
    return false
  end
  local plain = verdict(schema, value)
  assert(OPPOSITE[plain] or plain == "unchecked", "an unknown verdict")
  -- A reference would point elsewhere from inside another schema.
  if not schema_text:find "[$\\]" then
    assert(verdict({ ["not"] = schema }, value) ~= (OPPOSITE[plain] and plain), "not has no effect")
  end
  return plain == "valid"
end

return {
  try = try,
  seeds = {
    '{"type":"object","required":["a"],"properties":{"a":{"type":["integer","null"],"minimum":1,'
      .. '"exclusiveMaximum":9,"multipleOf":0.5}},"additionalProperties":false}\0{"a":2}',
    '{"$defs":{"n":{"$anchor":"n","items":{"$ref":"#/$defs/n"},"maxItems":2}},"$ref":"#n"}\0[[]]',
    '{"prefixItems":[{"const":1}],"contains":{"enum":[1,"a"]},"minContains":1,"uniqueItems":true,'
      .. '"unevaluatedItems":{"maxLength":2,"pattern":"^a+$"}}\0[1,"a"]',
    '{"if":{"minProperties":1},"then":{"oneOf":[{},false]},"else":{"anyOf":[true]},"allOf":[{}],'
      .. '"dependentRequired":{"a":["b"]},"dependentSchemas":{"b":{}},"propertyNames":{},'
      .. '"patternProperties":{"a":{}},"unevaluatedProperties":false}\0{"a":1,"b":2}',
  },
}

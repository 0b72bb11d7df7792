-- Changes one value of a JSON text. Changing bytes seldom turns a string into a list, and wrong
-- types are what a reader of stored or received JSON overlooks.

local json = require "cordon.json"

local VALUES = assert(json.decode [=[[
  null, true, false, 0, -1, 1.5, 9223372036854775807, 1e308, 1e400,
  "", "a", "\u0000", "..", "/", "%", "[", "é\n", [], {}, [null], [""], [[]], [{}], {"": 1}
]]=])
local NAMES = { "", "\0", "..", "%", "é\n" }

-- Gives each member of each array and object as { container, key }.
local function members(value, list)
  local kind = json.type(value)
  if kind == "array" or kind == "object" then
    for key, member in (kind == "array" and ipairs or json.pairs)(value) do
      list[#list + 1] = { value, key }
      members(member, list)
    end
  end
  return list
end

local function pick(list)
  return list[math.random(#list)]
end

local function change(text)
  local root = json.decode(text, { depth = 32 })
  local places = members(root, {})
  if not places[1] then
    return nil
  end
  local container, key = table.unpack(pick(places))
  local other, other_key = table.unpack(pick(places))
  local choice = math.random(8)
  if choice == 1 then
    container[math.type(key) and #container or key] = nil
  elseif choice == 2 then
    container[key] = json.copy(other[other_key])
  elseif choice == 3 and type(key) == type(other_key) then
    container[math.type(key) and #container + 1 or other_key] = json.copy(other[other_key])
  elseif choice == 4 and type(key) == "string" then
    local value = container[key]
    container[key] = nil
    container[pick(NAMES)] = value
  else
    container[key] = pick(VALUES)
  end
  return json.encode(root)
end

--- Gives nil unless the input is JSON, or the part of it that `seed` picks is: a line, or what a
--- NUL sets apart.
return function(bytes, seed)
  math.randomseed(seed)
  local parts = {}
  for from, after in bytes:gmatch "()[^\0\n]+()" do
    parts[#parts + 1] = { from, after }
  end
  local whole = change(bytes)
  if whole or not parts[1] then
    return whole
  end
  local from, after = table.unpack(pick(parts))
  local part = change(bytes:sub(from, after - 1))
  return part and bytes:sub(1, from - 1) .. part .. bytes:sub(after)
end

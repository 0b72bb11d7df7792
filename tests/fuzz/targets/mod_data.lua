-- The frames between a host and a mod: what is unpacked can be packed, and means the same.

local kit = ...
local guest = require "cordon.core.guest"

local function try(bytes)
  guest.unpack(bytes, 1)
  local values = table.pack(guest.unpack(string.pack("=s4", bytes), 1))
  if not values[1] then
    return false
  end
  local frame = assert(guest.pack(table.unpack(values, 2, values.n)))
  local again = table.pack(guest.unpack(frame, 1))
  kit.same(#frame + 1, again[1], "where the frame ends")
  values[1], again[1] = nil, nil
  kit.same(values, again, "the values")
  return true
end

local function seed(...)
  return assert(guest.pack(...)):sub(5)
end

return {
  try = try,
  seeds = {
    seed("event", 1, -2.5, true, false, { a = { 1, "\0" }, b = {} }),
    seed(nil, { { {} } }),
  },
}

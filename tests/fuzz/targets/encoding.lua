-- Base64, hexadecimal and the forms of Unicode, with Lua's own utf8 library as the judge.

local kit = ...
local encoding = require "cordon.internal.encoding"

local function utf16(text)
  local units = { "\255\254" }
  for _, code in utf8.codes(text) do
    local above = code - 0x10000
    units[#units + 1] = above < 0 and string.pack("<I2", code)
      or string.pack("<I2I2", 0xD800 + (above >> 10), 0xDC00 + (above & 0x3FF))
  end
  return table.concat(units)
end

local function try(bytes)
  kit.same(bytes, encoding.from_base64(encoding.base64(bytes)), "base64")
  kit.same(bytes, encoding.from_hex(encoding.hex(bytes)), "hexadecimal")
  kit.outcome(encoding.from_base64(bytes))
  local from_hex = kit.outcome(encoding.from_hex(bytes))
  assert(not from_hex or encoding.hex(from_hex) == bytes:lower(), "hexadecimal lost digits")

  local clean = encoding.scrub(bytes)
  assert(utf8.len(clean), "scrubbed text is not UTF-8")
  kit.same(utf8.len(bytes) ~= nil, clean == bytes, "whether it was valid")
  kit.same("a" .. clean, encoding.to_utf8(utf16("a" .. clean)), "through UTF-16")

  local text = kit.outcome(encoding.to_utf8(bytes))
  assert(not text or encoding.detect(bytes) == "UTF-8" or utf8.len(text), "not converted to UTF-8")
  return text ~= nil
end

return {
  try = try,
  seeds = {
    "é😀\237\160\128\192\128\244\144",
    "\254\255\216\61\222\0\0a",
    "\255\254\0\0a\0\0\0",
    "YWJj\r\nZA==",
    "00fF",
  },
}

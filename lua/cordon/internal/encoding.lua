-- Turns bytes into text and back: base64, hexadecimal, and files in any form of Unicode.

local core = require "cordon.core.encoding"
local errors = require "cordon.errors"

local encoding = {
  base64 = core.base64,
  hex = core.hex,
  --- Gives valid UTF-8, with U+FFFD for what was not, and whether anything was replaced.
  scrub = core.scrub,
}

--- Reads padded base64 in the standard alphabet. Line ends are skipped.
---@param text string
---@return string?, cordon.Error?
function encoding.from_base64(text)
  local bytes = core.from_base64(text)
  if not bytes then
    return nil, errors.new("invalid", "not valid base64")
  end
  return bytes
end

---@param text string
---@return string?, cordon.Error?
function encoding.from_hex(text)
  local bytes = core.from_hex(text)
  if not bytes then
    return nil, errors.new("invalid", "not valid hexadecimal")
  end
  return bytes
end

-- The first match wins. With no byte order mark, a file that starts in ASCII still shows its width.
local WIDE = {
  { "^\xFF\xFE\0\0", "UTF-32LE" },
  { "^\0\0\xFE\xFF", "UTF-32BE" },
  { "^\xFF\xFE", "UTF-16LE" },
  { "^\xFE\xFF", "UTF-16BE" },
  { "^[\t-~]\0[\t-~]\0", "UTF-16LE" },
  { "^\0[\t-~]\0[\t-~]", "UTF-16BE" },
}

--- Names the encoding of a file from its first four bytes.
---@param bytes string
---@return "UTF-8"|"UTF-16LE"|"UTF-16BE"|"UTF-32LE"|"UTF-32BE"
function encoding.detect(bytes)
  for _, wide in ipairs(WIDE) do
    if bytes:find(wide[1]) then
      return wide[2]
    end
  end
  return "UTF-8"
end

--- Converts a file's bytes to UTF-8 with no byte order mark. Bytes that are not UTF-16 or UTF-32
--- pass unchecked, and line ends stay as they are.
---@param bytes string
---@param name? string for the error
---@return string?, cordon.Error?
function encoding.to_utf8(bytes, name)
  local found, text = encoding.detect(bytes), bytes
  if found ~= "UTF-8" then
    local converted
    text, converted = core.from_wide(bytes, found:find "32" and 4 or 2, found:find "BE" ~= nil)
    if converted < #bytes then
      local line = select(2, text:gsub("\n", "")) + 1
      local place = name and ("%s:%d"):format(name, line) or "line " .. line
      return nil, errors.new("invalid", ("%s: invalid %s"):format(place, found), "save it as UTF-8")
    end
  end
  return text:find "^\xEF\xBB\xBF" and text:sub(4) or text
end

return encoding

-- Parses git's configuration files. It reads on past what git would refuse.

local gitconfig = {}

local ESCAPES = { n = "\n", t = "\t", b = "\b", ["\n"] = "" }

local function parse_value(text, at)
  local parts, blanks, quoted = {}, "", false
  while true do
    local char, piece = text:sub(at, at), nil
    if char == "" or char == "\n" then
      return table.concat(parts), at
    elseif char == '"' then
      piece, at, quoted = "", at + 1, not quoted
    elseif char == "\\" then
      local escaped = text:sub(at + 1, at + 1)
      piece, at = ESCAPES[escaped] or escaped, at + 2
    elseif quoted then
      piece, at = text:match('^([^"\\\n]+)()', at)
    elseif char == "#" or char == ";" then
      return table.concat(parts), text:match("^[^\n]*()", at)
    elseif char:find "[ \t\r]" then
      blanks, at = text:match("^([ \t\r]+)()", at)
    else
      piece, at = text:match('^([^"\\#; \t\r\n]+)()', at)
    end
    -- Blanks count only between other things.
    if piece then
      piece, blanks = (parts[1] and blanks or "") .. piece, ""
      parts[#parts + 1] = piece ~= "" and piece or nil
    end
  end
end

-- Gives the position after a header, from one inside it.
local function skip_header(text, at)
  local quoted = false
  while true do
    local char
    char, at = text:match('^[^]"\\\n]*(.?)()', at)
    if char == "" or char == "\n" or (char == "]" and not quoted) then
      return at
    elseif char == '"' then
      quoted = not quoted
    elseif char == "\\" then
      at = math.min(at + 1, #text + 1)
    end
  end
end

--- Calls `visit` for each setting that has a value.
---@param text string
---@param visit fun(key: string, value: string) "section.name" in lower case, without the subsection
function gitconfig.parse(text, visit)
  text = text:gsub("^\239\187\191", ""):gsub("\r\n", "\n"):gsub("\0", "")
  local section, at = "", 1
  while at <= #text do
    at = text:match("^%s*()", at)
    local header, in_header = text:match("^%[([%w-]+)()", at)
    local name, after_name = text:match("^([%w-]*)[ \t]*()", at)
    if header then
      -- No setting has a longer one, and each key repeats it.
      section, at = header:sub(1, 64), skip_header(text, in_header)
    elseif name ~= "" and text:sub(after_name, after_name) == "=" then
      local value
      value, at = parse_value(text, after_name + 1)
      visit((section .. "." .. name):lower(), value)
    else
      at = text:match("^[^\n]*\n?()", at)
    end
  end
end

return gitconfig

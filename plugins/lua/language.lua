-- Lua harnesses, for the system's own interpreter. The payload is a string.

local fs = require "cordon.fs"

local PARSE = "local ok, problem = loadfile(%q) "
  .. "if not ok then io.stderr:write(problem) os.exit(1) end"

local function interpreter()
  for _, name in ipairs { "lua5.4", "lua", "lua5.3", "luajit" } do
    if fs.which(name) then
      return name
    end
  end
  return "lua"
end

-- Every version of Lua reads decimal escapes.
local ESCAPES = {}
for byte = 0, 255 do
  ESCAPES[string.char(byte)] = ("\\%03d"):format(byte)
end

local function skip_long_bracket(code, position)
  local level, from = code:match("^%[(=*)%[()", code:match("^%-%-()", position) or position)
  return level and (select(2, code:find("]" .. level .. "]", from, true)) or #code)
end

---@type cordon.Language
return {
  strings = { { '"', '"', escapes = true }, { "'", "'", escapes = true }, { "--", "\n" } },
  skip = skip_long_bracket,
  literal = function(bytes)
    return '("' .. bytes:gsub("[^A-Za-z0-9]", ESCAPES) .. '")'
  end,
  command = function(path)
    return { interpreter(), "-e", "io.stdout:setvbuf 'no'", path }
  end,
  parse = function(path)
    return { interpreter(), "-e", PARSE:format(path) }
  end,
  quotes = function(line, around)
    return around.in_source and (line:find ":%d+: attempt to " or line:find "^\t.*: in %a")
  end,
}

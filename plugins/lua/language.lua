-- Lua harnesses, for the system's own interpreter. The payload is a string.

local PARSE = "local ok, problem = loadfile(%q) "
  .. "if not ok then io.stderr:write(problem) os.exit(1) end"

-- The search happens inside the sandbox, whose programs and PATH need not be the host's.
local FIND = [[
for lua in lua5.4 lua lua5.3 luajit; do command -v $lua >/dev/null && exec $lua "$@"; done
echo "none of lua5.4, lua, lua5.3 and luajit is on PATH" >&2; exit 127]]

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
    return { "/bin/sh", "-c", FIND, "lua", "-e", "io.stdout:setvbuf 'no'", path }
  end,
  parse = function(path)
    return { "/bin/sh", "-c", FIND, "lua", "-e", PARSE:format(path) }
  end,
  quotes = function(line, around)
    return around.in_source and (line:find ":%d+: attempt to " or line:find "^\t.*: in %a")
  end,
}

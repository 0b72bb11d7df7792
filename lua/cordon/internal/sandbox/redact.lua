-- Rewrites a toolchain's TOML configuration without whatever could be a secret. It does no I/O.

local SECRET_WORDS = { "token", "password", "secret", "credential" }
local USER_IN_URL = "://[^/]*@"
local DEPTHS = { ["["] = 1, ["{"] = 1, ["]"] = -1, ["}"] = -1 }

-- The position of the last byte of the string that opens at `at`, or nil if it never closes.
local function end_of_string(text, at)
  local mark = text:sub(at, at)
  local quotes = text:sub(at, at + 2) == mark:rep(3) and mark:rep(3) or mark
  local stops = mark == '"' and '["\\]' or "'"
  at = text:find(stops, at + #quotes)
  while at and text:sub(at, at + #quotes - 1) ~= quotes do
    at = text:find(stops, at + (text:sub(at, at) == "\\" and 2 or 1))
  end
  -- Up to two quotes before the closing three are the string's own.
  return at and (#quotes == 1 and at or at + #text:sub(at, at + 4):match(mark .. "+") - 1)
end

-- Each header or pair, however many lines it takes, without its comments.
local function statements(text)
  local list, pieces, depth, from = {}, {}, 0, 1
  local at, _, mark = text:find "([][{}#\n\"'])"
  while at do
    if mark == '"' or mark == "'" then
      at = end_of_string(text, at) or #text
    elseif mark == "#" then
      pieces[#pieces + 1] = text:sub(from, at - 1)
      from = text:find("\n", at, true)
      at = from - 1
    elseif mark ~= "\n" then
      depth = depth + DEPTHS[mark]
    elseif depth == 0 then
      list[#list + 1] = table.concat(pieces) .. text:sub(from, at)
      pieces, from = {}, at + 1
    end
    at, _, mark = text:find("([][{}#\n\"'])", at + 1)
  end
  return list
end

local function names_a_secret(statement)
  local lower = statement:lower()
  for _, word in ipairs(SECRET_WORDS) do
    if lower:find(word, 1, true) then
      return true
    end
  end
  return false
end

--- Keeps the tables that `wanted` names, but no pair that might hold a secret.
---@param text string
---@param wanted table<string, true>
---@return string
return function(text, wanted)
  local kept, in_wanted = {}, nil
  for _, statement in ipairs(statements(text:gsub("^\239\187\191", "") .. "\n")) do
    local is_header = statement:find "^%s*%[" ~= nil
    local table_name = statement:match "^[%s[\"']*([%w_-]*)"
    local safe = not statement:find(USER_IN_URL) and (is_header or not names_a_secret(statement))
    if is_header then
      in_wanted = safe and wanted[table_name] or false
    end
    -- Before the first header, a pair names its table itself.
    local keeps = in_wanted or (in_wanted == nil and wanted[table_name])
    kept[#kept + 1] = keeps and safe and statement:find "%S" and statement or nil
  end
  return table.concat(kept)
end

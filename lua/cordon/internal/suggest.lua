-- Finds the names that a mistyped one may have meant.

local suggest = {}

local LONGEST = 128

-- Edits between two words, where swapping neighbours counts as one.
local function distance(a, b)
  local before, previous = {}, {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
    before, previous = previous, row
  end
  return previous[#b]
end

--- Up to three names that are close to `word`, the closest first.
---@param word string
---@param names string[]|table<string, any> a list, or a table whose keys are the names
---@return string[]
function suggest.nearest(word, names)
  word = word:lower():sub(1, LONGEST)
  local close, score = {}, {}
  for key, value in pairs(names) do
    local name = type(key) == "string" and key or value
    local edits = distance(word, name:lower():sub(1, LONGEST))
    if edits <= math.max(1, #word // 3) or (#word >= 3 and name:lower():find(word, 1, true)) then
      close[#close + 1], score[name] = name, edits
    end
  end
  table.sort(close, function(a, b)
    return score[a] < score[b] or (score[a] == score[b] and a < b)
  end)
  return { table.unpack(close, 1, math.min(3, #close)) }
end

return suggest

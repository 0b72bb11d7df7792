---@meta cordon.core.json
-- Decodes JSON text, and finds a value's place in it (host/bind/json.c).

---@class cordon.core.JsonProblem
---@field text string
---@field line integer
---@field column integer
---@field too_deep boolean
---@field key? string the duplicate

---@class cordon.core.json
---@field null lightuserdata
---@field Array table the metatable of arrays
---@field Object table the metatable of objects that have no order
---@field Number table the metatable of numbers kept as text
local json = {}

---@param text string
---@param depth? integer
---@param ordered_pairs? function|false the `__pairs` of objects, which then keep their order
---@param lenient? boolean
---@param replace_surrogates? boolean
---@param duplicates? boolean
---@return any, cordon.core.JsonProblem
function json.decode(text, depth, ordered_pairs, lenient, replace_surrogates, duplicates) end

---@param text string
---@param path (string|integer)[]
---@return integer? first, integer last, integer key
function json.locate(text, path) end

return json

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
---@field decode fun(text: string, depth?: integer, ordered_pairs?: function|false, lenient?: boolean, replace_surrogates?: boolean, duplicates?: boolean): any, cordon.core.JsonProblem
---@field locate fun(text: string, path: (string|integer)[]): first: integer?, last: integer, key: integer
local json = {}

return json

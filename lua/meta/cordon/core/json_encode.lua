---@meta cordon.core.json_encode
-- Writes Lua values as JSON text (host/bind/json_encode.c).

--- Gives the text, or nil, the problem's name and its path with the last step first.
---@alias cordon.core.Encode fun(v: any, indent?: integer, form?: string): string?, string, table

---@class cordon.core.json_encode
---@field new fun(Array: table, Object: table, ordered_pairs: function): cordon.core.Encode
local json_encode = {}

return json_encode

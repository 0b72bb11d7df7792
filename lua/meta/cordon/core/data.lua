---@meta cordon.core.data
-- Runs Lua that only computes a value, in a state of its own under a budget (host/bind/data.c).

---@class cordon.core.data
---@field evaluate fun(text: string, chunk_name: string): any, string?
local data = {}

return data

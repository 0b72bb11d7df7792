---@meta cordon.core.guest
-- A mod's Lua state in this process, and the frames that any mod exchanges (host/bind/guest.c).

---@class cordon.core.Guest
---@field feed fun(self: cordon.core.Guest, frames: string): boolean
---@field unread fun(self: cordon.core.Guest): integer
--- Gives "idle", "busy" or "stopped", the frames that it sent, and its CPU ns, memory and peak.
---@field run fun(self: cordon.core.Guest, deadline: number): string, string, ...
---@field dispose fun(self: cordon.core.Guest): cordon.core.Work
---@field close fun(self: cordon.core.Guest)

---@class cordon.core.guest
---@field MOST_BYTES integer in a frame
---@field open fun(memory: integer, runaway_ns: integer): cordon.core.Guest?
---@field pack fun(...): string?, string? a frame, or why the values are not data
--- Gives where the next frame starts and this one's values, or nothing if it is malformed.
---@field unpack fun(frames: string, at: integer): integer?, ...
local guest = {}

return guest

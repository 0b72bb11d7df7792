---@meta cordon.core.net
-- Name lookups (host/bind/net.c).

---@class cordon.core.net
---@field lookup fun(name: string): cordon.core.Descriptor?, cordon.Error?
local net = {}

return net

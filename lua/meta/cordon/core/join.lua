---@meta cordon.core.join
-- Makes one long string on a worker (host/bind/join.c).

--- The work gives the string, and the KiB of it that the collector has not been told of.
---@param strings string[] must not change until the work has ended
---@return cordon.core.Work
return function(strings) end

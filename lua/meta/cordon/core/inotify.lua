---@meta cordon.core.inotify
-- Notice of changes in directories (host/bind/inotify.c).

---@class cordon.core.inotify
---@field IGNORED integer the mask of a watch that has ended
---@field open fun(): cordon.core.Descriptor?, cordon.Error?
---@field add fun(descriptor: cordon.core.Descriptor, directory: string): integer?, cordon.Error?
local inotify = {}

return inotify

---@meta cordon.core.glob
-- The glob matcher (host/bind/glob.c).

---@class cordon.core.Globs
---@field match fun(self: cordon.core.Globs, path: string, directory?: boolean): integer
---@field close fun(self: cordon.core.Globs)

---@class cordon.core.glob
---@field compile fun(list: string): cordon.core.Globs?, cordon.Error? each pattern ends in NUL
---@field match_text fun(pattern: string, text: string): boolean?, cordon.Error?
local glob = {}

return glob

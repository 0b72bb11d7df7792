---@meta cordon.core.fs_work
-- The calls on files that can take long (host/bind/fs_work.c). Those that move bytes give the
-- work and their number, or nil and an error.

---@alias cordon.core.Beneath cordon.core.Descriptor?

---@class cordon.core.fs_work
---@field read fun(path: string, limit: integer, beneath: cordon.core.Beneath): cordon.core.Work?, any
---@field write fun(bytes: string, path: string, options: table, beneath: cordon.core.Beneath): cordon.core.Work?, any
---@field copy fun(from: string, limit: integer, from_beneath: cordon.core.Beneath, ...): cordon.core.Work?, any
---@field list fun(path: string, beneath: cordon.core.Beneath): cordon.core.Work?, any
---@field remove fun(path: string, recursive?: boolean): cordon.core.Work
---@field sync fun(file: cordon.core.Descriptor, path: string): cordon.core.Work?, cordon.Error?
local fs_work = {}

return fs_work

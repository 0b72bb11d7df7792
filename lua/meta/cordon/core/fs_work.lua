---@meta cordon.core.fs_work
-- The calls on files that can take long (host/bind/fs_work.c). Those that move bytes give the
-- work and their number, or nil and an error.

---@alias cordon.core.Beneath cordon.core.Descriptor?

---@class cordon.core.fs_work
---@field list fun(path: string, beneath: cordon.core.Beneath): cordon.core.Work?, any
---@field remove fun(path: string, recursive?: boolean): cordon.core.Work
---@field sync fun(file: cordon.core.Descriptor, path: string): cordon.core.Work?, cordon.Error?
local fs_work = {}

---@param path string
---@param limit integer
---@param beneath cordon.core.Beneath
---@return cordon.core.Work?, any
function fs_work.read(path, limit, beneath) end

---@param bytes string
---@param path string
---@param options table
---@param beneath cordon.core.Beneath
---@return cordon.core.Work?, any
function fs_work.write(bytes, path, options, beneath) end

---@param from string
---@param limit integer
---@param from_beneath cordon.core.Beneath
---@param ... any
---@return cordon.core.Work?, any
function fs_work.copy(from, limit, from_beneath, ...) end

return fs_work

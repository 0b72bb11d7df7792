---@meta cordon.core.fs
-- The calls on files that are quick enough to make on the loop (host/bind/fs.c).

---@class cordon.core.fs
---@field READ integer
---@field WRITE integer
---@field READ_WRITE integer
---@field APPEND integer
---@field CREATE integer
---@field TRUNCATE integer
---@field EXCLUSIVE integer
---@field DIRECTORY integer
---@field NO_FOLLOW integer
---@field PATH integer
---@field stat fun(file: string|cordon.core.Descriptor, follow?: boolean): cordon.Stat?, cordon.Error?
---@field exists fun(path: string, follow: boolean): boolean
---@field is_program fun(path: string): boolean
---@field mkdir fun(path: string, mode: integer): true?, cordon.Error?
---@field rename fun(from: string, to: string, exclusive?: boolean): true?, cordon.Error?
---@field symlink fun(target: string, path: string): true?, cordon.Error?
---@field readlink fun(path: string): string?, cordon.Error?
---@field chmod fun(path: string, mode: integer): true?, cordon.Error?
---@field realpath fun(path: string): string?, cordon.Error?
---@field cwd fun(): string?, cordon.Error?
---@field account_home fun(): string?
---@field try_lock fun(file: cordon.core.Descriptor, shared: boolean?, path: string): boolean?, cordon.Error?
---@field unlock fun(file: cordon.core.Descriptor)
---@field truncate fun(file: cordon.core.Descriptor, size: integer, path: string): true?, cordon.Error?
---@field seek fun(file: cordon.core.Descriptor, offset: integer, path: string): true?, cordon.Error?
---@field random fun(): integer
local fs = {}

--- The descriptor is non-blocking and close-on-exec.
---@param path string
---@param flags integer
---@param mode? integer
---@param beneath? cordon.core.Descriptor
---@return cordon.core.Descriptor?, cordon.Error?
function fs.open(path, flags, mode, beneath) end

return fs

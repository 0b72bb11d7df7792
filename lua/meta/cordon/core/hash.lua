---@meta cordon.core.hash
-- Digests, comparison in constant time and random bytes (host/bind/hash.c).

---@class cordon.core.Hasher
---@field update fun(self: cordon.core.Hasher, bytes: string): cordon.core.Work? unless it is done
---@field update_file fun(self: cordon.core.Hasher, path: string): cordon.core.Work
---@field digest fun(self: cordon.core.Hasher, raw?: boolean): string
---@field close fun(self: cordon.core.Hasher)

---@class cordon.core.hash
---@field new fun(algorithm: cordon.HashAlgorithm): cordon.core.Hasher
---@field digest_if_small fun(kind: cordon.HashAlgorithm, bytes: string, raw?: boolean): string?
---@field equal fun(a: string, b: string): boolean
---@field random fun(count: integer, raw?: boolean): string
local hash = {}

return hash

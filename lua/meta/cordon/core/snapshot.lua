---@meta cordon.core.snapshot
-- Trees, and work on them (host/bind/snapshot.c). With `quick`, long work gives false.

---@class cordon.core.Tree
---@field summary fun(self: cordon.core.Tree): string?, integer, integer digest, entries, bytes
---@field find fun(self: cordon.core.Tree, path: string): integer?
---@field next fun(self: cordon.core.Tree, index: integer): integer?
---@field entry fun(self: cordon.core.Tree, index: integer): cordon.ManifestEntry
---@field stamp fun(self: cordon.core.Tree, index: integer): cordon.Stamp
---@field close fun(self: cordon.core.Tree)

---@class cordon.core.snapshot
---@field take fun(path: string, plan: table): cordon.core.Work
---@field find fun(path: string, plan: table): cordon.core.Work
---@field copy fun(path: string, plan: table, destination: string): cordon.core.Work
---@field verify fun(of: cordon.core.Tree, dir: string, how: table, quick?: true): cordon.core.Work
---@field diff fun(before: cordon.core.Tree, after: cordon.core.Tree): cordon.core.Work
---@field save fun(tree: cordon.core.Tree, path: string): cordon.core.Work
---@field load fun(path: string, quick?: boolean): cordon.core.Work
---@field tree_checksums fun(tree: cordon.core.Tree, prefix: string): cordon.core.Work
---@field file_checksums fun(paths: string, algorithm?: string): cordon.core.Work each ends in NUL
local snapshot = {}

return snapshot

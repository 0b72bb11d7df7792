---@meta cordon.core.stream
-- Inboxes, budgets, and reads and writes that do not wait (host/bind/stream.c).

---@alias cordon.core.Transferred integer|false|nil a count, false to wait, or nil on failure

---@class cordon.core.Inbox
---@field receive fun(self: cordon.core.Inbox, from: cordon.core.Descriptor, name: string): cordon.core.Transferred, cordon.Error?
---@field push fun(self: cordon.core.Inbox, bytes: string)
---@field length fun(self: cordon.core.Inbox): integer
---@field peek fun(self: cordon.core.Inbox, most?: integer): string
---@field take fun(self: cordon.core.Inbox, most?: integer): string
---@field line fun(self: cordon.core.Inbox, limit: integer, keep?: boolean, at_end?: boolean): string|false|nil
---@field skip_line fun(self: cordon.core.Inbox): boolean
---@field close fun(self: cordon.core.Inbox)

---@class cordon.core.Budget
---@field admit fun(self: cordon.core.Budget, from: cordon.core.Inbox, to: cordon.core.Inbox, most?: integer, one_line?: boolean): integer
---@field spill fun(self: cordon.core.Budget, from: cordon.core.Inbox)
---@field room fun(self: cordon.core.Budget): integer
---@field total fun(self: cordon.core.Budget): integer
---@field tail fun(self: cordon.core.Budget): string
---@field close fun(self: cordon.core.Budget)

---@class cordon.core.stream
---@field inbox fun(): cordon.core.Inbox
---@field budget fun(limit: integer, keep_tail: boolean): cordon.core.Budget
---@field send fun(to: cordon.core.Descriptor, bytes: string, offset: integer, name: string): cordon.core.Transferred, cordon.Error?
---@field pipe fun(): cordon.core.Descriptor?, any
---@field adopt fun(number: integer, writing: boolean): cordon.core.Descriptor
local stream = {}

return stream

---@meta cordon.core.audit
-- The fixed texts of the audit log, and its appender (host/bind/audit.c).

---@class cordon.core.Appender
---@field append fun(self, members: string): boolean false if it added no record
---@field close fun(self)

---@class cordon.core.audit
---@field VERSION integer
---@field opening fun(seq: integer, previous: string): string what comes before a record's members
---@field head fun(seq: integer, hash: string, size: integer): string
local audit = {}

--- Takes the paths of the two directories and the two files. Gives nil if one cannot be opened.
---@param state string
---@param directory string
---@param head string
---@param log string
---@return cordon.core.Appender?
function audit.appender(state, directory, head, log) end

return audit

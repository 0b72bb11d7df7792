---@meta cordon.core.stdio
-- The host's standard streams, for passing them through (host/bind/stdio.c).

---@class cordon.core.stdio
---@field regular_file fun(fd: integer): string? equal for two descriptors of one file
---@field is_interactive fun(): boolean stdin and stdout are a terminal whose foreground we are
---@field is_in_background fun(fd: integer): boolean it is our terminal, and another job has it
---@field raw_mode fun(): { close: fun(self) } until it is closed
---@field copy_size fun(master: cordon.core.Descriptor)
local stdio = {}

return stdio

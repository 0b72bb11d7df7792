---@meta cordon.core.terminal
-- Prompts, progress and the signal pipe of the command line (host/bind/terminal.c).

---@class cordon.core.terminal
---@field width fun(fd: integer): integer 80 when it is not known
---@field open_input fun(): cordon.core.Descriptor?, cordon.Error? a copy of stdin
---@field read fun(descriptor: cordon.core.Descriptor): string? "" for nothing yet, nil at the end
---@field hide_input fun(): { close: fun(self) }?, cordon.Error? no echo until it is closed
local terminal = {}

return terminal

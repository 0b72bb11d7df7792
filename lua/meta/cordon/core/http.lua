---@meta cordon.core.http
-- A client over the libcurl plugin (host/bind/http.c, host/net/http.h).

---@class cordon.core.Url
---@field whole string
---@field scheme string
---@field host string
---@field port integer

---@class cordon.core.HttpNews
---@field status? integer with `head`, once
---@field head? string
---@field data? string
---@field paused boolean
---@field ended boolean
---@field code? string with `message`, when it failed
---@field message? string

---@class cordon.core.HttpClient
---@field open fun(self: cordon.core.HttpClient): cordon.core.Work gives a descriptor to wait on
---@field parse fun(self, text: string, base?: string): cordon.core.Url?, string?
---@field add fun(self: cordon.core.HttpClient, id: integer, request: table)
---@field step fun(self: cordon.core.HttpClient, wanted: table<integer, boolean>): cordon.core.Work
---@field finish fun(self: cordon.core.HttpClient): cordon.core.Work
---@field close fun(self: cordon.core.HttpClient)

---@class cordon.core.http
---@field client fun(): cordon.core.HttpClient
local http = {}

return http

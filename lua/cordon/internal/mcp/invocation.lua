-- Whole invocations: one worker, one deadline and one budget, from the start to the last file.

local arguments = require "cordon.internal.mcp.arguments"
local attempt = require "cordon.internal.mcp.attempt"
local client = require "cordon.internal.mcp.client"
local errors = require "cordon.errors"
local log = require "cordon.internal.mcp.log"

local invocation = {}

--- Calls `body(client, ...)`, which is to open the client, and closes it before returning.
---@param server cordon.mcp.Server
---@param body function may raise an error of cordon's
---@return any, cordon.Error?
function invocation.run(server, body, ...)
  server.once = true
  local self <close> = client.new(server)
  return self:within(server.timeout, function(...)
    local _ <close> = self
    return attempt(body, ...)
  end, ...)
end

-- Gives the dead worker, where there was one.
local function stop(self)
  local carrier = self.session.transport
  return carrier.kind == "stdio" and assert(carrier:stop())
end

local function list(self)
  assert(self:open())
  local listing = assert(self:list())
  stop(self)
  return listing
end

---@param server cordon.mcp.Server
---@return cordon.mcp.Listing?, cordon.Error?
function invocation.list(server)
  return invocation.run(server, list)
end

local function plan_files(server, options)
  if not ((options.input or {})[1] or (options.output or {})[1]) then
    return nil
  elseif server.url then
    error(errors.usage("invalid", "--input and --output are for a server that cordon starts"), 0)
  end
  local plan, problem = attempt(require("cordon.internal.mcp.files").plan, options)
  return assert(plan, log.refusal(server, options.tool, problem))
end

local function call(self, options)
  local plan = plan_files(self.server, options)
  local files = plan and require "cordon.internal.mcp.files"
  local directory <close> = plan and assert(require("cordon.fs").temp_dir())
  -- The worker must be gone before its directory is.
  local _ <close> = self
  self.server.stage = files and files.stage(plan, directory.path)
  assert(self:open())
  local result = assert(self:call(options.tool, options.args, options))
  local process = stop(self)
  if files and plan.outputs[1] and not result.isError then
    result.created_files = files.publish(plan, process)
    log.record(self.server, "publish", { tool = options.tool, files = result.created_files })
  end
  return result
end

---@param server cordon.mcp.Server
---@param options cordon.mcp.CallOptions
---@return cordon.mcp.Result?, cordon.Error?
function invocation.call(server, options)
  local admitted, problem = arguments.admit(options.args, options.arg)
  if not admitted then
    return nil, problem
  end
  return invocation.run(server, call, options)
end

return invocation

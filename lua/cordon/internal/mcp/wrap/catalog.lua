-- What the wrapper knows of the server's tools and instructions, and the verdicts on them.

local Upstream = require "cordon.internal.mcp.wrap.upstream"
local errors = require "cordon.errors"
local json = require "cordon.json"
local listing = require "cordon.internal.mcp.listing"
local revisions = require "cordon.internal.mcp.revisions"
local stat = require("cordon.core.fs").stat
local task = require "cordon.task"

---@class cordon.mcp.Catalog
---@field trust cordon.mcp.Trust
---@field tools? table[] as last listed
---@field first_page table the rest of that result
---@field lifetime? number seconds for which the server says that it holds
---@field instructions? string
---@field judgement? cordon.mcp.Judgement of the tools and instructions above
---@field stale boolean the server has said that its list changed
---@field package greeted? boolean the instructions are known
---@field package listed_at number when the listing began
---@field package expires number
---@field package upstream cordon.mcp.Upstream
---@field package pins_path string
---@field package pins cordon.Stat|{} the pins' file, as it was before the judgement
local Catalog = {}
Catalog.__index = Catalog

local MOST_TRIES = 5
local ABSENT = {}

---@param trust cordon.mcp.Trust
---@param upstream cordon.mcp.Upstream
---@return cordon.mcp.Catalog
function Catalog.new(trust, upstream)
  local self = { trust = trust, upstream = upstream, stale = true, listed_at = 0, expires = 0 }
  self.first_page, self.pins = {}, ABSENT
  self.pins_path = require("cordon.store").path "mcp-pins.json" or ""
  return setmetatable(self, Catalog)
end

--- Whether anything was approved or forgotten since the judgement.
---@return boolean
function Catalog:pins_changed()
  local old, new = self.pins, stat(self.pins_path, true) or ABSENT
  return old.inode ~= new.inode or old.ctime_ns ~= new.ctime_ns or old.size ~= new.size
end

--- The verdict on a tool if it may run with no further question.
---@param name string
---@param now number
---@return cordon.mcp.Verdict?
function Catalog:cleared(name, now)
  local verdict = self.judgement and self.judgement.by_name[name]
  local holds = verdict and verdict.allowed and not self.stale and now <= self.expires
  return holds and not self:pins_changed() and verdict or nil
end

--- Takes the instructions from the result of `initialize` or `server/discover`.
---@param result table
function Catalog:greet(result)
  local instructions = type(result.instructions) == "string" and result.instructions or nil
  if instructions ~= self.instructions then
    self.instructions, self.judgement = instructions, nil
  end
  self.greeted = true
end

-- A server may offer each client other tools, so the wrapper asks in the client's name.
local function meta_of(message)
  if message.method == "tools/list" then
    return type(message.params) == "table" and message.params._meta or nil
  end
  local meta, keys = Upstream.stateless_meta(message), revisions.meta
  return meta
    and {
      [keys.version] = meta[keys.version],
      [keys.capabilities] = meta[keys.capabilities],
      [keys.client] = meta[keys.client],
    }
end

local function fetch(self, meta)
  local upstream, first = self.upstream, nil
  local session = { server = upstream.server, transport = upstream.transport }
  function session.request(_, method, params)
    params._meta = meta
    local page, problem, bytes = upstream:request(method, params)
    first = first or page or problem
    if page and page.cacheScope == "private" then
      first.cacheScope = "private"
    end
    return page, problem, bytes
  end
  local tools, problem, lifetime = listing.fetch(session --[[@as cordon.mcp.Session]])
  -- A server without tools has told the client so in its own words.
  if not tools or errors.is(first) then
    return nil, problem or first
  end
  self.first_page, self.lifetime = first, lifetime
  return tools
end

-- A change that is announced during a listing may or may not be in it, so the listing is repeated.
local function list(self, meta)
  local previous
  for _ = 1, MOST_TRIES do
    local started = task.now()
    self.stale, self.expires = false, 0
    local tools, problem = fetch(self, meta)
    if not tools then
      self.stale = true
      return nil, problem
    elseif not self.stale or json.equal(tools, previous) then
      self.judgement = json.equal(tools, self.tools) and self.judgement or nil
      self.tools, self.listed_at = tools, started
      self.expires = started + (self.lifetime or math.huge)
      return true
    end
    previous = tools
  end
  return nil,
    errors.new("protocol_error", "the server's tools change every time that it lists them")
end

--- Lists the tools, unless that was done after `request` came.
---@param request cordon.mcp.Pending
---@return true?, cordon.Error?
function Catalog:refresh(request)
  local meta, stateless = meta_of(request.message), Upstream.stateless_meta(request.message)
  if stateless then
    self.upstream.server.capabilities = stateless[revisions.meta.capabilities]
  end
  -- A stateless client need not ask for the instructions, but they are part of each definition.
  if not self.greeted and stateless then
    local result, problem = self.upstream:request("server/discover", { _meta = meta })
    if not result then
      return nil, problem
    end
    self:greet(result)
  end
  if self.stale or self.listed_at < request.started then
    return list(self, meta)
  end
  return true
end

--- The verdicts on the latest listing under the present pins.
---@return cordon.mcp.Judgement?, cordon.Error?
function Catalog:judge()
  while not self.judgement or self:pins_changed() do
    local instructions = self.instructions
    self.judgement, self.pins = nil, stat(self.pins_path, true) or ABSENT
    local judgement, problem = self.trust:judge(self.tools or {}, instructions)
    if not judgement then
      return nil, problem
    end
    self.judgement = instructions == self.instructions and judgement or nil
  end
  return self.judgement
end

return Catalog

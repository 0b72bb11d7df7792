-- Gathers a server's tools from all the pages of its list.

local errors = require "cordon.errors"
local json = require "cordon.json"
local rpc = require "cordon.internal.mcp.rpc"
local transport = require "cordon.internal.mcp.transport"

local MOST_PAGES, MOST_TOOLS = 1000, 10000

local listing = {}

-- A server that pages wrongly gives a tool again on a later page. Only an exact repeat is dropped:
-- any other second use of a name stays, for the trust rules to refuse.
local function add_page(tools, earlier, page, carrier)
  local start = #tools + 1
  for _, tool in ipairs(page) do
    local usable = rpc.object(tool) and type(tool.name) == "string"
    if usable and not (earlier[tool.name] and json.equal(earlier[tool.name], tool)) then
      tools[#tools + 1] = (not carrier.admits or carrier:admits(tool)) and tool or nil
    end
  end
  for index = start, #tools do
    earlier[tools[index].name] = tools[index]
  end
end

local function too_many(count, what)
  local message = ("the server's tool list is over the limit of %d %s"):format(count, what)
  return errors.new("output_limit", message)
end

-- No list at all is how a server without tools answers, and "" is how some end their list.
local function ends_list(problem, cursor)
  local failure = rawget(problem, "rpc")
  return failure and (cursor == "" or (cursor == nil and failure.code == rpc.METHOD_NOT_FOUND))
end

--- The tools as the server gave them, nil, and the seconds for which they hold if the server says.
--- All the pages share one budget.
---@param session cordon.mcp.Session
---@return table[]? tools
---@return cordon.Error? problem
---@return number? lifetime
function listing.fetch(session)
  local tools, earlier, followed, spent = json.array(), {}, {}, 0
  local cursor, lifetime
  for _ = 1, MOST_PAGES do
    local page, problem, bytes = session:request("tools/list", { cursor = cursor })
    if problem and ends_list(problem, cursor) then
      return tools, nil, lifetime
    elseif not page then
      return nil, problem
    elseif json.type(page.tools) ~= "array" then
      return nil, (errors.new("protocol_error", "the result of tools/list has no list of tools"))
    end
    spent = spent + bytes
    add_page(tools, earlier, page.tools, session.transport)
    if spent > session.server.max_output then
      return nil, (transport.over_limit("tool list", session.server.max_output))
    elseif #tools > MOST_TOOLS then
      return nil, (too_many(MOST_TOOLS, "tools"))
    elseif math.type(page.ttlMs) then
      lifetime = math.min(lifetime or math.huge, page.ttlMs / 1000)
    end
    cursor = page.nextCursor
    if not (type(cursor) == "string" or math.type(cursor)) or followed[cursor] then
      return tools, nil, lifetime
    end
    followed[cursor] = true
  end
  return nil, (too_many(MOST_PAGES, "pages"))
end

return listing

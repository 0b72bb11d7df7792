-- Fills the cache of a server that a launcher such as npx downloads, so that it needs no registry.
--
-- Install scripts fetch from anywhere, so this one start may reach any public host. In return it
-- has nothing to tell: no grant, none of the server's arguments, and only the launcher's variables.

local address = require "cordon.internal.net.address"
local fs = require "cordon.fs"
local task = require "cordon.task"

local download = {}

local SECONDS = 600

local function set(words)
  local found = {}
  for word in words:gmatch "%S+" do
    found[word] = true
  end
  return found
end

local LAUNCHERS = { npx = true, uvx = true, npm = { "exec" }, uv = { "tool", "run" } }
local REGISTRY_FLAGS = set "--registry --index --default-index --index-url --extra-index-url -i"
local VALUED_FLAGS = set [[
  --package -p --loglevel --from --with -w --python --refresh-package --prerelease --resolution
  --exclude-newer --index-strategy --find-links -f
]]

--- The launcher's words, up to the one that names the package or its program. A flag that is not
--- known to take a value can only make this end too soon.
---@param argv string[]
---@return string[]? nil when the command is no launcher
---@return string[]? registries the URLs among them
function download.launcher(argv)
  local verbs = LAUNCHERS[fs.basename(argv[1])]
  local at, registries = 2, {}
  for _, verb in ipairs(type(verbs) == "table" and verbs or {}) do
    verbs, at = argv[at] == verb and verbs, at + 1
  end
  while verbs and argv[at] and argv[at]:find "^%-" do
    local flag, value = argv[at]:match "^([^=]*)=(.*)$"
    if not flag and (VALUED_FLAGS[argv[at]] or REGISTRY_FLAGS[argv[at]]) then
      flag, value, at = argv[at], argv[at + 1], at + 1
    end
    registries[#registries + 1] = REGISTRY_FLAGS[flag] and value or nil
    at = at + 1
  end
  if verbs and argv[at] then
    return { table.unpack(argv, 1, at) }, registries
  end
end

local function launchers_variables(env, registries)
  local kept = {}
  for _, setting in ipairs(env or {}) do
    local name = setting:match "^[^=]*"
    local lower = name:lower()
    local is_setting = lower:find "^npm_config_" or lower:find "^uv_"
    if name == "PATH" or (is_setting and not lower:find "_offline$") then
      kept[#kept + 1] = setting
      if lower:find "registry$" or lower:find "index$" or lower:find "index_url$" then
        registries[#registries + 1] = setting:match "=(.*)" or os.getenv(name)
      end
    end
  end
  return kept
end

-- A registry that the entry names may be a private one, so its addresses are listed too.
local function add_registry(hosts, scheme, authority)
  local name, port = address.split(authority:match "^.*@(.*)$" or authority)
  local host = name and address.host(name)
  if not host then
    return
  end
  port = port or (scheme == "http" and 80 or 443)
  hosts[#hosts + 1] = address.join(host, port)
  for _, bytes in ipairs(require("cordon.internal.net.resolve").addresses(host) or {}) do
    local kind, text = address.kind(bytes), address.format(bytes)
    local near = text ~= host and (kind == "private" or kind == "loopback")
    hosts[#hosts + 1] = near and address.join(text, port) or nil
  end
end

local function start_once(described)
  local session <close>, problem = require("cordon.internal.mcp.session").open(described)
  if not session then
    return nil, problem
  end
  return task.deadline(SECONDS, require "cordon.internal.mcp.handshake", session)
end

--- Starts the server once, if it has a launcher and a cache. Gives the error with which that ended,
--- which may mean no more than that the server wants its arguments.
---@param server cordon.mcp.Server
---@return cordon.Error?
function download.warm(server)
  local argv, registries = download.launcher(server.argv or { "" })
  if not (argv and registries and server.sandbox.cache) then
    return nil
  end
  local sandbox = { cache = server.sandbox.cache, allow_host = {} }
  sandbox.env = launchers_variables(server.sandbox.env, registries)
  for scheme, authority in table.concat(registries, " "):gmatch "(https?)://([^/?#%s]+)" do
    add_registry(sandbox.allow_host, scheme, authority)
  end
  local reach = table.concat({ "public hosts", table.unpack(sandbox.allow_host) }, ", ")
  local notice = "downloading into the cache %s, with none of your files; it may reach %s"
  require("cordon.report").notice(notice:format(sandbox.cache, reach))
  table.insert(sandbox.allow_host, "*")
  local describe = require("cordon.internal.mcp.server").describe
  local described = assert(describe { argv = argv, cwd = server.cwd, sandbox = sandbox })
  return (select(2, task.with({ allows_any_host = true }, start_once, described)))
end

local function has_own_registry()
  local text = "\n" .. (fs.read(fs.join(fs.home() or "/", ".npmrc")) or "")
  return text:find "\n%s*registry%s*=" or text:find "\n%s*@[^\n=]*:registry%s*="
end

--- The user's sandbox options for a new entry, with a cache of its own where it has a launcher.
---@param entry cordon.internal.mcp.Entry
---@param given table
---@return table sandbox
---@return string? note
function download.options(entry, given)
  local argv = download.launcher(entry.argv or { "" })
  if not argv or (given.isolation or os.getenv "CORDON_ISOLATION" or "native") ~= "native" then
    return given
  end
  local sandbox = {}
  for name, value in pairs(given) do
    sandbox[name] = value
  end
  -- Two entries of one name may run different code, and must not share what they download.
  local digest = require("cordon.hash").sha256(table.concat(argv, "\0")):sub(1, 12)
  local label = entry.name:gsub("[^A-Za-z0-9._-]", "_"):sub(1, 64)
  sandbox.cache = given.cache or ("mcp-%s-%s"):format(label, digest)
  local is_npm = fs.basename(argv[1]):find "^np"
  if (given.allow_host or {})[1] then
    sandbox.env = { is_npm and "npm_config_offline=true" or "UV_OFFLINE=1" }
    table.move(given.env or {}, 1, #(given.env or {}), 2, sandbox.env)
  end
  local note = "the server does not see ~/.npmrc; to use the registry named there, "
    .. "add --env npm_config_registry=URL"
  return sandbox, is_npm and has_own_registry() and note or nil
end

return download

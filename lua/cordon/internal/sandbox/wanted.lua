-- Turns the notes of a watched run (host/sandbox/program/watch.c) into grants to suggest.

local fs = require "cordon.fs"
local json = require "cordon.json"
local system = require "cordon.internal.sandbox.system"

local wanted = {}

---@class cordon.Wanted
---@field kind "read"|"write"|"host"|"network"
---@field path? string
---@field host? string
---@field port? integer
---@field flag string[] the words that would grant it

local NOTES_LIMIT = 256 << 20
-- More of a directory's own entries than this, and the directory is suggested instead.
local MOST_IN_A_DIRECTORY = 3
-- The C library and runtimes try these on their own, and do without.
local ROUTINE = {
  "/run/nscd",
  "/run/systemd",
  "/sys/fs",
  "/sys/devices/system",
  "/sys/kernel/mm",
  "/dev/log",
  "/dev/null",
  "/dev/tty",
  "/dev/pts",
  "/dev/fd",
}

local function is_worth_naming(real, home)
  for _, routine in ipairs { system.state() or "/proc", table.unpack(ROUTINE) } do
    if system.contains(routine, real) then
      return false
    end
  end
  -- The way to somewhere else, or one of cordon's own.
  return not system.contains(real, home)
    and real:find("/", 2, true)
    and not system.contains(require("cordon.internal.temp").usual_root(), real)
end

-- What is absent on the host too is no fault of the sandbox's.
local function on_host(letter, path, home)
  local real = fs.realpath(path)
  if not real and letter == "w" then
    real = fs.realpath(fs.dirname(path))
  end
  local is_visible = letter == "r" and real and system.is_shared(real)
  return real and not is_visible and is_worth_naming(real, home) and real or nil
end

local function widen(paths, home)
  local counts = {}
  for path, kind in pairs(paths) do
    local parent = fs.dirname(path)
    counts[parent] = (counts[parent] or 0) + (kind == "read" and 1 or 0)
  end
  for parent, count in pairs(counts) do
    if count > MOST_IN_A_DIRECTORY and is_worth_naming(parent, home) then
      paths[parent] = paths[parent] or "read"
    end
  end
end

local function is_covered(paths, path)
  local parent = path
  while parent ~= "/" do
    parent = fs.dirname(parent)
    if paths[parent] == "write" or paths[parent] == paths[path] then
      return true
    end
  end
  return false
end

local function add_paths(list, paths)
  local sorted = {}
  for path in pairs(paths) do
    sorted[#sorted + 1] = not is_covered(paths, path) and path or nil
  end
  table.sort(sorted)
  for _, path in ipairs(sorted) do
    list[#list + 1] = { kind = paths[path], path = path, flag = { "--" .. paths[path], path } }
  end
end

local function add_hosts(list, result, addresses, settings)
  for _, entry in ipairs(result.network or {}) do
    if not entry.allowed then
      local host = entry.host:find ":" and "[" .. entry.host .. "]" or entry.host
      local flag = {
        "--allow-host",
        (entry.port == 80 or entry.port == 443) and host or host .. ":" .. entry.port,
      }
      list[#list + 1] = { kind = "host", host = entry.host, port = entry.port, flag = flag }
    end
  end
  -- A program that ignores the proxy shows only its addresses, the resolver's first.
  for _, address in ipairs(settings.net ~= "host" and addresses or {}) do
    local host, port = address:match "^(%S+) (%d%d?%d?%d?%d?)$"
    local is_local = host and (host:find "^127%." or host == "::1" or host:find "^[0.:]+$")
    if host and (port == "53" or not is_local) then
      list[#list + 1] =
        { kind = "network", host = host, port = tonumber(port), flag = { "--net", "host" } }
    end
  end
end

---@param notes string the path of the notes
---@param result cordon.RunResult
---@param settings cordon.internal.Settings
---@return cordon.Wanted[]?, cordon.Error?
function wanted.list(notes, result, settings)
  local text, problem = fs.read(notes, { limit = NOTES_LIMIT })
  if not text then
    return nil, problem
  end
  local list, paths, addresses = json.array(), {}, {}
  local home = fs.realpath(fs.home() or "/") or "/"
  for letter, subject in text:gmatch "(%l)([^%z]+)%z" do
    local real = letter:find "[rwc]" and on_host(letter, subject, home)
    if real then
      paths[real] = letter == "r" and (paths[real] or "read") or "write"
    end
    addresses[#addresses + 1] = letter == "n" and subject or nil
  end
  widen(paths, home)
  add_paths(list, paths)
  add_hosts(list, result, addresses, settings)
  -- Where no socket can be opened, no program gets as far as naming a host.
  if ("\0" .. text):find("\0sip\0", 1, true) then
    list[#list + 1] = { kind = "network", flag = { "--net", "host" } }
  end
  return list
end

return wanted

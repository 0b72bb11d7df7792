-- `cordon serve` with an echo recipe, beside the official TypeScript server.

local bench = require "bench"
local support = require "support"

local scene = dofile(support.source_dir .. "/spec/serve/scene.lua")

local PEER = "the official TypeScript server"
local HANDSHAKE = "2025-11-25"
local CLIENTS, CALLS = 16, 10000

local function ours()
  return scene.start { flags = { scene.recipe_flags()[1] } }
end

local function theirs(mode)
  local process = support.start {
    support.conda "node22" .. "/bin/node",
    support.source_dir .. "/tests/bench/serve/echo.cjs",
    mode,
    env = { NODE_PATH = support.npm "mcp-servers" .. "/node_modules" },
  }
  local server = scene.at(tonumber(process:read_line()))
  server.process = process
  return server
end

local function mebibytes(server, field)
  local status = support.read(("/proc/%d/status"):format(server.process.pid))
  return tonumber(status:match(field .. ":%s*(%d+)")) / 1024
end

local function rate_of(server, mode, clients)
  local session = mode == "sessions" and server:session(HANDSHAKE) or nil
  return function()
    return CALLS / server:load(clients, CALLS, session)
  end
end

local function throughput(mode, clients, what)
  return {
    work = "`cordon serve`, echo calls " .. what,
    peer = PEER,
    unit = "calls/s",
    at_least = 3,
    method = (
      "Medians of 3 rounds, in turn, of 10,000 calls on %d connections; every reply is "
      .. "checked, and one error fails it"
    ):format(clients),
    measure = function()
      local rates = { rate_of(ours(), mode, clients), rate_of(theirs(mode), mode, clients) }
      return bench.interleave(rates, 3)
    end,
  }
end

return {
  throughput("sessions", CLIENTS, "in a session"),
  throughput("stateless", CLIENTS, "with no session"),
  throughput("sessions", 200, "from 200 clients at once"),
  {
    work = "`cordon serve`, peak memory",
    peer = PEER,
    unit = "MiB",
    at_most = 0.25,
    method = "`VmHWM` after 10,000 echo calls in a session, on 16 connections",
    measure = function()
      local one, other = ours(), theirs "sessions"
      rate_of(one, "sessions", CLIENTS)()
      rate_of(other, "sessions", CLIENTS)()
      return mebibytes(one, "VmHWM"), mebibytes(other, "VmHWM")
    end,
  },
  {
    work = "`cordon serve`, peak memory after 100,000 more calls",
    peer = "after the first 10,000",
    unit = "MiB",
    at_most = 1.05,
    method = "`VmHWM` of one server, with echo calls in a session on 16 connections",
    measure = function()
      local server = ours()
      local session = server:session(HANDSHAKE)
      server:load(CLIENTS, CALLS, session)
      local before = mebibytes(server, "VmHWM")
      server:load(CLIENTS, 100000, session)
      return mebibytes(server, "VmHWM"), before
    end,
  },
}

-- Gets sandboxes from the launcher. A host that keeps asking has the next ones prepared while the
-- current one runs. Each is used once.

local await = require "cordon.internal.await"
local core = require "cordon.core.sandbox"
local errors = require "cordon.errors"
local task = require "cordon.task"
local timers = require "cordon.internal.timers"

local pool = {}

-- Preparing one takes about as long as two short runs.
local SPARES = 2
-- One more is made a little later. A host that asks at intervals then finds enough, and starts no
-- preparation that would compete with its command for the cores and for the kernel's mount lock.
local TOP_UP_SECONDS = 0.003
-- A spare holds a copy of every mount of the host's, which keeps those file systems in use.
local SPARE_SECONDS = 2

local spares = {} ---@type table<integer, cordon.core.Descriptor[]>
local last_taken = {} ---@type table<integer, number>
local in_a_row = {} ---@type table<integer, integer>
local expiry, top_up, mount_table, starting

--- Lets go of every prepared sandbox.
function pool.drain()
  for _, channels in pairs(spares) do
    for _, channel in ipairs(channels) do
      channel:close()
    end
  end
  if expiry then
    timers.remove(expiry)
  end
  if top_up then
    timers.remove(top_up)
  end
  if mount_table then
    mount_table:close()
  end
  spares, expiry, top_up, mount_table = {}, nil, nil, nil
end

local function start_launcher()
  if not starting then
    local started = task.event()
    starting = started
    started:set(task.shield(await.work, core.start_launcher()))
    starting = nil
    return started:wait()
  end
  return starting:wait()
end

---@param kind integer
---@return cordon.core.Descriptor? channel, cordon.Error?
function pool.take(kind)
  if mount_table and core.mounts_changed(mount_table) then
    pool.drain()
  end
  local channel, restarted = spares[kind] and table.remove(spares[kind], 1), false
  while not channel do
    local problem
    channel, problem = core.create(kind)
    if errors.is(problem, "busy") then
      task.sleep(0.001)
    elseif errors.is(problem, "closed") and not restarted then
      restarted, problem = start_launcher()
      if not restarted then
        return nil, problem
      end
    elseif problem then
      return nil, problem
    end
  end
  return channel
end

local function fill(kind, count)
  local channels = spares[kind] or {}
  spares[kind] = channels
  for index = #channels + 1, mount_table and count or 0 do
    channels[index] = core.create(kind)
    if not channels[index] then
      break
    end
  end
end

--- Prepares more of a kind that has just been taken, from the third time in a row. Spares would
--- only slow a host that needs one pair, as a verification does.
---@param kind integer
function pool.replenish(kind)
  local now, before = task.now(), last_taken[kind]
  last_taken[kind] = now
  in_a_row[kind] = before and now - before <= SPARE_SECONDS and in_a_row[kind] + 1 or 1
  if in_a_row[kind] < 3 then
    return
  end
  if not mount_table then
    local fs = require "cordon.core.fs"
    mount_table = fs.open("/proc/self/mounts", fs.READ)
  end
  fill(kind, SPARES)
  top_up = top_up
    or timers.add(now + TOP_UP_SECONDS, function()
      top_up = nil
      fill(kind, SPARES + 1)
    end)
  expiry = expiry or timers.add(now + SPARE_SECONDS, pool.drain)
end

return pool

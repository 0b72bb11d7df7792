-- Queues and semaphores, which `cordon.task` hands out.

local errors = require "cordon.errors"
local scheduler = require "cordon.internal.scheduler"

local queue = {}

local function wait_in(line)
  scheduler.check()
  local fiber = scheduler.fiber()
  line[#line + 1] = fiber
  scheduler.park()
  for index, other in ipairs(line) do
    if other == fiber then
      table.remove(line, index)
      break
    end
  end
end

-- All of them, because the first may have been cancelled meanwhile. They run in their order.
local function wake_all(line)
  for index = 1, #line do
    scheduler.wake(line[index])
    line[index] = nil
  end
end

---@class cordon.Queue
---@field package items table<integer, any>
---@field package first integer
---@field package last integer
---@field package capacity number
---@field package closed? boolean
---@field package readers cordon.internal.Fiber[]
---@field package writers cordon.internal.Fiber[]
local Queue = {}
Queue.__index = Queue

---@param capacity? integer
---@return cordon.Queue
function queue.new(capacity)
  if capacity ~= nil and (math.type(capacity) ~= "integer" or capacity < 1) then
    error("a queue's capacity must be a positive integer", 2)
  end
  local self = { items = {}, first = 1, last = 0, readers = {}, writers = {} }
  self.capacity = capacity or math.huge
  return setmetatable(self, Queue)
end

function Queue:__len()
  return self.last - self.first + 1
end

--- Adds `value`, waiting while the queue is full.
---@param value any not nil
---@return true?, cordon.Error?
function Queue:push(value)
  if value == nil then
    error("a queue cannot hold nil", 2)
  end
  while #self >= self.capacity and not self.closed do
    wait_in(self.writers)
  end
  if self.closed then
    return nil, errors.new("closed", "the queue is closed")
  end
  self.last = self.last + 1
  self.items[self.last] = value
  wake_all(self.readers)
  return true
end

--- Takes the oldest value, waiting for one. Gives nil once the queue is closed and empty.
---@return any
function Queue:pop()
  while #self == 0 do
    if self.closed then
      return nil
    end
    wait_in(self.readers)
  end
  local value = self.items[self.first]
  self.items[self.first], self.first = nil, self.first + 1
  wake_all(self.writers)
  return value
end

function Queue:close()
  self.closed = true
  wake_all(self.readers)
  wake_all(self.writers)
end
Queue.__close = Queue.close

---@class cordon.Semaphore
---@field package held cordon.Queue
local Semaphore = {}
Semaphore.__index = Semaphore

local Permit = {}
Permit.__index = Permit

function Permit:close()
  local held = self.held
  self.held = nil
  if held then
    held:pop()
  end
end
Permit.__close = Permit.close

---@param count integer
---@return cordon.Semaphore
function queue.semaphore(count)
  return setmetatable({ held = queue.new(count or 0) }, Semaphore)
end

--- Waits for a place. Closing the result gives it back.
---@return { close: fun(self) }
function Semaphore:acquire()
  self.held:push(true)
  return setmetatable({ held = self.held }, Permit)
end

return queue

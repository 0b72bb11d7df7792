-- The audit log: lines of JSON in the state directory, each chained by hash to the one before.

local core = require "cordon.core.fs"
local errors = require "cordon.errors"
local format = require "cordon.internal.audit.format"
local json = require "cordon.json"
local store = require "cordon.store"
local check = require("cordon.internal.options").check

---@class cordon.AuditVerdict
---@field valid boolean
---@field path string
---@field records integer how many are intact, from the start
---@field hash string of the last of those
---@field line? integer the first that is wrong
---@field problem? "altered"|"missing"
---@field detail? string

local audit = {}

local OWN_FIELDS = { "version", "seq", "time", "prev", "hash" }
local APPEND = core.WRITE | core.APPEND | core.CREATE | core.NO_FOLLOW
local PRIVATE = tonumber("600", 8)
local ENVELOPE_SIZE = 512
local WITH_BYTES = { bytes = "base64" }

local function members_of(fields)
  if type(fields) ~= "table" or type(fields.event) ~= "string" or fields.event == "" then
    error("a record is a table with the name of its `event`", 3)
  end
  local copy = {}
  for key, value in pairs(fields) do
    copy[key] = value
  end
  for _, name in ipairs(OWN_FIELDS) do
    if copy[name] ~= nil then
      error(("the field '%s' is the log's own"):format(name), 3)
    end
  end
  return json.encode(json.object(copy, { "event" }), WITH_BYTES):sub(2, -2)
end

local function find_head(lock, log, path)
  local head, problem = format.read_head(lock)
  local status, failure = core.stat(log)
  if not (head and status) then
    return nil, problem or failure
  elseif status.kind ~= "file" then
    return nil, format.corrupt(path, "it is not a regular file")
  elseif status.size == head.size then
    return head
  end
  head, problem = require "cordon.internal.audit.recover"(log, path, status.size, head)
  if head then
    problem = select(2, format.write_head(lock, head))
  end
  return not problem and head or nil, problem
end

local function append(lock, log, path, members)
  local head, problem = find_head(lock, log, path)
  if not head then
    return nil, problem
  end
  local line, sum = format.line(head, members)
  local written, failure = format.write(log, line, path)
  if written then
    local after = { seq = head.seq + 1, hash = sum, size = head.size + #line }
    written, failure = format.write_head(lock, after)
  end
  if not written then
    core.truncate(log, head.size, path)
  end
  return written, failure
end

--- Adds a record. Once it has returned, no death of this process can lose the record.
---@param fields { event: string, [string]: any } anything that JSON can hold
---@param options? { sync?: boolean } `sync` also waits until the record is on disk
---@return true?, cordon.Error?
function audit.record(fields, options)
  local members, sync = members_of(fields), check(options, { sync = "boolean" }).sync
  if #members > format.LINE_LIMIT - ENVELOPE_SIZE then
    return nil, errors.new("too_large", "an audit record has a limit of 16 MiB")
  end
  local directory, problem = store.directory "audit"
  if not directory then
    return nil, problem
  end
  local lock <close>, busy = format.lock(directory)
  if not lock then
    return nil, busy
  end
  local path = directory .. "/" .. format.LOG
  local log <close>, failure = core.open(path, APPEND, PRIVATE)
  if not log then
    return nil, failure
  end
  local written, refusal = append(lock, log, path, members)
  if written and sync then
    local work = assert(require("cordon.core.fs_work").sync(log, path))
    return require("cordon.internal.await").work(work)
  end
  return written, refusal
end

local function directory_of(options)
  if options.directory then
    local status, problem = core.stat(options.directory, true)
    return status and options.directory, problem
  end
  return store.path "audit"
end

--- The records, oldest first. Their hashes are not checked.
---@param options? { where?: (fun(record: table): any), last?: integer, directory?: string }
---@return table[]?, cordon.Error?
function audit.read(options)
  options = check(options, { where = "function", last = "integer", directory = "string" })
  if (options.last or 1) < 1 then
    error("option 'last' must be at least 1", 2)
  end
  local directory, problem = directory_of(options)
  if not directory then
    return nil, problem
  end
  local read = require "cordon.internal.audit.read"
  return read.records(directory, options.where or next, options.last)
end

--- Follows the chain. `head` is from an earlier verdict, and must still hold.
---@param options? { head?: { records: integer, hash: string }, directory?: string }
---@return cordon.AuditVerdict?, cordon.Error?
function audit.verify(options)
  options = check(options, { head = "table", directory = "string" })
  local head = options.head
  if head and (math.type(head.records) ~= "integer" or type(head.hash) ~= "string") then
    error("option 'head' needs the `records` and `hash` of an earlier verdict", 2)
  end
  local directory, problem = directory_of(options)
  if not directory then
    return nil, problem
  end
  local witness = head and { seq = head.records, hash = head.hash }
  return require("cordon.internal.audit.read").verify(directory, witness)
end

return audit

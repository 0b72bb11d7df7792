-- The audit log and its head, parted by a NUL: only genuine records verify, and adding one to a
-- log that verifies leaves one that does.

local kit = ...
local audit = require "cordon.audit"
local fs = require "cordon.fs"

local HEAD, LOG = kit.fixture "audit-1/head.json", kit.fixture "audit-1/log.jsonl"

local function open(directory)
  assert(fs.mkdir(directory .. "/audit", { mode = "700" }))
end

local function try(bytes, directory)
  local head, log = kit.split(bytes)
  kit.store(directory .. "/audit/head.json", head)
  kit.store(directory .. "/audit/log.jsonl", log)
  kit.outcome(audit.read())
  kit.outcome(audit.read { last = 1 })
  local before = kit.outcome(audit.verify())
  local recorded = kit.outcome(audit.record { event = "added" })
  if not (before and before.valid) then
    return false
  end
  assert(before.records == 0 or LOG:find(before.hash, 1, true), "a forged record verifies")
  local after = assert(audit.verify())
  assert(not recorded or after.valid and after.records > before.records, "adding broke the log")
  return true
end

return {
  open = open,
  try = try,
  seeds = { HEAD .. "\0" .. LOG, HEAD .. "\0" .. LOG .. '{"version":1,"se', "\0" .. LOG },
}

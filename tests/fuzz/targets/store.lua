-- The envelope of a stored file, with a migration. Reading never changes the file.

local kit = ...
local store = require "cordon.store"

local function wrap(data)
  return { inner = data }
end

local file =
  store.file { name = "counts.json", format = "example.counts", version = 2, migrations = { wrap } }

local function try(bytes, directory)
  local path = kit.store(directory .. "/counts.json", bytes)
  local data = kit.outcome(file:read())
  assert(data == nil or type(data) == "table", "the data is no table")
  kit.same(bytes, kit.read(path), "the file after reading")
  return data ~= nil
end

return {
  try = try,
  seeds = { kit.fixture "store-1.json", '{"format":"example.counts","version":3,"data":[]}' },
}

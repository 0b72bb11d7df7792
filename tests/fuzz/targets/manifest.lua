-- Stored manifests. The input is given a right checksum, or nothing would get past that.

local kit = ...
local snapshot = require "cordon.snapshot"

local FIXTURE, CHECKSUM = kit.fixture "manifest-1.bin", 32

local function try(bytes, directory)
  local path = kit.store(directory .. "/manifest", bytes .. kit.blake2b_256(bytes))
  local manifest <close> = kit.outcome(snapshot.load(path))
  if not manifest then
    return false
  end
  for entry in manifest:entries() do
    local slashed = "/" .. entry.path .. "/"
    assert(not (slashed:find "/%.%.?/" or entry.path:find "^/"), "a path leaves the tree")
    kit.same(entry, manifest:get(entry.path), "the entry by its path")
  end
  if manifest.digest then
    kit.outcome(manifest:checksums())
    kit.same({}, manifest:diff(manifest), "its difference from itself")
  end
  return true
end

return { try = try, seeds = { FIXTURE:sub(1, -CHECKSUM - 1) } }

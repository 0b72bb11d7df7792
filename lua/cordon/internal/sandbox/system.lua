-- Facts about this machine that shape every sandbox.

local runtime = require "cordon.core.runtime"

local system = {}

-- What every sandbox can read. host/sandbox/program/root.c has the same list.
local TOP = { usr = true, etc = true, bin = true, sbin = true }
TOP.lib, TOP.lib32, TOP.lib64, TOP.libx32 = true, true, true, true

--- Whether `path` is `parent` or lies under it. Both are absolute and normal.
---@param parent string
---@param path string
---@return boolean
function system.contains(parent, path)
  local length = #parent
  return parent == "/"
    or (path:sub(1, length) == parent and (#path == length or path:byte(length + 1) == 47))
end

---@param path string absolute and normal
---@return boolean
function system.is_shared(path)
  return TOP[path:match "^/([^/]+)"]
    or system.contains("/nix/store", path)
    or system.contains("/gnu/store", path)
end

local function is_mapped(file, id)
  local map <close> = io.open(file)
  for first, count in (map and map:read "a" or ""):gmatch "(%d+)%s+%d+%s+(%d+)" do
    if id >= tonumber(first) and id - tonumber(first) < tonumber(count) then
      return true
    end
  end
  return false
end

--- Who must own what a `native` sandbox writes to, where that is not the caller.
---@return { uid: integer, gid: integer }?
function system.stand_in()
  local id = require("cordon.core.sandbox").STAND_IN
  if runtime.uid == 0 and is_mapped("/proc/self/uid_map", id) then
    return is_mapped("/proc/self/gid_map", id) and { uid = id, gid = id } or nil
  end
end

return system

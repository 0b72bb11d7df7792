-- Facts about this machine that shape every sandbox.

local core = require "cordon.core.sandbox"
local runtime = require "cordon.core.runtime"

local system = {}

local byte, sub = string.byte, string.sub

--- What the kernel has turned out to lack. Specs set them to stand for older kernels.
---@type { layers_on_disk?: boolean, landlock_abi?: integer }
system.kernel = {}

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
    or path == parent
    or (byte(path, length + 1) == 47 and sub(path, 1, length) == parent)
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
  local id = core.STAND_IN
  if runtime.uid == 0 and is_mapped("/proc/self/uid_map", id) then
    return is_mapped("/proc/self/gid_map", id) and { uid = id, gid = id } or nil
  end
end

--- The real path of something that may not exist yet.
---@param path string absolute and normal
---@return string
function system.foresee(path)
  local parent, name = path:match "^(.*)/([^/]+)$"
  local real = require("cordon.core.fs").realpath(path)
  return real or (parent == "" and path or system.foresee(parent) .. "/" .. name)
end

--- What the launcher must prepare.
---@param boundary integer
---@param settings cordon.internal.Settings
---@return integer
function system.kind(boundary, settings)
  local kind = boundary | (settings.net == "host" and core.HOST_NETWORK or 0)
  kind = kind | (settings.watch and core.WATCHED or 0)
  for _, name in ipairs(settings.allow_syscalls) do
    kind = kind | (name == "debug" and core.ALLOW_DEBUG or core.ALLOW_NAMESPACES)
  end
  return kind | ((system.kernel.landlock_abi or -1) + 1) << core.ABI_SHIFT
end

return system

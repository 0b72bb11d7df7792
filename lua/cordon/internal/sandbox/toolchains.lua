-- Makes the programs on the command's PATH work, where they lie outside the system directories.

local Plan = require "cordon.internal.sandbox.plan"
local fs = require "cordon.core.fs"
local scheduler = require "cordon.internal.scheduler"
local system = require "cordon.internal.sandbox.system"
local task = require "cordon.task"

local toolchains = {}

local FRESH_SECONDS = 1
local FLAGS = Plan.LENT | Plan.OPTIONAL

local cached = { at = -math.huge }

local function layouts()
  return require "cordon.internal.sandbox.layouts"
end

local function add_needs(view, resolved, needs)
  for _, path in ipairs(needs.paths) do
    if not view:has(path) then
      view:show { name = "read", target = path, source = path, flags = FLAGS, is_toolchain = true }
    end
  end
  for _, path in ipairs(needs.linked) do
    view:add_links(path)
  end
  for path, content in pairs(needs.files) do
    view:add {
      name = "file",
      target = path,
      source = content,
      flags = Plan.OPTIONAL,
      is_rewritten = true,
    }
  end
  for name, value in pairs(needs.env) do
    resolved.env[name] = resolved.env[name] or value
  end
end

local function needs_of_directory(directory)
  if task.now() - cached.at > FRESH_SECONDS then
    cached = { at = task.now() }
  end
  cached[directory] = cached[directory] or layouts().of_directory(directory)
  return cached[directory]
end

-- What lies in the workspace or in a writable grant may be a stranger's, links and all.
local function is_strangers(view, site, path)
  return view:has(path, true) or (site.source ~= nil and system.contains(site.source, path))
end

local function find_program(resolved, site)
  local name = resolved.program
  if name:find("/", 1, true) then
    local path = name:byte() == 47 and name or site.source and site.source .. "/" .. name
    return path and fs.is_program(path) and path or nil
  end
  for directory in resolved.search:gmatch "[^:]+" do
    if directory:byte() == 47 and fs.is_program(directory .. "/" .. name) then
      return directory .. "/" .. name
    end
  end
end

---@param view cordon.internal.View
---@param resolved cordon.internal.Command its environment may gain what a toolchain needs
---@param settings cordon.internal.Settings
---@param site cordon.internal.Site
function toolchains.add(view, resolved, settings, site)
  local seen = {}
  for directory in (settings.toolchains ~= "program" and resolved.search or ""):gmatch "[^:]+" do
    local plain = system.is_shared(directory) and not directory:find("..", 1, true)
    if directory:byte() == 47 and not plain and not seen[directory] then
      seen[directory] = true
      scheduler.pause()
      if is_strangers(view, site, directory) then
        add_needs(view, resolved, layouts().of_stranger(directory .. "/python"))
      else
        add_needs(view, resolved, needs_of_directory(directory))
      end
    end
  end
  local program = find_program(resolved, site)
  local real = program and fs.realpath(program)
  if not (program and real) or (system.is_shared(real) and system.is_shared(program)) then
    return
  elseif resolved.program:byte() ~= 47 and resolved.program:find("/", 1, true) then
    return add_needs(view, resolved, layouts().of_stranger(program))
  end
  local function strangers(path)
    return is_strangers(view, site, path)
  end
  add_needs(view, resolved, layouts().of_program(program, resolved.search, strangers))
end

return toolchains

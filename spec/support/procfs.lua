-- What /proc says about processes.

local files = require "support.files"
local lfs = require "lfs"

local procfs = {}

-- A process may vanish between the open and the read.
local function read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read "a" or ""
end

--- {pid, name, state, parent}, or nil when there is no such process.
function procfs.status(pid)
  local name, state, parent = read("/proc/" .. pid .. "/stat"):match "^%d+ %((.*)%) (%a) (%d+)"
  return name and { pid = tonumber(pid), name = name, state = state, parent = tonumber(parent) }
end

--- Whether a process runs. A zombie does not.
function procfs.alive(pid)
  local status = procfs.status(pid)
  return status ~= nil and status.state ~= "Z" and status.state ~= "X"
end

local function all_pids()
  return table.concat(files.list "/proc", " "):gmatch "%f[%w]%d+%f[%W]"
end

local function candidate_children(pid)
  local threads = "/proc/" .. pid .. "/task/"
  if not files.exists(threads .. pid .. "/children") then
    return all_pids()
  end
  local listed, names = pcall(files.list, threads)
  local lists = {}
  for _, thread in ipairs(listed and names or {}) do
    table.insert(lists, read(threads .. thread .. "/children"))
  end
  return table.concat(lists, " "):gmatch "%d+"
end

--- The status of each child of a process.
function procfs.children(pid)
  local children = {}
  for candidate in candidate_children(pid) do
    local status = procfs.status(candidate)
    if status and status.parent == pid then
      table.insert(children, status)
    end
  end
  return children
end

function procfs.command_line(pid)
  return (read("/proc/" .. pid .. "/cmdline"):gsub("%z$", ""):gsub("%z", " "))
end

--- The pids of running processes whose command line holds `marker`, in any PID namespace below.
function procfs.find(marker)
  local pids = {}
  for pid in all_pids() do
    if procfs.command_line(pid):find(marker, 1, true) then
      table.insert(pids, tonumber(pid))
    end
  end
  return pids
end

--- What each open descriptor of this process refers to, by number.
function procfs.descriptors()
  local targets = {}
  for _, number in ipairs(files.list "/proc/self/fd") do
    targets[tonumber(number)] = lfs.symlinkattributes("/proc/self/fd/" .. number, "target")
  end
  return targets
end

return procfs

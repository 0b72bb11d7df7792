-- The place where a command would run: its trusted PATH, and what a program's name stands for.

local fs = require "cordon.core.fs"
local contains = require("cordon.internal.sandbox.system").contains

---@class cordon.internal.Program
---@field name string the last part of the word
---@field path? string the file that would run
---@field real? string that file, with no link on the way
---@field trusted boolean it is what `name` means on the trusted PATH
---@field spelling? string the word in a rule's form, if it has a slash
---@field relative? string the same from the workspace, if it lies there
---@field names string[] its own, and those of the links and the file that it leads to
---@field aliases table<string, true> the programs of deny and ask rules that it counts as
---@field wrapper? string|false the wrapper that it is, once that has been asked

---@class cordon.internal.PolicySite
---@field workspace? string its real path
---@field directories string[] the trusted PATH
---@field package writable string[]
---@field package guarded string[] the programs that deny and ask rules name
---@field package by_file? table<string, table[]>
---@field package known table<string, cordon.internal.Program>
---@field package known_count integer
---@field package paper? boolean it looks at no file
local Site = {}
Site.__index = Site

local DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
local MOST_LINKS, MOST_KNOWN = 40, 4096
local NONE = {}
-- One file that is many programs, and takes its name for which.
local MULTI_CALL = " busybox toybox coreutils rustup ccache snap mise volta-shim "
-- A sandbox has writable directories of its own at these places.
local PRIVATE = { ["/tmp"] = true, ["/var/tmp"] = true, ["/dev/shm"] = true }

local function name_of(path)
  return path:match "^.*/(.*)" or path
end

--- A path without its "." parts and doubled slashes, and with "./" before a relative one. A ".."
--- stays, since a link decides what it means.
---@param path string
---@return string
function Site.spell(path)
  local parts = { path:byte() == 47 and "" or "." }
  for part in path:gmatch "[^/]+" do
    parts[#parts + 1] = part ~= "." and part or nil
  end
  return parts[2] and table.concat(parts, "/") or parts[1] .. "/"
end

--- Whether a sandbox here could write to `path`, taken as text.
---@param path string
---@return boolean
function Site:can_write(path)
  for _, root in ipairs(self.writable) do
    if contains(root, path) then
      return true
    end
  end
  return false
end

-- Whether the way to `path`, link by link, stays clear of what a sandbox can write.
local function is_beyond_reach(self, path, real, hops)
  if self:can_write(real) or real:find "^/proc/" or hops > MOST_LINKS then
    return false
  elseif path == real then
    return true
  end
  local here = ""
  for name, after in path:gmatch "([^/]+)()" do
    local place = name == "." and here or name == ".." and (here:match "^(.*)/" or "")
    place = place or here .. "/" .. name
    local target = fs.readlink(place)
    if self:can_write(place) or place == "/proc" then
      return false
    elseif target then
      local onward = (target:byte() == 47 and "" or here .. "/") .. target .. path:sub(after)
      return is_beyond_reach(self, onward, real, hops + 1)
    end
    here = place
  end
  return true
end

local function trusted_directories(self, search)
  local directories, seen, home = {}, {}, os.getenv "HOME"
  for entry in search:gmatch "[^:]+" do
    local path = entry:byte() == 47 and Site.spell(entry)
    local real = path and not seen[path] and fs.exists(path, true) and fs.realpath(path)
    if
      path
      and real
      and not PRIVATE[real]
      and real ~= home
      and is_beyond_reach(self, path, real, 0)
    then
      directories[#directories + 1], seen[path] = path, true
    end
  end
  return directories
end

local function add_grants(self, sandbox, search)
  for _, path in ipairs(sandbox.write or NONE) do
    self.writable[#self.writable + 1] = fs.realpath(path)
  end
  for _, entry in ipairs(sandbox.env or NONE) do
    search = entry:match "^PATH=(.*)" or search
  end
  return search
end

--- Whatever any rule lets a command write is untrusted for all of them.
---@param policy cordon.Policy
---@param workspace? string
---@param callers? table the caller's sandbox options
---@return cordon.internal.PolicySite?, cordon.Error?
function Site.new(policy, workspace, callers)
  local self = { writable = {}, guarded = policy.index.guarded, known = {}, known_count = 0 }
  setmetatable(self, Site)
  if workspace then
    local problem
    self.workspace, problem = fs.realpath(workspace)
    if problem then
      return nil, problem
    end
    self.writable[1] = self.workspace
  end
  local search = os.getenv "PATH" or ""
  for _, holders in ipairs { policy.layers, policy.rules, { { sandbox = callers } } } do
    for _, holder in ipairs(holders) do
      search = holder.sandbox and add_grants(self, holder.sandbox, search) or search
    end
  end
  self.directories = trusted_directories(self, search)
  if not self.directories[1] then
    self.directories = trusted_directories(self, DEFAULT_PATH)
  end
  return self
end

--- A site for a policy's examples, which must mean the same on every machine.
---@return cordon.internal.PolicySite
function Site.on_paper()
  local self = { paper = true, writable = {}, directories = {}, guarded = {} }
  self.known, self.known_count = {}, 0
  return setmetatable(self, Site)
end

local function find(self, name)
  for _, directory in ipairs(self.directories) do
    if fs.is_program(directory .. "/" .. name) then
      return directory .. "/" .. name
    end
  end
end

local function locate(self, word)
  if self.paper then
    return nil
  elseif word:byte() == 47 then
    return word
  elseif word:find("/", 1, true) then
    return (self.workspace or fs.cwd() or "") .. "/" .. word
  end
  return find(self, word)
end

local function file_id(path)
  local status = path and fs.stat(path, true)
  return status and status.device .. ":" .. status.inode
end

local function names_along(path, name)
  local names = { name }
  local target = path and fs.readlink(path)
  while target and #names < MOST_LINKS do
    path = target:byte() == 47 and target or path:match "^.*/" .. target
    names[#names + 1], target = name_of(path), fs.readlink(path)
  end
  return names
end

local function has(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then
      return true
    end
  end
  return false
end

local function is_multi_call(names)
  return MULTI_CALL:find(" " .. names[#names]:match "^[^.]*" .. " ", 1, true) ~= nil
end

-- The file is the same. It is still another program if it is installed under a name of its own,
-- beside the guarded one, as the applets of busybox are.
local function is_same_program(self, program, id, guarded, path)
  local names = names_along(path, name_of(guarded))
  if has(program.names, names[1]) then
    return true
  elseif is_multi_call(names) or file_id(find(self, "busybox")) == id then
    return false
  end
  return has(names, program.name) or file_id(find(self, program.name)) ~= id
end

-- What lies beyond the sandbox's reach is looked up once, and the rest each time.
local function guarded_files(self)
  if not self.by_file then
    self.by_file = { changing = {} }
    for _, guarded in ipairs(self.guarded) do
      local path = locate(self, guarded)
      local id = guarded:find("/", 1, true) and "changing" or file_id(path)
      if id then
        self.by_file[id] = self.by_file[id] or {}
        table.insert(self.by_file[id], { guarded, path })
      end
    end
  end
  return self.by_file
end

local function add_aliases(self, program)
  local id = file_id(program.real)
  if not id then
    return
  end
  local files = guarded_files(self)
  for _, list in ipairs { files.changing, files[id] } do
    for _, entry in ipairs(list) do
      local guarded, path = entry[1], entry[2]
      if list ~= files.changing or file_id(path) == id then
        program.aliases[guarded] = program.aliases[guarded]
          or is_same_program(self, program, id, guarded, path)
          or nil
      end
    end
  end
end

local function is_trusted(self, program, word)
  if not program.spelling then
    return not program.real or is_beyond_reach(self, program.path, program.real, 0)
  elseif self.paper then
    return word:find "^/usr/.*bin/[^/]+$" ~= nil or word:find "^/s?bin/[^/]+$" ~= nil
  end
  local namesake = word:byte() == 47 and program.real and find(self, program.name)
  return namesake
      and fs.realpath(namesake) == program.real
      and is_beyond_reach(self, namesake, program.real, 0)
      and is_beyond_reach(self, word, program.real, 0)
    or false
end

local function examine(self, word)
  local program = { name = name_of(word), path = locate(self, word), aliases = {} }
  program.real = program.path and fs.realpath(program.path)
  program.names = names_along(program.real and program.path, program.name)
  if word:find("/", 1, true) then
    local spelling, root = Site.spell(word), self.workspace
    local inside = root and contains(root, spelling) and "." .. spelling:sub(#root + 1)
    program.spelling, program.relative =
      spelling, spelling:byte() ~= 47 and spelling or inside or nil
    program.aliases[spelling], program.aliases[program.relative or spelling] = true, true
  end
  program.trusted = is_trusted(self, program, word)
  for _, name in ipairs(program.names) do
    program.aliases[name] = true
  end
  add_aliases(self, program)
  if is_multi_call(program.names) then
    program.names = { program.name }
  end
  return program
end

---@param word string a command's first word
---@return cordon.internal.Program
function Site:identify(word)
  local program = self.known[word]
  if not program then
    program = examine(self, word)
    if program.trusted and self.known_count < MOST_KNOWN then
      self.known[word], self.known_count = program, self.known_count + 1
    end
  end
  return program
end

--- Whether the absolute `path` is the trusted `program` under the same name.
---@param program cordon.internal.Program
---@param path string
---@return boolean
function Site:is_at(program, path)
  if not program.trusted or name_of(path) ~= program.name then
    return false
  end
  return self.paper or (program.real ~= nil and fs.realpath(path) == program.real)
end

return Site

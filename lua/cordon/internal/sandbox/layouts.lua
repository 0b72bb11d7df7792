-- Knows how toolchains are laid out: what their programs need, and so what they do not. Only named
-- parts are shown, since credentials lie beside them (~/.cargo/credentials.toml, PREFIX/etc/npmrc).

local fs = require "cordon.core.fs"
local system = require "cordon.internal.sandbox.system"

local layouts = {}

---@class cordon.internal.Needs
---@field paths string[] real paths to show, outer ones first
---@field linked string[] paths whose links must lead where they do on the host
---@field files table<string, string> configuration, rewritten without its secrets
---@field env table<string, string>

local PREFIX_PARTS = { "lib", "lib64", "libexec", "include", "share" }
-- A file that marks a kind of prefix, and the further parts of that kind.
local MARKED_PARTS = {
  ["conda-meta"] = { "conda-meta", "ssl" },
  release = { "release", "conf", "jmods" },
  ["pkg/tool"] = { "pkg", "src", "VERSION", "go.env" },
}
local LOCAL_PARTS = { "lib", "pipx/venvs", "share/pipx/venvs", "share/uv/tools", "share/uv/python" }
-- Under the home directory, these hold nothing but installed programs.
local STORES = {
  ".pyenv/versions",
  ".local/share/uv/python",
  ".local/share/mise/installs",
  ".asdf/installs",
  ".nvm/versions",
}
local MOST_HOPS = 8
local BASE_OF_VIRTUALENV = "\nhome%s*=%s*(/[^\r\n%z]*/bin)%f[\r\n%z]"

local function new_needs()
  return { paths = {}, linked = {}, files = {}, env = {} }
end

local named_home, real_home = nil, "/"

local function home()
  local path = os.getenv "HOME"
  if path ~= named_home then
    named_home, real_home = path, path and path:byte() == 47 and fs.realpath(path) or "/"
  end
  return real_home
end

local function parent_of(path)
  return path:match "^(.+)/[^/]*$" or "/"
end

local function read(path)
  return fs.exists(path, true) and require("cordon.fs").read(path, { limit = 1 << 20 }) or nil
end

-- These hold anything at all, whatever a PATH says of them.
local function is_too_wide(real)
  return system.contains(real, home())
    or not real:find("/", 2, true)
    or real == "/var/tmp"
    or real:find "^/proc/"
    or real:find "^/dev/"
end

local function need(needs, path)
  local real = fs.realpath(path)
  if real and not is_too_wide(real) then
    needs.paths[#needs.paths + 1] = not system.is_shared(real) and real or nil
    needs.linked[#needs.linked + 1] = real ~= path and path or nil
    return real
  end
end

local function need_parts(needs, root, parts)
  for _, part in ipairs(parts) do
    if fs.exists(root .. "/" .. part, true) then
      need(needs, root .. "/" .. part)
    end
  end
end

local function need_configuration(needs, path, wanted)
  local text = read(path)
  needs.files[path] = text and require "cordon.internal.sandbox.redact"(text, wanted)
end

local CARGO_SECTIONS = { source = true, registries = true, alias = true, build = true, net = true }
CARGO_SECTIONS.target = true

local function need_rust(needs, root)
  local rustup = os.getenv "RUSTUP_HOME" or home() .. "/.rustup"
  need_parts(needs, root, { "registry", "git" })
  need_configuration(needs, root .. "/config.toml", CARGO_SECTIONS)
  needs.env.RUSTUP_HOME = need(needs, rustup)
  needs.env.CARGO_HOME = root ~= home() .. "/.cargo" and root or nil
end

-- pyenv, rbenv, asdf, mise and their like, whose directories hold programs only.
local function need_version_manager(needs, root)
  local name = root:match "[^/]*$"
  if name:find "^%.?%l+env$" or name:find "^%.?asdf$" or name == "mise" then
    table.insert(needs.paths, 1, root)
  end
  if name == "mise" then
    need_configuration(needs, home() .. "/.config/mise/config.toml", { tools = true })
  end
  if name == "mise" or name:find "asdf$" then
    need_parts(needs, home(), { ".tool-versions", ".local/bin/" .. name:match "%l+" })
  end
end

local need_directory

local function need_virtualenv(needs, root, depth)
  table.insert(needs.paths, 1, root)
  local base = ("\n" .. (read(root .. "/pyvenv.cfg") or "")):match(BASE_OF_VIRTUALENV)
  if base and depth < MOST_HOPS then
    need_directory(needs, base, depth + 1)
  end
end

local function need_prefix(needs, root)
  need_parts(needs, root, PREFIX_PARTS)
  for mark, parts in pairs(MARKED_PARTS) do
    if fs.exists(root .. "/" .. mark, true) then
      need_parts(needs, root, parts)
    end
  end
end

function need_directory(needs, directory, depth)
  local real = need(needs, directory)
  if not real or system.is_shared(real) then
    return
  end
  local root, name = parent_of(real), real:match "[^/]*$"
  if is_too_wide(root) then
    return
  elseif name == "shims" then
    need_version_manager(needs, root)
  elseif name == ".bin" and root:find "/node_modules$" then
    table.insert(needs.paths, 1, root)
  elseif name ~= "bin" then
    return
  elseif root == home() .. "/.local" then
    need_parts(needs, root, LOCAL_PARTS)
  elseif fs.exists(real .. "/rustup", false) or root:find "/%.cargo$" then
    need_rust(needs, root)
  elseif fs.exists(root .. "/pyvenv.cfg", true) then
    need_virtualenv(needs, root, depth)
  else
    need_prefix(needs, root)
  end
end

--- What the programs in a directory on the PATH need.
---@param directory string
---@return cordon.internal.Needs
function layouts.of_directory(directory)
  local needs = new_needs()
  need_directory(needs, directory, 0)
  return needs
end

local function need_stored(needs, path)
  local real = fs.realpath(path)
  for _, store in ipairs(STORES) do
    store = home() .. "/" .. store
    if real and system.contains(store, real) then
      need(needs, store)
    end
  end
end

--- What a program needs that a stranger may have written, as in a workspace's virtualenv. Its links
--- could lead anywhere, so they count only where they lead into a store of installed programs.
---@param path string
---@return cordon.internal.Needs
function layouts.of_stranger(path)
  local needs = new_needs()
  need_stored(needs, path)
  need_stored(needs, parent_of(path) .. "/python")
  return needs
end

local function interpreter_of(path, search)
  local file <close> = io.open(path, "rb")
  local name, argument = (file and file:read(256) or ""):match "^#!%s*(/[^%s%z]+)[ \t]*([^%s%z]*)"
  if name and name:find "/env$" and argument:find "^[%w._+][%w._+-]*$" then
    return require("cordon.fs").which(argument, search)
  end
  return name
end

local function need_program(needs, path)
  local directory = parent_of(path)
  if directory:find "/%.?bin$" or directory:find "/shims$" then
    need_directory(needs, directory, 0)
  end
  local modules = path:match "^(.-/node_modules)/"
  if modules then
    need(needs, modules)
  end
end

--- What one program needs: itself, and the toolchains of what it links to and of its interpreter.
---@param program string absolute
---@param search string
---@param is_strangers fun(path: string): boolean
---@return cordon.internal.Needs
function layouts.of_program(program, search, is_strangers)
  local needs, path = new_needs(), program ---@type cordon.internal.Needs, string?
  for _ = 1, MOST_HOPS do
    local directory = path and fs.is_program(path) and fs.realpath(parent_of(path))
    if not (path and directory) then
      break
    end
    local place = directory:gsub("/$", "") .. path:match "/[^/]*$"
    if is_strangers(path) or is_strangers(place) then
      need_stored(needs, place)
      need_stored(needs, directory .. "/python")
      break
    end
    needs.linked[#needs.linked + 1] = path
    need_program(needs, place)
    local target = fs.readlink(place)
    if target then
      path = target:byte() == 47 and target or directory .. "/" .. target
    else
      needs.paths[#needs.paths + 1] = not system.is_shared(place) and place or nil
      path = interpreter_of(place, search)
    end
  end
  return needs
end

return layouts

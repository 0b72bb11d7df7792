-- Loads a user's Lua file as people save it, and as text only: bytecode is not checked by Lua.

local errors = require "cordon.errors"
local recipes = require "cordon.internal.recipe"

local files = {}

local LARGEST = 16 << 20
local CODES =
  { [2] = "not_found", [13] = "permission_denied", [20] = "not_found", [21] = "is_a_directory" }

-- A file whose text is unchanged is not run again, and an edited one is.
local loaded = {}

-- Blocking, as `require` is: a recipe may be looked up where a task cannot wait.
local function read(path)
  local file <close>, problem, number = io.open(path, "rb")
  if not file then
    return nil, tostring(problem):sub(#path + 3), number
  end
  local pieces, size = {}, 0
  repeat
    local piece
    piece, problem, number = file:read(1 << 14)
    pieces[#pieces + 1], size = piece, size + #(piece or "")
  until not piece or size > LARGEST
  return not problem and table.concat(pieces) or nil, problem, number
end

---@param path string
---@param name string
---@return cordon.internal.Source?, cordon.Error?
function files.read(path, name)
  if path:find("\0", 1, true) then
    return nil, errors.usage("invalid", "a recipe's path cannot hold a NUL byte")
  end
  local text, problem, number = read(path)
  if not text then
    return nil, errors.usage(CODES[number] or "io", ("cannot read %s: %s"):format(path, problem))
  elseif #text > LARGEST then
    return nil, errors.usage("too_large", path .. " is over the limit of 16 MiB for a Lua file")
  end
  return { name = name, path = path, text = text }
end

--- The file's text as UTF-8.
---@param source cordon.internal.Source
---@return string?, cordon.Error?
function files.text(source)
  local text = source.text or ""
  if text:sub(1, 4) == "\27Lua" then
    local message = source.path .. " is Lua bytecode, and only source text is loaded"
    return nil, errors.usage("invalid_recipe", message)
  elseif text:find "^[\xEF\xFE\xFF]" or text:sub(1, 2):find("\0", 1, true) then
    return require("cordon.internal.encoding").to_utf8(text, source.path)
  end
  return text
end

--- Whether the file reads like a recipe, which is all that can be known without running it.
---@param source cordon.internal.Source
---@return boolean
function files.declares_recipe(source)
  local text = files.text(source)
  local code = text and ("\n" .. text):gsub("[\r\n][ \t]*%-%-[^\r\n]*", "")
  return not code or code:find "%f[%w_]recipe%s*[({]" ~= nil
end

--- Compiles the file without running it.
---@param source cordon.internal.Source
---@return function?, cordon.Error?
function files.compile(source)
  local text, problem = files.text(source)
  if not text then
    return nil, problem
  elseif not text:find "%S" then
    -- It would run as a script and exit with 0, which says yes for a check that was never written.
    return nil, errors.usage("invalid_recipe", source.path .. " is empty")
  end
  local chunk, syntax = load(text:gsub("^#[^\r\n]*", "", 1), "@" .. source.path, "t")
  if not chunk then
    return nil, errors.usage("invalid_recipe", tostring(syntax))
  end
  return chunk
end

--- The error for what a file raised while it was being run.
---@param source cordon.internal.Source
---@param problem any
---@return cordon.Error
function files.failure(source, problem)
  if errors.is(problem) then
    return problem
  end
  local message = tostring(problem)
  if not message:find "^[^\n]-:%d+: " then
    message = source.path .. ": " .. message
  end
  if message:find(": invalid recipe: ", 1, true) then
    return errors.usage("invalid_recipe", message)
  end
  return errors.new("lua_error", message)
end

--- Runs the file for the recipe that it returns.
---@param source cordon.internal.Source
---@return cordon.Recipe?, cordon.Error?
function files.recipe(source)
  local known = loaded[source.path]
  if known and known.text == source.text and known.name == source.name then
    return known.recipe
  end
  local chunk, problem = files.compile(source)
  if not chunk then
    return nil, problem
  end
  local ok, recipe = xpcall(chunk, recipes.locate)
  if not ok and recipe ~= nil and recipe == require("cordon.task").cancelled() then
    error(recipe, 0)
  elseif not ok then
    return nil, files.failure(source, recipe)
  elseif not recipes.is(recipe) then
    local hint = "end it with `return cordon.recipe { ... }`"
    return nil, errors.usage("invalid_recipe", source.path .. " returns no recipe", hint)
  end
  recipe.name = recipe.name or source.name
  source.recipe, loaded[source.path] = recipe, source
  return recipe
end

return files

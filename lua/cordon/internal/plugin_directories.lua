-- The user's directories of plugins, in the order in which they are searched.

local task = require "cordon.task"

--- A relative directory could lie in a workspace, so it is left out.
---@return string[]
return function()
  local found = {}
  local function add(entry)
    if entry:find "^/" and not entry:find("\0", 1, true) then
      found[#found + 1] = entry
    end
  end
  for _, entry in ipairs(task.context().plugin_path or {}) do
    add(entry)
  end
  for entry in (os.getenv "CORDON_PLUGIN_PATH" or ""):gmatch "[^:]+" do
    add(entry)
  end
  return found
end

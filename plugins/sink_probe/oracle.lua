-- Fires when the run creates or changes a path in its workspace.

local fs = require "cordon.fs"

-- What stands at the path is then not a file, and holds no text.
local NOT_A_FILE = { symlink = true, special_file = true, is_a_directory = true }

local function was_written(run, path)
  for _, change in ipairs(run.changes) do
    if change.kind ~= "deleted" and (change.path .. "/"):sub(1, #path + 1) == path .. "/" then
      return true
    end
  end
  return false
end

---@type cordon.Oracle
return {
  fields = { path = "string", contains = "string" },

  check = function(options)
    local path = options.path or ""
    if path == "" or path:find "\0" then
      return "'oracle.path' must be a path"
    elseif path:find "^/" or ("/" .. path .. "/"):find "/%.%./" or fs.normalize(path) == "." then
      return ("'oracle.path' must lie inside the workspace and be relative to it: %s"):format(path)
    elseif options.contains == "" then
      return "'oracle.contains' must not be empty"
    elseif #(options.contains or "") > 4096 then
      return "'oracle.contains' is over its limit of 4 KiB"
    end
  end,

  watch = function(options, trial)
    local path = fs.normalize(options.path)
    if options.contains then
      trial:capture(path)
    end
    return function(run)
      local written = was_written(run, path)
      if not (written and options.contains) then
        return written
      end
      local problem = run.capture_errors[path]
      if problem and not NOT_A_FILE[problem.code] then
        return nil, problem.message
      end
      return not problem and run.captured[path]:find(options.contains, 1, true) ~= nil
    end
  end,
}

-- The command line.

local scheduler = require "cordon.internal.scheduler"

local cli = {}

---@param arguments string[] with the program at index 0
---@param signals cordon.core.Descriptor gets one byte for each signal
---@param set_status fun(status: integer)
function cli.start(arguments, signals, set_status)
  scheduler.start_job({ signals = signals }, function(results)
    if not results[1] then
      io.stderr:write("cordon: ", tostring(results[2]), "\n")
    end
    set_status(results[1] and 0 or 1)
  end, function()
    _G.arg = table.move(arguments, 1, #arguments, 0, {})
    assert(loadfile(arguments[1], "t"))(table.unpack(arg))
  end)
end

return cli

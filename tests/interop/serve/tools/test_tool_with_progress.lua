-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Report progress",
  run = function()
    for done = 0, 100, 50 do
      cordon.report.progress("working", done, 100)
      cordon.task.sleep "50ms"
    end
    return { done = true }
  end,
}

-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Log three messages",
  run = function()
    for _, message in ipairs { "begun", "half way", "done" } do
      cordon.report.notice(message)
      cordon.task.sleep "50ms"
    end
    return { done = true }
  end,
}

-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Fail",
  run = function()
    return nil, "this tool always fails"
  end,
}

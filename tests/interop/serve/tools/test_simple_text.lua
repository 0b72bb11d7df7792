-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Give text",
  run = function()
    return { content = { cordon.content.text "plain words" } }
  end,
}

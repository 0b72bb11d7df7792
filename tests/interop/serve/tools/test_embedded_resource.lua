-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Give a document",
  run = function()
    return { content = { cordon.content.resource("test://note", "a note", "text/plain") } }
  end,
}

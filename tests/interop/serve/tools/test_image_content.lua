-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Give an image",
  run = function()
    return { content = { cordon.content.image("\x89PNG\r\n\x1a\n", "image/png") } }
  end,
}

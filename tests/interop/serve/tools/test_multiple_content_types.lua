-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Give several kinds of content",
  run = function()
    local text = cordon.content.text "plain words"
    local image = cordon.content.image("\x89PNG\r\n\x1a\n", "image/png")
    return {
      content = { text, image, cordon.content.resource("test://note", "a note", "text/plain") },
    }
  end,
}

-- A fixture tool of the conformance suite.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Give a sound",
  run = function()
    return { content = { cordon.content.audio("RIFF\4\0\0\0WAVE", "audio/wav") } }
  end,
}

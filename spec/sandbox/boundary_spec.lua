describe("the boundary of isolation native", function()
  require "support.boundary"(function()
    return { isolation = "native" }
  end)
end)

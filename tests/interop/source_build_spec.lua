local installation = require "support.installation"
local support = require "support"

describe("a build with plain CMake and its defaults", function()
  it("installs a program that works after the checkout is deleted", function()
    local checkout, prefix = support.copy_checkout(), support.tmpdir()
    for _, argv in ipairs {
      { "cmake", "-S", ".", "-B", "B" },
      { "cmake", "--build", "B", "--parallel", require("cordon.task").cores() },
      { "cmake", "--install", "B", "--prefix", prefix },
    } do
      support.output { argv = argv, cwd = checkout, timeout = 280 }
    end
    support.remove(checkout)
    installation.prove(prefix, {})
  end)
end)

local installation = require "support.installation"
local support = require "support"

describe("a build from a fresh clone, with plain CMake and its defaults,", function()
  it("installs a program that works after the checkout is deleted #slow", function()
    local origin, checkout, prefix = support.copy_checkout(), support.tmpdir(), support.tmpdir()
    local commit = "git -c user.name=Test -c user.email=test@example.com commit -qm all"
    support.output { "sh", "-ec", "git init -q; git add -A; " .. commit, cwd = origin }
    support.output { "git", "clone", "-q", "file://" .. origin, checkout }
    for _, argv in ipairs {
      { "cmake", "-S", ".", "-B", "B" },
      { "cmake", "--build", "B", "--parallel", require("cordon.task").cores() },
      { "cmake", "--install", "B", "--prefix", prefix },
    } do
      support.output { argv = argv, cwd = checkout, timeout = 280 }
    end
    support.remove(checkout)
    installation.prove(prefix, {})
    installation.tour(prefix)
  end)
end)

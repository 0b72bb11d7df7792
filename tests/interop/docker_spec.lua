local support = require "support"

local shared = dofile(support.source_dir .. "/tests/interop/container/shared.lua")
local start_daemon = dofile(support.source_dir .. "/tests/interop/container/daemon.lua")

local function describe_runtime(name, engine, choose_client)
  describe("isolation container, on Docker with " .. name, function()
    setup(function()
      support.setenv("CORDON_CONTAINER_ENGINE", choose_client(start_daemon()))
    end)

    local image = shared(engine)().image

    setup(function()
      local client = os.getenv "CORDON_CONTAINER_ENGINE"
      local alone =
        support.run { client, "run", "--rm", "--runtime", engine.runtime, image, "true" }
      if alone.code ~= 0 then
        support.skip(name .. " does not run on this machine, even without cordon: " .. alone.stderr)
      end
    end)
  end)
end

describe_runtime("runc", { runtime = "runc", own_network = true }, function(debians)
  return debians
end)

-- Clients differ in their flags, so the machine's own has a turn too.
describe_runtime(
  "gVisor",
  { runtime = "runsc", own_network = true, own_kernel = true },
  function(debians)
    return support.which "docker" or debians
  end
)

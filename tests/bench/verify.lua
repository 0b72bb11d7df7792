-- What a verification costs: two sandboxes, a spec to read and an oracle.

local bench = require "bench"
local json = require "cordon.json"
local support = require "support"

local function verification(workspace)
  local spec = json.encode {
    finding_id = "eval",
    workspace = workspace,
    lang = "sh",
    invoke = "eval @PAYLOAD",
    payload = "echo CAN''ARY",
    control = "echo hello",
    oracle = { kind = "output_contains", marker = "CANARY" },
  }
  return bench.cordon { "verify", "--json", support.write(support.tmpdir() .. "/spec.json", spec) }
end

return {
  {
    work = "`cordon verify` of a shell harness, whole process",
    peer = "two runs of the bubblewrap line",
    at_most = 1.25,
    method = "Medians of 300 runs each, in turn; the peer is twice `sh -c 'echo hello'`",
    measure = function()
      local peer = bench.bubblewrap { "/usr/bin/sh", "-c", "echo hello" }
      local ours, theirs = bench.time({ verification(support.tmpdir()), peer }, 300)
      return ours, 2 * theirs
    end,
  },
  {
    work = "`cordon verify` with a 20,000-file workspace",
    peer = "an empty workspace",
    at_most = 1.2,
    method = "Medians of 300 whole verifications of a shell harness each, in turn",
    measure = function()
      return bench.time({ verification(bench.large_tree()), verification(support.tmpdir()) }, 300)
    end,
  },
}

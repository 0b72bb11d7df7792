local cordon = require "cordon"
local scene = require "verify.scene"
local support = require "support"

local function padded(text, size)
  return text .. (" "):rep(size - #text)
end

describe("a spec", function()
  for name, limit in pairs {
    ["'invoke'"] = {
      16 << 10,
      function(size)
        return { invoke = padded("eval @PAYLOAD", size) }
      end,
    },
    ["'oracle.marker'"] = {
      4096,
      function(size)
        return { oracle = { kind = "output_contains", marker = padded("M", size) } }
      end,
    },
    ["'oracle.contains'"] = {
      4096,
      function(size)
        return { oracle = { kind = "sink_probe", path = "a", contains = padded("M", size) } }
      end,
    },
  } do
    it("has a limit on " .. name, function()
      assert(cordon.verify.load { scene.spec(limit[2](limit[1])) })
      scene.refused(name .. " is over its limit", limit[2](limit[1] + 1))
    end)
  end

  it("has a limit on its file", function()
    local path = scene.file()
    assert(cordon.verify.load { path })
    support.output { "truncate", "-s", "100G", path }
    assert.equal("too_large", select(2, cordon.verify.load { path }).code)
  end)

  it("is refused for a shell harness that was saved for Windows", function()
    local script = 'eval "$(cat "$CORDON_PAYLOAD_PATH")"'
    local workspace = support.tmpdir()
    local fields = { workspace = workspace, invoke = false, harness = workspace .. "/h.sh" }
    for _, text in ipairs { script .. "\r\n", "\u{FEFF}" .. script } do
      support.write(fields.harness, text)
      scene.refused("CRLF line ends or a byte order mark", fields)
    end
    support.write(fields.harness, script .. "\n")
    scene.expect("confirmed", nil, fields)
  end)

  it("shows no run the markers in an earlier log", function()
    local workspace = support.tmpdir()
    local fields = { workspace = workspace, payload = "cat log", control = "true" }
    support.write(workspace .. "/log", "CANARY")
    scene.expect("confirmed", nil, fields)
    scene.expect("not_confirmed", "neither", fields, { sarif = workspace .. "/log" })
  end)
end)

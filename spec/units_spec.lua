local units = require "cordon.units"

describe("cordon.units", function()
  it("reads durations and sizes as people type them", function()
    for text, seconds in pairs { ["300ms"] = 0.3, [" 2 M "] = 120, [".5h"] = 1800, ["7"] = 7 } do
      assert.equal(seconds, units.duration(text))
    end
    local sizes = { ["1.5K"] = 1536, ["2 MiB"] = 2 << 20, ["1gb"] = 1 << 30, ["3B"] = 3 }
    for text, bytes in pairs(sizes) do
      assert.equal(bytes, units.size(text))
    end
    for _, wrong in ipairs { "", "-1", "1,5", "1e3", "1m30s", "soon", 0 / 0, -1, true } do
      assert.equal("invalid", select(2, units.duration(wrong)).code)
      assert.equal("invalid", select(2, units.size(wrong)).code)
    end
  end)

  it("holds its limits, and refuses a long text at once", function()
    assert.same({ 1e9, 1 << 60 }, { units.duration(1e9), (units.size "1048576T") })
    assert.matches("limit of 10^9", select(2, units.duration(1e9 + 1)).message, 1, true)
    assert.matches("limit of 2^60", select(2, units.size "1048577T").message, 1, true)
    assert.equal(1, units.size(("0"):rep(63) .. "1"))
    assert.is_nil(units.size(("0"):rep(64) .. "1"))
    assert.is_true(#select(2, units.duration(("1"):rep(20000) .. "!")).message < 100)
  end)

  it("writes what it can read back", function()
    for seconds, text in pairs {
      [0.25] = "250ms",
      [0.9999] = "1s",
      [120] = "2m",
      [1234567] = "1234567s",
    } do
      assert.equal(text, units.format_duration(seconds))
    end
    for bytes, text in pairs { [1] = "1 byte", [1536] = "1.5 KiB", [1 << 60] = "1048576 TiB" } do
      assert.equal(text, units.format_size(bytes))
    end
  end)
end)

local cordon = require "cordon"

local report = cordon.report

local function with(reporter, ...)
  return cordon.task.with({ reporter = reporter }, ...)
end

local function answering(...)
  local answers = { ... }
  return {
    ask = function()
      return table.remove(answers, 1)
    end,
  }
end

describe("cordon.report", function()
  it("hands notices and progress to the context's reporter", function()
    local seen = {}
    local function record(...)
      seen[#seen + 1] = { ... }
    end
    with({ notice = record, progress = record }, function()
      report.notice "hello"
      report.progress("copy", 1, 2, "bytes")
      report.progress("walk", 1, 0)
    end)
    assert.same({ { "hello" }, { "copy", 1, 2, "bytes" }, { "walk", 1 } }, seen)
  end)

  it("has no answers without one", function()
    with(false, function()
      report.notice "unseen"
      assert.is_false(report.interactive())
      assert.is_nil(report.ask "Name?")
      assert.is_nil(report.confirm "Sure?")
    end)
  end)

  it("confirms only on a plain yes, and asks again after anything unclear", function()
    assert.is_true(with(answering " YES ", report.confirm, "Sure?"))
    assert.is_false(with(answering "", report.confirm, "Sure?"))
    assert.is_false(with(answering("yes please", "yy", "n"), report.confirm, "Sure?"))
    assert.is_nil(with(answering "maybe", report.confirm, "Sure?"))
  end)

  it("raises on misuse", function()
    assert.error_matches(report.notice, "must be a string")
    assert.error_matches(function()
      report.progress("x", "1")
    end, "must be numbers")
  end)
end)

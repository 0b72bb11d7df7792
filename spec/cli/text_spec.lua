local bar = require "cordon.cli.bar"
local text = require "cordon.cli.text"

describe("escaping", function()
  it("writes out controls, bidirectional marks and broken UTF-8", function()
    assert.equal("\\x1b[2J\\r\\n\\x7f", text.escape "\27[2J\r\n\127")
    assert.equal(
      "a\\u{202e}b\\u{9b}\\u{2066}\\u{e0041}",
      text.escape "a\u{202E}b\u{9B}\u{2066}\u{E0041}"
    )
    assert.equal(
      "\\x9b é\\x80 \\xc0\\x9b \\xed\\xa0\\x80 \\xe2",
      text.escape "\x9B é\x80 \xC0\x9B \xED\xA0\x80 \xE2"
    )
  end)

  it("keeps ordinary text, and lines when asked", function()
    assert.equal("naïve 日本語 שלום", text.escape "naïve 日本語 שלום")
    assert.equal("a\n\tb\\rc", text.escape("a\r\n\tb\rc", true))
  end)

  it("leaves valid UTF-8 with no control in it, for every pair of bytes", function()
    for pair = 0, 0xFFFF do
      local escaped = text.escape(string.pack(">I2", pair))
      assert(
        utf8.len(escaped) and not escaped:find "[\0-\31\127]" and not escaped:find "\xC2[\x80-\x9F]"
      )
    end
  end)

  it("measures wide and combining characters", function()
    assert.equal(5, text.width "日本e\u{301}")
    assert.equal("日", text.cut("日本", 3))
  end)
end)

describe("the progress bar", function()
  local state = { label = "hash", done = 1 << 20, total = 4 << 20, rate = 1 << 15, unit = "bytes" }

  it("shows the share, the rate and the time left", function()
    assert.equal("hash  [###-----------]  1 MiB/4 MiB  32 KiB/s  1:36 left", bar.render(state, 57))
    assert.equal("walk  7  0.5/s", bar.render({ label = "walk", done = 7, rate = 0.5 }, 80))
  end)

  it("fits any terminal", function()
    for columns = 1, 120 do
      assert.is_true(text.width(bar.render(state, columns)) < columns)
    end
  end)
end)

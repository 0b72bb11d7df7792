local cordon = require "cordon"
local encoding = require "cordon.internal.encoding"

describe("encoding", function()
  it("writes and reads base64", function()
    for bytes, text in pairs { [""] = "", a = "YQ==", ab = "YWI=", ["\xFB\xFF\0"] = "+/8A" } do
      assert.equal(text, cordon.base64.encode(bytes))
      assert.equal(bytes, cordon.base64.decode(text .. "\r\n"))
    end
    for _, text in ipairs { "YQ", "YQ=", "YQ===", "YR==", "A===", "YQ==YQ==", "-_8A", "YW\xFF=" } do
      assert.equal("invalid", select(2, cordon.base64.decode(text)).code)
    end
  end)

  it("writes and reads hexadecimal", function()
    assert.equal("00ff", encoding.hex "\0\xFF")
    assert.equal("\0\xFF", encoding.from_hex "00Ff")
    for _, text in ipairs { "0", "000", "0g", "00 " } do
      assert.is_nil((encoding.from_hex(text)))
    end
  end)

  it("replaces each broken character once", function()
    assert.same({ "é\0", false }, { encoding.scrub "é\0" })
    assert.same(
      { "a\u{FFFD}b\u{FFFD}\u{FFFD}", true },
      { encoding.scrub "a\xF0\x9F\x98b\xFF\xE2\x82" }
    )
  end)

  it("converts wide text, and names the line where it is broken", function()
    assert.equal("😀", encoding.to_utf8 "\xFF\xFE\0\0\0\xF6\1\0")
    assert.equal("\xE9", encoding.to_utf8 "\xE9")
    for _, broken in ipairs { "a", "\0\xD8a\0" } do
      local _, err = encoding.to_utf8("\xFF\xFE\n\0" .. broken, "f")
      assert.equal("f:2: invalid UTF-16LE", err.message)
    end
  end)
end)

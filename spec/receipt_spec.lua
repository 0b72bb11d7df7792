local cordon = require "cordon"
local support = require "support"
local receipt, signature = cordon.receipt, cordon.signature

describe("cordon.receipt", function()
  local dir, key, path

  local function refusal(given)
    local writer, problem = receipt.open(given)
    assert.is_nil(writer)
    assert.equal("usage", problem.outcome)
    return problem.message
  end

  before_each(function()
    dir = support.tmpdir()
    key, path = assert(signature.create(dir .. "/a.key")), dir .. "/receipt.json"
  end)

  it("writes versioned JSON that minisign accepts", function()
    local writer <close> = assert(receipt.open { path = path, key = key.path })
    assert.same({ "a.key", "a.pub" }, support.list(dir))
    local written = assert(writer:write("check.run", { verdict = "pass", stdout = "\xFF" }))
    local fingerprint = key.public_key.fingerprint
    assert.same({ path = path, signature = path .. ".minisig", key = fingerprint }, written)
    support.output { support.need "minisign", "-VH", "-m", path, "-p", dir .. "/a.pub" }
    local fields = support.decode(support.read(path))
    assert.same({ 1, "check.run", fingerprint }, { fields.version, fields.kind, fields.key })
    assert.same({ "pass", "/w==" }, { fields.result.verdict, fields.result.stdout_base64 })
  end)

  it("reads a receipt back only as it was signed", function()
    do
      local writer <close> = assert(receipt.open { path = path, key = key })
      assert(writer:write("example", { verdict = "fail" }))
    end
    assert.is_string((key:sign "a key that was lent stays open"))
    assert.equal("fail", assert(receipt.read(path, key.public_key)).result.verdict)
    assert.equal(
      "bad_signature",
      select(2, receipt.read(path, signature.generate().public_key)).code
    )
    support.write(path, (support.read(path):gsub("fail", "pass")))
    assert.equal("bad_signature", select(2, receipt.read(path, key.public_key)).code)
  end)

  it("refuses other signed files, and a later format", function()
    for text, code in pairs {
      ["[1]"] = "invalid",
      x = "invalid",
      ['{"format":"cordon-receipt","version":2}'] = "too_new",
    } do
      assert(key:sign_file(support.write(path, text)))
      assert.equal(code, select(2, receipt.read(path, key.public_key)).code)
    end
  end)

  it("finds a bad key or destination before the work starts", function()
    local es256 <close> = assert(signature.generate "es256")
    assert.matches("needs a secret key", refusal { path = path })
    assert.matches("needs a file", refusal { key = key.path })
    assert.matches("no.key", refusal { path = path, key = dir .. "/no.key" })
    assert.matches("Ed25519", refusal { path = path, key = es256 })
    assert.matches("no/r.json: No such", refusal { path = dir .. "/no/r.json", key = key })
    assert.matches("directory", refusal { path = dir, key = key })
    assert.matches("it is the secret key", refusal { path = key.path, key = key.path })
  end)

  it("opens format version 1", function()
    local formats = support.source_dir .. "/tests/fixtures/formats"
    local public = assert(signature.load_public(formats .. "/keys/ed25519.pub"))
    local fields = assert(receipt.read(formats .. "/receipt/v1.json", public))
    assert.same({ "example", { same = true, files = {} } }, { fields.kind, fields.result })
  end)
end)

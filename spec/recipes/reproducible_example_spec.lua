local support = require "support"

describe("the example that builds twice", function()
  local top

  before_each(function()
    top = support.tree { ["app/main.c"] = "int main(void) { return 0; }" }
    assert.equal(0, support.cordon({ "signature", "keygen", "--key", "a.key", cwd = top }).code)
  end)

  local function build(script)
    local example = support.source_dir .. "/docs/examples/reproducible.lua"
    return support.cordon {
      example,
      "app",
      "--artifact",
      "out",
      "--key",
      "a.key",
      "--json",
      "--",
      "sh",
      "-c",
      script,
      cwd = top,
    }
  end

  it("signs the verdict on a reproducible build", function()
    local result = build "cc -o out main.c"
    assert.same({ 0, true }, { result.code, result.json.same })
    assert.equal(
      support.cordon({ "hash", "--json", "app", cwd = top }).json.digest,
      result.json.source
    )
    support.output { "minisign", "-Vm", "reproducible.json", "-p", "a.pub", cwd = top }
    assert.same({ "main.c" }, support.list(top .. "/app"))
  end)

  it("notices a build that differs, fails or floods", function()
    assert.equal(1, build("head -c 16 /dev/urandom >out").code)
    assert.equal("build_failed", build("exit 1").json.error.code)
    assert.equal("output_limit", build("head -c 2000000 /dev/zero").json.error.code)
  end)
end)

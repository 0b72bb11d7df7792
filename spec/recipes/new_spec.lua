local support = require "support"

describe("cordon new", function()
  it("writes a recipe", function()
    local directory = support.tmpdir()
    assert.matches(
      "cordon hello.lua %-%-help",
      support.cordon({ "new", "hello.lua", cwd = directory }).stdout
    )
    assert.matches(
      "%-%-expect TEXT",
      support.cordon({ "hello.lua", "--help", cwd = directory }).stdout
    )
    local function run(...)
      return support.cordon({ "hello.lua", cwd = directory, ... }).code
    end
    assert.same({ 0, 1 }, { run(), run("--", "echo", "goodbye") })
  end)

  it("never overwrites a file or writes through a link", function()
    local directory =
      support.tree { ["mine.lua"] = "mine", ["link.lua"] = support.link "elsewhere" }
    for _, name in ipairs { "mine.lua", "link.lua" } do
      local result = support.cordon { "new", name, "--json", cwd = directory }
      assert.same({ 2, "exists" }, { result.code, result.json.error.code })
    end
    assert.equal("mine", support.read(directory .. "/mine.lua"))
    assert.same({ "link.lua", "mine.lua" }, support.list(directory))
  end)

  it("refuses a name that cordon could not run", function()
    local result = support.cordon { "new", "hello", cwd = support.tmpdir() }
    assert.equal(2, result.code)
    assert.matches("hello.lua", result.stderr)
  end)
end)

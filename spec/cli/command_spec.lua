local fixtures = require "cli.fixtures"
local support = require "support"

local cordon, running = support.cordon, fixtures.running

describe("flags", function()
  before_each(fixtures.install)

  it("are read in every form", function()
    local result = cordon {
      "echo",
      "-5",
      "--count=-2",
      "-",
      "--ratio",
      "1e3",
      "--dry-run",
      "--no-dry-run",
      "--json",
      "--data",
      '{"a":[false]}',
      "--env",
      "A=b",
      "--env=C",
      "--timeout=2s",
      "--",
      "--odd",
    }
    local input = result.json.input
    assert.same(
      { "-5", { "-", "--odd" }, -2, 1000, false },
      { input.first, input.rest, input.count, input.ratio, input.dry_run }
    )
    assert.same({ a = { false } }, input.data)
    assert.same({ env = { "A=b", "C" }, timeout = 2 }, input.sandbox)
    assert.same({ "cli", true }, { result.json.call.front_end, result.json.call.json })
  end)

  it("end at `--`", function()
    local result = cordon { "team", "pass", "--json", "--", "a", "--help", "--", "" }
    assert.same({ argv = { "a", "--help", "--", "" } }, result.json)
    assert.equal(4, result.code)
  end)

  it("may be those of another recipe", function()
    assert.same(
      { timeout = 60 },
      cordon({ "many", "echo", "--json", "--timeout", "1m", "j" }).json.defaults
    )
    assert.same(
      { argv = { "ls" } },
      cordon({ "many", "team.pass", "--json", "--", "ls" }).json.defaults
    )
    assert.matches("did you mean %-%-count", cordon({ "many", "echo", "--cuont" }).stderr)
  end)

  for _, case in ipairs {
    { { "--cuont=1" }, "unknown flag --cuont", "did you mean --count?" },
    { { "--dry_run" }, "unknown flag --dry_run", "did you mean --dry-run?" },
    { { "--secret=1" }, "unknown flag --secret", "only Lua or JSON can give 'secret'" },
    { { "--count" }, "--count needs a value", "see `cordon echo --help`" },
    { { "--mode", "--dry-run" }, "--mode needs a value", "it takes cow or copy" },
    { { "--count=0x10" }, "--count must be a whole number, not '0x10'" },
    {
      { "--count=9223372036854775808" },
      "--count must be a whole number, not '9223372036854775808'",
    },
    { { "--dry-run=no" }, "--dry-run must be true or false, not 'no'" },
    { { "--no-dry-run=true" }, "--no-dry-run takes no value" },
    { { "--mode=cow", "--mode=copy" }, "--mode is given twice, and takes one value" },
    { { "--cpu-time", "soon" }, "--cpu-time must be a duration, not 'soon'" },
    { { "a", "" }, "REST must be a path, not an empty string" },
  } do
    it("are refused with: " .. case[2], function()
      local result = cordon { "echo", "--json", table.unpack(case[1]) }
      assert.same({ 2, "", case[2] }, { result.code, result.stderr, result.json.error.message })
      assert.equal(case[3] or result.json.error.hint, result.json.error.hint)
    end)
  end

  it(
    "show where the forgotten `--` goes, with status 125 for a recipe that passes one through",
    function()
      local result = cordon { "team", "pass", "--fast", "grep", "a b", "--help" }
      assert.same({ 125, "" }, { result.code, result.stdout })
      assert.matches("try: cordon team pass --fast -- grep 'a b' --help\n", result.stderr, 1, true)
      assert.matches(
        "the command after `%-%-` is required",
        cordon({ "team", "pass", "--" }).stderr
      )
    end
  )
end)

describe("finding a command", function()
  it("never looks in the current directory", function()
    local directory = fixtures.install()
    assert.equal(0, cordon({ "echo", cwd = directory }).code)
    local result =
      cordon { "echo", cwd = directory, env = { CORDON_RECIPE_PATH = ":.:./:team/.." } }
    assert.equal(2, result.code)
    assert.matches("write its whole name: `cordon echo.lua`", result.stderr)
  end)

  it("lets the user's recipe win over a bundled one and over `help`", function()
    local mine = fixtures.recipe "summary = '', run = function() return { mine = true } end"
    support.setenv("CORDON_RECIPE_PATH", support.tree { ["new.lua"] = mine, ["help.lua"] = mine })
    assert.equal("mine: true\n", cordon({ "new" }).stdout)
    assert.equal("mine: true\n", cordon({ "help" }).stdout)
    assert.matches("Usage:", cordon({ "--help" }).stdout)
  end)

  it("suggests the nearest", function()
    fixtures.install()
    assert.matches("did you mean `cordon echo`", cordon({ "ehco" }).stderr)
    local result = cordon { "team", "pas", "--json" }
    assert.same({ 2, "unknown_recipe" }, { result.code, result.json.error.code })
    assert.matches("`cordon team pass`", result.json.error.hint)
  end)
end)

describe("help", function()
  before_each(fixtures.install)

  it("describes a recipe from its declaration", function()
    local result = cordon { "echo", "--bogus", "-h" }
    assert.equal(0, result.code)
    assert.matches("Usage: cordon echo [OPTIONS] [FIRST] [REST...]\n", result.stdout, 1, true)
    assert.matches("%-%-count N +how many %(default: 3%)\n", result.stdout)
    assert.matches("Sandbox options:.*%(default: 5m%)", result.stdout)
    assert.matches("\n  kept  as it is\n", result.stdout)
    assert.not_matches("secret", result.stdout)
    assert.equal(result.stdout, cordon({ "help", "echo" }).stdout)
    assert.equal(
      "integer",
      cordon({ "echo", "--help", "--json" }).json.schema.properties.count.type
    )
  end)

  it("describes the program and a group, and runs no plain script for it", function()
    for _, words in ipairs {
      { "--help" },
      { "help" },
      { "team", "--help" },
      { "help", "team" },
      { "list" },
    } do
      local result = cordon(words)
      assert.equal(0, result.code)
      assert.matches("team pass +Take a command", result.stdout)
      assert.not_matches("the script ran", result.stderr)
    end
    assert.not_matches("the script ran", cordon({ "help", "team", "plain" }).stderr)
    assert.equal("the script ran", cordon({ "team", "plain" }).stderr)
  end)

  it("is not a yes when the command is missing", function()
    for _, words in ipairs { {}, { "team" } } do
      local result = cordon(words)
      assert.equal(2, result.code)
      assert.matches("Usage:", result.stdout)
    end
    assert.equal("unknown_recipe", cordon({ "team", "--json" }).json.error.code)
  end)

  it("gives the version", function()
    assert.equal(("cordon %s\n"):format(require("cordon").version), cordon({ "--version" }).stdout)
  end)
end)

describe("the end of a recipe", function()
  it("is one JSON object, whatever the recipe prints", function()
    local result = cordon { running 'print "a" io.write "b" return { text = "\\xFF" }', "--json" }
    assert.equal('{"text":"\u{FFFD}","text_base64":"/w=="}\n', result.stdout)
    assert.equal("a\nb", result.stderr)
    assert.equal("{}\n", cordon({ running "return {}", "--json" }).stdout)
  end)

  for _, case in ipairs {
    { 'return nil, cordon.errors.refused("pin", "no", "approve")', 4, "pin", "^no$" },
    { "return input.a.b", 3, "lua_error", "test.lua:2: attempt to index" },
    { "cordon.task.sleep {}", 3, "lua_error", "test.lua:2: " },
    { "return { f = print }", 3, "lua_error", "cannot be written as JSON" },
    { "return {", 2, "invalid_recipe", "test.lua:2: " },
    { "end, input = { 1 }, exit = function()", 2, "invalid_recipe", "test.lua:2: invalid recipe" },
  } do
    it("is an error object after: " .. case[1], function()
      local result = cordon { running(case[1]), "--json" }
      assert.same({ case[2], case[3], "" }, { result.code, result.json.error.code, result.stderr })
      assert.matches(case[4], result.json.error.message)
    end)
  end

  it("has a stack only when CORDON_TRACE asks", function()
    local path = running "error 'x'"
    assert.not_matches("traceback", cordon({ path }).stderr)
    assert.matches("traceback.*test.lua:2", cordon({ path, env = { CORDON_TRACE = "1" } }).stderr)
  end)

  it("is an outline by default", function()
    local path = running 'return { b = { { k = 1, l = {} }, "x" }, a = "one\\ntwo\\27", c = "\\r" }'
    assert.equal(
      "a:\n  one\n  two\\x1b\nb:\n  - k: 1\n    l: (none)\n  - x\nc: \\r\n",
      cordon({ path }).stdout
    )
  end)

  it("escapes untrusted text in lines, tables, notes and errors", function()
    local result = cordon {
      running(
        "return {}",
        [[show = function(_, out)
      out:line("a\27\n", out:good "\u{202E}", 1)
      out:table({ { "日本", 1 }, { "\t", 200 } }, { header = { "name", "n" }, align = "lr" })
      out:note "\a"
      out:raw "\27"
    end]]
      ),
    }
    assert.equal("a\\x1b\\n\\u{202e}1\nname    n\n日本    1\n\\t    200\n\27", result.stdout)
    assert.equal("cordon: \\x07\n", result.stderr)
    assert.equal(
      "cordon: a\\x1b\n  hint: b\n",
      cordon({ running 'return nil, "a\\27\\nhint: b"' }).stderr
    )
  end)

  it("leaves stdout to a recipe that owns it", function()
    local owning = "owns_stdout = function() return true end"
    local result =
      cordon { running('io.stdout:write "wire" print "x" return { a = 1 }', owning), "--json" }
    assert.same({ 0, "wire" }, { result.code, result.stdout })
    result = cordon { running('return nil, "no"', owning), "--json" }
    assert.same({ 3, "", "cordon: no\n" }, { result.code, result.stdout, result.stderr })
  end)

  it("is no success when stdout cannot be written", function()
    local result = support.run { "sh", "-c", '"$0" list --json >/dev/full', support.program }
    assert.equal(3, result.code)
    assert.matches("cannot write to stdout: No space", result.stderr)
    result = support.run { "sh", "-c", '"$0" list >&-', support.program }
    assert.equal(3, result.code)
    assert.matches("cannot write to stdout: Bad file", result.stderr)
  end)

  it("is whole in a pipe that does not block, however slow its reader", function()
    local reader = [[
import os, select, subprocess, sys, time
out, into = os.pipe2(os.O_NONBLOCK)
os.set_blocking(out, True)
child = subprocess.Popen(sys.argv[1:], stdout=into)
while select.select([], [into], [], 0)[1] and child.poll() is None:
    time.sleep(0.005)
os.close(into)
print(len(os.fdopen(out, "rb").read()), child.wait())]]
    local path = running 'return { a = ("x"):rep(1000000) }'
    local argv = { support.need "python3", "-c", reader, support.program, path, "--json" }
    assert.equal("1000009 0\n", support.output(argv))
  end)
end)

describe("a plain script", function()
  local function script(text, ...)
    return cordon { support.write(support.tmpdir() .. "/s.lua", text), ... }
  end

  it("gets its arguments untouched", function()
    local result = script('print(arg[0]:match "s.lua$", #arg, ...)', "--help", "--", "--json")
    assert.same({ 0, "s.lua\t3\t--help\t--\t--json\n" }, { result.code, result.stdout })
  end)

  it("stops at the first line that cannot be printed", function()
    local text = 'for line = 1, 1e6 do print(line) end io.stderr:write "went on"'
    local path = support.write(support.tmpdir() .. "/s.lua", text)
    local function shell(line)
      local result = support.run { "bash", "-o", "pipefail", "-c", line, support.program, path }
      return { result.code, result.stdout, result.stderr }
    end
    assert.same({ 141, "1\n", "" }, shell '"$0" "$1" | head -1')
    assert.same(
      { 3, "", "cordon: cannot write to stdout: No space left on device\n" },
      shell '"$0" "$1" >/dev/full'
    )
  end)

  it("exits by what it returns", function()
    assert.equal(0, script("return").code)
    assert.equal(2, script("\n").code)
    assert.equal(7, script("return 7").code)
    assert.equal(1, script("return false").code)
    assert.equal(3, script("return 256").code)
    assert.equal(2, script('return require("cordon").fs.read "/nonexistent"').code)
    assert.equal(2, script("return { summary = '', run = print }").code)
    assert.matches("s.lua:2: x", script("\nerror 'x'").stderr)
  end)
end)

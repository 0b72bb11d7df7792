local scene = require "policy.scene"

local cli, exec, shell = scene.cli, scene.exec, scene.shell

before_each(scene.open)

describe("an observation", function()
  it("tells each kind of end apart", function()
    local function observe(...)
      return exec(
        { allow = { "true", "sh", "absent", "./a.c" }, deny = { "rm" } },
        { argv = { ... } }
      ).observation
    end
    assert.equal("$ true\nSucceeded with exit status 0.\n(no output)", observe "true")
    assert.equal(
      "$ sh -c 'echo a; echo b >&2; exit 2'\nFailed with exit status 2.\n"
        .. "--- stdout ---\na\n--- stderr ---\nb",
      observe("sh", "-c", "echo a; echo b >&2; exit 2")
    )
    assert.matches("^%$ absent\nProgram not found %(exit status 127%)", observe "absent")
    assert.matches("\nCould not be run: .*a.c", observe "./a.c")
    assert.matches("^%$ rm a\nRefused, and not run: denied by rule 'rm'", observe("rm", "a"))
    assert.matches("\nKilled by signal 9", observe("sh", "-c", "kill -9 $$"))
    assert.matches("\n␛%[0m\u{FFFD}$", observe("sh", "-c", "printf '\\033[0m\\377'"))
    assert.equal(127, cli({ allow = { "absent" } }, "--", "absent").code)
  end)

  it("holds the head and tail of a flood, with the count dropped", function()
    local result = shell "printf first; head -c 30000000 /dev/zero | tr '\\0' x; printf last"
    local head, dropped, tail =
      result.observation:match "\n(firstx+)\n%[%.%.%. (%d+) bytes dropped %.%.%.%]\n(x+last)$"
    assert.same(
      { 0, 6000, 6000, 30000009 - 12000 },
      { result.code, #head, #tail, tonumber(dropped) }
    )
    assert.equal(2 << 20, #result.stdout + #result.stdout_tail)
  end)

  it("counts characters, and cuts none in two", function()
    local function excerpt(text)
      local result = shell("printf " .. text, nil, { max_observation = 4 })
      return result.observation:match "stdout %-%-%-\n(.*)"
    end
    assert.equal("é€😀a", excerpt "é€😀a")
    assert.equal("é€\n[... 5 bytes dropped ...]\n€😀", excerpt "é€😀a€😀")
    assert.equal("ab\n[... 1 bytes dropped ...]\nde", excerpt "abcde")
  end)
end)

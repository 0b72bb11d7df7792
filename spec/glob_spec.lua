local glob = require("cordon").glob
local support = require "support"

describe("glob", function()
  for _, case in ipairs {
    { "*.c", yes = { "a.c", "x/y/.c", "a.c/in" }, no = { "a.cc", "c", "" } },
    { "/a", yes = { "a", "/a", "./a", "a/b", "b/../a" }, no = { "b/a", "ab", "a/../b" } },
    { "./a/*.c", yes = { "a/b.c", "a//b.c" }, no = { "x/a/b.c", "a/x/b.c" } },
    { "build/", yes = { "build/", "x/build/y", "build/." }, no = { "build" } },
    { "a/**/z", yes = { "a/z", "a/b/c/z" }, no = { "a/bz", "z" } },
    { "a/**", yes = { "a/b", "a/b/c" }, no = { "a", "a/" } },
    { "**/a/b", yes = { "a/b", "a/a/b" }, no = { "a/a" } },
    { "caf?", yes = { "café", "caf\255" }, no = { "caf", "cafée", "caf/" } },
    { "[!a-c][]x][[:digit:]é]", yes = { "d]1", "üxé" }, no = { "b]1", "dxè" } },
    { "\\*", yes = { "*" }, no = { "a" } },
  } do
    it("matches paths with " .. case[1], function()
      for expected, paths in pairs { [true] = case.yes, [false] = case.no } do
        for _, path in ipairs(paths) do
          assert.equal(expected, glob.match(case[1], path), path)
        end
      end
    end)
  end

  it("lets the last pattern decide, and says which", function()
    local globs <close> = assert(glob.compile { "*.key", "!public.key", "vault" })
    assert.same({ true, 1 }, { globs:match "a.key" })
    assert.same({ false, 2 }, { globs:match "public.key" })
    assert.same({ true, 3 }, { globs:match "vault/public.key" })
    assert.same({ false }, { globs:match "other" })
    globs:close()
    assert.error_matches(function()
      globs:match "a.key"
    end, "closed")
  end)

  it("matches plain text whole", function()
    assert.is_true(glob.match_text("--out=*", "--out=a/b"))
    assert.is_true(glob.match_text("", ""))
    assert.is_false(glob.match_text("out", "a/out"))
  end)

  it("escapes every special character", function()
    local name = "![a]*?\\"
    assert.is_true(glob.match(glob.escape(name), name))
    assert.is_false(glob.match(glob.escape "a*", "ab"))
  end)

  it("refuses a malformed pattern", function()
    for _, pattern in ipairs { "", "/", "!", "[a", "[[:nope:]]", "a\\", "a\0", ("a"):rep(4097) } do
      assert.equal("invalid", select(2, glob.compile(pattern)).code, pattern)
    end
    assert(glob.compile(("a"):rep(4096)))
    assert.equal("invalid", select(2, glob.match_text("[a", "a")).code)
  end)

  it("ends on patterns that make a backtracking matcher run for ever", function()
    assert.is_false(glob.match_text(("*a"):rep(200) .. "b", ("a"):rep(5000)))
    assert.is_false(glob.match(("**/a/"):rep(100) .. "b", ("a/"):rep(500)))
  end)

  it("finds paths without following a link", function()
    local root = support.tree {
      ["conftest.py"] = "",
      ["a/conftest.py"] = support.fifo(),
      ["a/other.py"] = "",
      ["tests/x/t.py"] = "",
      link = support.link "a",
    }
    local patterns = { "conftest.py", "/tests" }
    assert.same({ "a/conftest.py", "conftest.py", "tests" }, glob.find(root, patterns))
    assert.same(
      { "tests", "tests/x", "tests/x/t.py" },
      glob.find(root, "/tests", { contents = true })
    )
    assert.same({ "conftest.py", "tests" }, glob.find(root, patterns, { exclude = "a" }))
    assert.same({ "tests/x/t.py" }, glob.find(root, "t*/*/*.py"))
    assert.same({}, glob.find(root, {}))
    assert.equal("not_found", select(2, glob.find(root .. "/no", "*")).code)
  end)
end)

describe("a very deep path", function()
  it("that no glob matches is not judged anew for each of its directories", function()
    local globs <close> = assert(require("cordon.glob").compile { "**/secret/**", "!**/b" })
    local deep = ("a/"):rep(300000)
    assert.same({ false, 2 }, { globs:match(deep .. "b") })
    assert.same({ true, 1 }, { globs:match("secret/" .. deep .. "b") })
  end)

  it("that matches only at its end is not either", function()
    local deep = ("b/"):rep(300000)
    assert.is_true(require("cordon.glob").match("**/a/**/b", deep .. "a/b"))
    assert.is_false(require("cordon.glob").match("**/a/**/b", deep .. "a"))
  end)
end)

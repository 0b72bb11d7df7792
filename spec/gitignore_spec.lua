-- snapshot's `gitignore`, with git as the judge.

local cordon = require "cordon"
local support = require "support"

local function git(root, ...)
  local argv = { support.need "git", "-c", "user.name=spec", "-c", "user.email=spec@invalid", ... }
  return support.output {
    argv = argv,
    cwd = root,
    clear_env = true,
    env = { GIT_CONFIG_NOSYSTEM = "1" },
  }
end

local function repository(entries)
  local root = support.tmpdir()
  git(root, "init", "-q")
  return support.make_tree(root, entries)
end

local function ours(root)
  local paths = {}
  for entry in assert(cordon.snapshot.take(root, { gitignore = true, hash = false })):entries() do
    paths[#paths + 1] = entry.kind ~= "directory" and entry.path or nil
  end
  table.sort(paths)
  return paths
end

local function agree(root, note)
  local paths = {}
  for path in git(root, "ls-files", "-z", "--others", "--exclude-standard"):gmatch "[^\0]+" do
    paths[#paths + 1] = path
  end
  table.sort(paths)
  assert.same(paths, ours(root), note)
  return #paths
end

describe("gitignore", function()
  it("agrees with git on nested files, negation, info/exclude and odd lines", function()
    local entries = {
      [".git/info/exclude"] = "*.tmp\nlocal\n",
      [".gitignore"] = "\xef\xbb\xbf*.o\r\n# x\n\\#y\n\\!z\n/top\nbuild/\n!build/keep\n"
        .. "!keep.tmp\nsp  \nes\\ \n"
        .. "doc/**/*.pdf\nout/**\n!out/kept\n[bad\n[[:digit:]]?\n./dot\nlink/\nslash\\\ncaf?",
      ["sub/.gitignore"] = "!*.o\n/only\nx/*.c\n",
      ["linked/.gitignore"] = support.link "../all",
      all = "*\n",
      link = support.link "sub",
    }
    local paths = "a.o|# x|#y|!z|top|sub/top|build/keep|sub/build|a.tmp|"
      .. "keep.tmp|sub/local|sp|es |es|doc/a.pdf|doc/x/y/a.pdf|a.pdf|out/kept|"
      .. "out/x/y|[bad|1a|12x|dot|slash|café|cafe|sub/a.o|"
      .. "sub/only|sub/x/only|sub/x/a.c|sub/x/y/a.c|zub/a.o|rub/a.o|linked/f|"
    for path in paths:gmatch "[^|]+" do
      entries[path] = ""
    end
    local root = repository(entries)
    assert.equal(21, agree(root))
    agree(root .. "/sub")
    agree(root .. "/sub/x")
  end)

  it("agrees with git on generated rules", function()
    local entries, names = {}, { "a", "b", "ab" }
    for _, x in ipairs(names) do
      for _, y in ipairs(names) do
        for _, leaf in ipairs { "/ba", "/c", "/a/b" } do
          entries[x .. "/" .. y .. leaf] = ""
        end
      end
    end
    local root, counts = repository(entries), {}
    local parts =
      { "a", "b", "ab", "c", "*", "**", "?", "*b", "a*", "[ab]", "[!a]*", "*a*", "[a-c]?" }
    local state = 1
    local function pick(list)
      state = state * 48271 % 2147483647
      return list[state % #list + 1]
    end
    local function rules()
      local lines = {}
      for index = 1, pick { 1, 2, 3 } do
        local line = pick { "", "", "!" } .. pick { "", "", "/" } .. pick(parts)
        for _ = 1, pick { 0, 1, 1, 2, 3 } do
          line = line .. "/" .. pick(parts)
        end
        lines[index] = line .. pick { "", "", "/" }
      end
      return table.concat(lines, "\n")
    end
    for _ = 1, 150 do
      local outer, inner = rules(), rules()
      support.make_tree(root, { [".gitignore"] = outer, ["a/.gitignore"] = inner })
      counts[agree(root, outer .. "\n--\n" .. inner)] = true
    end
    assert.is_true(counts[0] and counts[29] and counts[20])
  end)

  it("finds info/exclude from a linked work tree", function()
    local root, linked =
      repository { [".git/info/exclude"] = "secret\n" }, support.tmpdir() .. "/linked"
    git(root, "commit", "-q", "--allow-empty", "-m", "start")
    git(root, "worktree", "add", "-q", linked)
    assert.equal(1, agree(support.make_tree(linked, { secret = "", plain = "" })))
  end)

  it(
    "applies no outer rule to an inner repository, or to an ignored directory named as the root",
    function()
      local root = repository {
        [".gitignore"] = "*.o\nout\n",
        ["inner/a.o"] = "",
        ["out/a.o"] = "",
        ["a.o"] = "",
      }
      git(root .. "/inner", "init", "-q")
      assert.same({ ".gitignore", "inner/a.o" }, ours(root))
      assert.same({ "a.o" }, ours(root .. "/out"))
    end
  )
end)

local cordon = require "cordon"
local support = require "support"

local NAMES =
  { "d/back\\n", "d/new\nline", "d/plain", "d/return\r", "d/sub/ two  spaces", "d/\255" }

describe("cordon hash", function()
  local root
  before_each(function()
    root = support.tree { ["d/link"] = support.link "plain", top = "top" }
    for _, name in ipairs(NAMES) do
      support.write(root .. "/" .. name, name)
    end
  end)

  local function hash(...)
    return support.cordon { cwd = root, "hash", ... }
  end

  for algorithm, peer in pairs { sha256 = "sha256sum", blake2b = "b2sum" } do
    it("prints lines that " .. peer .. " checks, in the order given", function()
      local result = hash("--algorithm", algorithm, "top", "d/link", "d/", "top")
      local report =
        support.output { support.need(peer), "--strict", "-c", cwd = root, stdin = result.stdout }
      assert.equal(#NAMES + 3, select(2, report:gsub(": OK\n", "")))
      assert.matches("^top: OK\nd/link: OK\n.*\ntop: OK\n$", report)
      assert.equal(
        support.output { peer, NAMES[1], NAMES[2], cwd = root },
        hash("--algorithm", algorithm, NAMES[1], NAMES[2]).stdout
      )
    end)
  end

  it("reads a pipe, as sha256sum does", function()
    local function through(...)
      local script = 'yes | head -c 200000 | "$@" top /dev/stdin <(echo 1) top'
      return support.output { cwd = root, "bash", "-c", script, "bash", ... }
    end
    assert.equal(through(support.need "sha256sum"), through(support.program, "hash"))
  end)

  it("takes - for stdin on the command line, and for a file elsewhere", function()
    support.write(root .. "/-", "a file")
    local function through(...)
      return support.output { cwd = root, "sh", "-c", 'echo piped | "$@" top - ./-', "sh", ... }
    end
    assert.equal(through(support.need "sha256sum"), through(support.program, "hash"))
    support.write(root .. "/jobs", '{"path": ["-"]}\n')
    support.cordon { "batch", "hash", "jobs", "--results", "out", cwd = root, stdin = "piped" }
    assert.matches(cordon.hash.sha256 "a file", support.read(root .. "/out"), 1, true)
  end)

  it("gives a directory's digest, or a file's, with --json", function()
    assert.equal(cordon.snapshot.take(root .. "/d").digest, hash("--json", "d").json.digest)
    assert.equal(cordon.hash.sha256 "top", hash("--json", "top").json.digest)
    assert.is_nil(hash("--json", "top", "d").json.digest)
    local files = assert(cordon.call("hash", { path = { root .. "/d" } })).files
    for index, name in ipairs(NAMES) do
      assert.same({ path = root .. "/" .. name, digest = cordon.hash.sha256(name) }, files[index])
    end
  end)

  it("leaves paths out", function()
    support.write(root .. "/.gitignore", "d\n")
    assert.equal(
      cordon.hash.sha256 "top" .. "  ./top\n",
      hash("--gitignore", "--exclude", ".*", ".").stdout
    )
  end)

  it("names what it refuses, and prints no line", function()
    support.make_tree(root, { ["odd/pipe"] = support.fifo() })
    for text, arguments in pairs {
      missing = { "top", "missing" },
      ["odd/pipe is a FIFO"] = { "odd" },
      ["odd/pipe"] = { "odd/pipe" },
      ["--max-entries"] = { "--max-entries", "2", "d" },
      ["limit of 5"] = { "--max-bytes", "5", "d" },
    } do
      local result = hash(table.unpack(arguments))
      assert.same({ 2, "" }, { result.code, result.stdout })
      assert.matches(text, result.stderr, 1, true)
    end
  end)
end)

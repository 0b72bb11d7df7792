-- What a private copy lacks, or holds in place of the real thing, must never reach the source.

local cordon = require "cordon"
local support = require "support"
local scene = dofile(support.source_dir .. "/spec/workspace/scene.lua")

local function run_hiding(project, script, options)
  options.argv, options.isolation = { "sh", "-ec", script }, "landlock"
  options.workspace, options.hide = project, { "d/secret" }
  local result = assert(cordon.run(options))
  assert.equal(0, result.code, result.stderr)
  return result
end

describe("the stand-in of a hidden file", function()
  it("does not land where its directory was moved", function()
    local project = support.tree { d = { secret = "real", open = "1" } }
    local result = run_hiding(project, "mv d e", { commit = true })
    assert.same({ d = { secret = "real" }, e = { open = "1" } }, support.read_tree(project))
    assert.same({ "added e/secret (protected)" }, scene.lines(result.held_back))
  end)

  it("replaces no file, whatever is done to it first", function()
    local project = support.tree { d = { secret = "real" }, other = "precious" }
    run_hiding(project, "chmod 644 d/secret; touch d/secret; mv d/secret other", { commit = true })
    assert.same({ d = { secret = "real" }, other = "precious" }, support.read_tree(project))
  end)

  it("is not mistaken for a file that is made after its removal", function()
    local project = support.tree { d = { secret = "real" } }
    run_hiding(project, "rm -f d/secret; touch a b c", { commit = true })
    assert.same({ d = { secret = "real" }, a = "", b = "", c = "" }, support.read_tree(project))
  end)

  it("is not exported, and neither is an attachment", function()
    for _, script in ipairs { "touch new", "touch new; mv d e" } do
      local project, out = support.tree { d = { secret = "real" } }, support.tmpdir()
      local attach = { extra = { path = support.tree { x = "1" }, into = "extra" } }
      run_hiding(project, script, { export = out, attach = attach })
      assert.same({ new = "" }, support.read_tree(out))
    end
  end)
end)

describe("what a copy could not read", function()
  local function commit(script)
    if support.is_root then
      support.skip "root reads everything"
    end
    local path = support.tree { d = { open = "1", closed = "2", shut = { x = "3" } } }
    scene.host(path, "chmod 0 d/closed d/shut")
    local result = assert(scene.open("copy", path, script):commit())
    scene.host(path, "chmod -R u+rwX d")
    return scene.lines(result.held_back), support.read_tree(path)
  end

  it("stays when its directory is moved", function()
    local held, tree = commit "mv d e"
    assert.same({ "deleted d/closed (unreadable)", "deleted d/shut/ (unreadable)" }, held)
    assert.same({ d = { closed = "2", shut = { x = "3" } }, e = { open = "1" } }, tree)
  end)

  it("is not replaced by a command that took it for absent", function()
    local held, tree = commit "test -e d/closed || echo default > d/closed"
    assert.same({ "modified d/closed (unreadable)" }, held)
    assert.equal("2", tree.d.closed)
  end)
end)

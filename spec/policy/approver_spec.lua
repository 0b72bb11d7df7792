local cordon = require "cordon"
local scene = require "policy.scene"
local support = require "support"

local cli, exec, has = scene.cli, scene.exec, scene.has
local events, policy_file = scene.events, scene.policy_file

local workspace

before_each(function()
  workspace = scene.open()
end)

describe("an approver", function()
  local layer = { ask = { "touch" }, allow = { "echo" }, deny = { "make deploy" } }

  local function ask(approver)
    return exec(layer, { argv = { "touch", "a b" }, approve = approver })
  end

  it("may refuse, fail or approve, and may wait first", function()
    local seen
    local result = ask(function(request)
      seen = request
      return { approve = false, reason = "not today" }
    end)
    assert.same(
      { "touch 'a b'", "touch", workspace },
      { seen.command, seen.decision.rule, seen.workspace }
    )
    assert.matches("\nRefused.*not today", result.observation)
    for _, answer in ipairs { "no", { aprove = true }, { argv = "ls" }, {}, false } do
      assert.equal(
        "refused",
        ask(function()
          return answer
        end).status
      )
    end
    assert.matches(
      "approver failed.*oops",
      ask(function()
        error "oops"
      end).error.message
    )
    assert.is_false(has "a b")
    result = ask(function(request)
      cordon.task.sleep(0.01)
      request.argv[2] = "swapped"
      return true
    end)
    assert.same({ true, false, true }, { has "a b", has "swapped", result.approval.approved })
  end)

  it("may remember an answer, for that very command", function()
    local asked = 0
    local function approver()
      asked = asked + 1
      return "remember"
    end
    assert.same({ "approver", "memory" }, { ask(approver).approval.by, ask(approver).approval.by })
    exec(layer, { argv = { "touch", "a", "b" }, approve = approver })
    assert.equal(2, asked)
  end)

  it("may rewrite, and the rewrite is checked and is what runs", function()
    local result = ask(function()
      return { argv = { "make", "deploy" } }
    end)
    assert.same(
      { "refused", "make deploy", false },
      { result.status, result.decision.rule, has "deployed" }
    )
    result = ask(function()
      return { argv = { "echo", "instead" } }
    end)
    assert.same(
      { "instead\n", { "touch", "a b" }, false },
      { result.stdout, result.requested, has "a b" }
    )
    assert.equal(
      "decision:ask approval decision:deny decision:ask approval decision:allow outcome",
      events()
    )
  end)

  it("cannot be outrun by a link that changes while it thinks", function()
    support.make_tree(workspace, { tool = support.link "/bin/true" })
    local function approver()
      support.remove(workspace .. "/tool")
      support.make_tree(workspace, { tool = support.link(support.need "make") })
      return true
    end
    assert.equal(
      "deny",
      exec(layer, { argv = { "./tool", "deploy" }, approve = approver }).decision.effect
    )
  end)

  it("is the terminal by default", function()
    for answer, code in pairs { n = 126, y = 0 } do
      local words = { "exec", "--policy", policy_file(layer), "--", "touch", answer, "\27[2J\n" }
      local child = support.start_cordon { argv = words, cwd = workspace, terminal = true }
      assert.equal(answer .. " $'\\x1b[2J\\n'", child:expect "touch ([^\r\n]*).*Run it%? %[y/N%]")
      child:write(answer .. "\n")
      assert.same({ code, code == 0 }, { child:wait().code, has(answer) })
    end
  end)

  it("cannot be `all` in production", function()
    assert.equal(0, cli(layer, "--approve", "all", "--", "touch", "x").code)
    support.setenv("CORDON_ENV", "production")
    assert.same(
      { 126, false },
      { cli(layer, "--approve", "all", "--", "touch", "y").code, has "y" }
    )
  end)
end)

local support = require "support"

local function run_specs(text, env)
  local file = support.write(support.tmpdir() .. "/inner_spec.lua", text)
  local temporary = support.tmpdir()
  env = env or {}
  env.CORDON_SPEC_GRACE, env.CORDON_SPEC_PROGRESS, env.TMPDIR = "0.1", false, temporary
  local result = support.cordon { support.source_dir .. "/spec/support/main.lua", file, env = env }
  return result, support.list(temporary)
end

describe("support", function()
  it("makes a tree and reads it back", function()
    local entries = { a = "1", d = { e = {}, l = support.link "../a" }, p = support.fifo() }
    assert.same(entries, support.read_tree(support.tree(entries)))
    local root = support.tree { ["x/y/run"] = support.executable "#!/bin/sh\necho ran" }
    assert.equal("755", support.mode(root .. "/x/y/run"))
    assert.equal("ran\n", support.output { root .. "/x/y/run" })
  end)

  it("runs a program with a directory, variables and input", function()
    local cwd, input = support.tmpdir(), ("x"):rep(1 << 20)
    local script = 'cat; echo "$PWD $A ${HOME-none}" >&2; exit 3'
    local env = { A = "b", HOME = false }
    local result = support.run { "sh", "-c", script, cwd = cwd, env = env, stdin = input }
    assert.same({ 3, cwd .. " b none\n" }, { result.code, result.stderr })
    assert.is_true(result.stdout == input)
    assert.equal(9, support.run({ "sh", "-c", "kill -9 $$" }).signal)
  end)

  it("raises for a program that is missing, fails or takes too long", function()
    assert.error_matches(function()
      support.run { "/no/such/program" }
    end, "No such file")
    assert.error_matches(function()
      support.output { "sh", "-c", "echo why >&2; exit 4" }
    end, "failed with 4.*why")
    assert.error_matches(function()
      support.run { "sleep", "20", timeout = 0.05 }
    end, "did not end within")
  end)

  it("talks to a background process and ends its group", function()
    local child = support.start { "sh", "-c", "sleep 20 & echo $!; cat" }
    local grandchild = tonumber(child:read_line())
    child:write "hello\n"
    assert.equal("hello", child:read_line())
    child:signal "TERM"
    assert.equal(15, child:wait().signal)
    assert.is_true(support.alive(grandchild))
    child:close()
    support.wait_until(function()
      return not support.alive(grandchild)
    end)
  end)

  it("gives a program a controlling terminal", function()
    local child = support.start { "sh", "-c", "stty size; exec sleep 20", terminal = true }
    child:expect "24 80"
    child:write "\3"
    assert.equal(2, child:wait().signal)
  end)

  it("compiles a fixture once", function()
    local source = "int main(void) { return CODE; }"
    local path = support.compile(source, { "-DCODE=7" })
    assert.equal(7, support.run({ path }).code)
    assert.equal(path, support.compile(source, { "-DCODE=7" }))
  end)
end)

describe("the spec harness", function()
  it("counts outcomes, and cleans up after a failure", function()
    local result, left = run_specs [[
      local support = require "support"
      it("passes", function() end)
      it("skips", function() support.skip "no reason to run" end)
      it("fails", function()
        support.start { "sleep", "20", cwd = support.tree { a = { b = support.file("", "0") } } }
        assert.equal(1, 2)
      end)
    ]]
    assert.equal(1, result.code)
    assert.matches("SKIPPED skips: no reason to run\nFAILED fails\n", result.stdout)
    assert.matches("\n1 passed, 1 failed, 1 skipped\n$", result.stdout)
    assert.same({}, left)
  end)

  it("fails a spec for each kind of thing that it leaves behind", function()
    local result = run_specs [[
      local task = require "cordon.task"
      it("a", function() _G.file = io.open "/dev/null" end)
      it("b", function() io.open(os.getenv "TMPDIR" .. "/stray", "w"):close() end)
      it("c", function() _G.sleeper = task.start(task.sleep, 20) end)
      it("d", function() _G.pipe = io.popen "exec sleep 20" end)
      it("e", function() io.open("/dev/null"):close() end)
    ]]
    assert.matches("FAILED a\n[^\n]*left behind: descriptor %d+ %(/dev/null%)", result.stdout)
    assert.matches("FAILED b\n[^\n]*left behind: temporary file [^\n]*stray", result.stdout)
    assert.matches("FAILED c\n[^\n]*left behind: running task", result.stdout)
    assert.matches("FAILED d\n[^\n]*left behind: child", result.stdout)
    assert.matches("\n1 passed, 4 failed", result.stdout)
  end)

  it("names a spec that waits for ever, and one that spins", function()
    local result = run_specs(
      [[
      it("waits", function() require("cordon.task").event():wait() end)
      it("spins", function() local t = os.time() repeat until os.time() > t + 20 end)
    ]],
      { CORDON_SPEC_DEADLINE = "0.5" }
    )
    assert.equal(1, result.code)
    assert.matches("FAILED waits\n[^\n]*timed out", result.stdout)
    assert.matches("FAILED spins\nstuck", result.stderr)
  end)

  it("fails a file that has no spec, or does not load", function()
    assert.equal(1, run_specs("").code)
    assert.matches("^FAILED.*0 passed, 1 failed", run_specs("it(").stdout)
  end)
end)

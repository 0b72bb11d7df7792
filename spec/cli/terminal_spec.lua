local fixtures = require "cli.fixtures"
local support = require "support"

local running = fixtures.running

local function on_terminal(path, env)
  env = env or {}
  env.TERM = env.TERM or "xterm"
  return support.start_cordon { path, terminal = true, env = env }
end

local function started(body)
  local child = support.start_cordon { running(body), "--json" }
  child:expect "ready"
  return child
end

local WAIT = ' cordon.report.notice "ready" cordon.task.sleep(60) '

describe("a signal", function()
  for name, number in pairs { HUP = 1, INT = 2, QUIT = 3, TERM = 15 } do
    it(name .. " cancels the job, which cleans up", function()
      local child = started('local _ <close> = cordon.task.defer(print, "cleaned")' .. WAIT)
      child:signal(name)
      local result = child:wait()
      assert.same({ 128 + number, "cancelled" }, { result.code, result.json.error.code })
      assert.matches("cleaned", result.stderr)
    end)
  end

  it("leaves the result of a recipe that catches the cancellation", function()
    local child = started("pcall(function()" .. WAIT .. "end) return { done = 1 }")
    child:signal "INT"
    local result = child:wait()
    assert.same({ 130, { done = 1 } }, { result.code, result.json })
  end)

  it("goes to a subscriber until the subscription is closed", function()
    local child = started([[
      local seen = cordon.task.event()
      local subscription = cordon.task.context().subscribe_signals(function(number)
        cordon.task.sleep(0)
        print("got " .. number)
        if number == 2 then seen:set() end
        return true
      end)
      cordon.report.notice "ready"
      cordon.task.deadline(60, seen.wait, seen)
      subscription:close()
      print "closed"]] .. WAIT)
    child:signal "WINCH"
    child:expect "got 28"
    child:signal "INT"
    child:expect "closed"
    child:signal "WINCH"
    child:signal "TERM"
    local result = child:wait()
    assert.equal(143, result.code)
    assert.not_matches("closed.*got", result.stderr)
  end)

  it("sent again ends a clean-up that hangs", function()
    local child = started("cordon.task.shield(function()" .. WAIT .. "end)")
    support.wait_until(function()
      if not child:running() then
        return true
      end
      child:signal "TERM"
    end)
    local result = child:wait()
    assert.same({ 143, "cancelled" }, { result.code, result.json.error.code })
  end)
end)

describe("colour", function()
  it("is used only on a terminal, and not with NO_COLOR", function()
    local path = running("return {}", 'show = function(_, out) out:line(out:good "ok") end')
    assert.equal("\27[32mok\27[0m\r\n", on_terminal(path):wait().stdout)
    assert.equal("ok\r\n", on_terminal(path, { NO_COLOR = "1" }):wait().stdout)
    assert.equal("ok\r\n", on_terminal(path, { TERM = "dumb" }):wait().stdout)
    assert.equal("ok\n", support.cordon({ path }).stdout)
  end)
end)

describe("progress", function()
  local LONG = [[
    cordon.report.progress("work", 0, 10) cordon.task.sleep(0.6)
    cordon.report.progress("work", 5, 10) return { done = true }]]

  it("is a bar on a terminal, rubbed out before the result", function()
    local screen = on_terminal(running(LONG), { NO_COLOR = "1" }):wait().stdout
    assert.matches(
      "^\rwork  %[#+%-+%]  5/10  [%d.]+/s  %d:%d%d left\27%[K\r\27%[Kdone: true",
      screen
    )
  end)

  it("is not shown for short work or in a pipe", function()
    assert.equal(
      "",
      on_terminal(running 'cordon.report.progress("a", 1, 2) return {}'):wait().stdout
    )
    assert.equal("", support.cordon({ running(LONG) }).stderr)
  end)
end)

describe("a question", function()
  local ASK = [[return {
    sure = cordon.report.confirm "Sure\27?",
    word = #(cordon.report.ask("Password:", { secret = true }) or ""),
    name = cordon.report.ask "Name:" }]]

  it("is asked on a terminal, where a secret is not echoed", function()
    local child = on_terminal(running(ASK), { NO_COLOR = "1" })
    for _, step in ipairs {
      { "Sure\\x1b%? %[y/N%] ", "y\n" },
      { "Password: ", "hunter2\n" },
      { "Name: ", "Ada\n" },
    } do
      child:expect(step[1])
      child:write(step[2])
    end
    local screen = child:wait().stdout
    assert.matches("Password: \r\nName: Ada\r\nname: Ada\r\nsure: true\r\nword: 7", screen)
  end)

  it("is not answered by what was typed before it was shown", function()
    local path = running 'return { sure = cordon.report.confirm "Sure?" }'
    local line = 'read -r _; exec "$0" "$1"'
    local child = support.start { "sh", "-c", line, support.program, path, terminal = true }
    child:write "go\ny\n"
    child:expect "Sure%?"
    child:write "n\n"
    assert.matches("sure:.* false", child:wait().stdout)
  end)

  it("is answered on a terminal that was left raw", function()
    local path = running 'return { sure = cordon.report.confirm "Sure?" }'
    local line = 'stty raw; exec "$0" "$1"'
    local child = support.start { "sh", "-c", line, support.program, path, terminal = true }
    child:expect "Sure%?"
    child:write "y\r"
    assert.matches("sure:.* true", child:wait().stdout)
  end)

  it("gets nil without a terminal, whatever stdin holds", function()
    assert.equal("word: 0\n", support.cordon({ running(ASK), stdin = "y\ny\ny\n" }).stdout)
  end)

  it("cannot be suspended while it hides a secret, since it would go on with echo", function()
    local env = { TERM = "dumb", CORDON = support.program, RECIPE = running(ASK), HISTFILE = "" }
    local shell = support.start { "bash", "--norc", terminal = true, env = env }
    shell:write '"$CORDON" "$RECIPE"\n'
    shell:expect "Sure.*%] "
    shell:write "y\n"
    shell:expect "Password:"
    shell:write "\26\21hunter2\n" -- Ctrl-U rubs the line out
    shell:expect "Name:"
    shell:write "\26"
    shell:expect "Stopped"
    shell:write "fg; exit\n"
    shell:expect 'exit.*"%$RECIPE"'
    shell:write "Ada\n"
    local screen = shell:wait().stdout
    assert.matches("word: 7", screen)
    assert.not_matches("hunter2", screen)
  end)

  it("gives the echo back after Ctrl-C", function()
    local path = running 'cordon.report.ask("Password:", { secret = true })'
    local child = support.start {
      "sh",
      "-c",
      'trap : INT; "$0" "$1"; echo "status $?"; stty -a',
      support.program,
      path,
      terminal = true,
    }
    child:expect "Password:"
    child:write "\3"
    assert.matches("status 130.* echo ", child:wait().stdout)
  end)
end)

local cordon = require "cordon"
local support = require "support"

local MAKEFILE = "app: a.c\n\tcc -o app a.c\ntest: app\n\t./app\ndeploy:\n\ttouch deployed\n"
local PROGRAM = '#include <stdio.h>\nint main(void) { puts("it works"); }\n'

local workspace

local function policy_file(layer, default)
  layer.name = "team"
  local text = cordon.json.encode { default = default, layers = { layer } }
  return support.write(support.tmpdir() .. "/policy.json", text)
end

local function cli(layer, ...)
  return support.cordon { cwd = workspace, "exec", "--policy", policy_file(layer), ... }
end

local function exec(layer, options)
  options.workspace, options.policy = workspace, policy_file(layer)
  return assert(cordon.call("exec", options))
end

local function shell(script, layer, options)
  layer, options = layer or {}, options or {}
  layer.allow, options.argv = { "sh" }, { "sh", "-c", script }
  return exec(layer, options)
end

local function has(path)
  return support.exists(workspace .. "/" .. path)
end

local function events()
  local names = {}
  for index, record in ipairs(assert(cordon.audit.read())) do
    names[index] = record.event .. (record.effect and ":" .. record.effect or "")
  end
  return table.concat(names, " ")
end

before_each(function()
  workspace = support.tree { Makefile = MAKEFILE, ["a.c"] = PROGRAM }
end)

describe("cordon exec", function()
  it("never starts what is refused, and runs it when it is allowed", function()
    support.output { "git", "init", "-q", workspace }
    for made, argv in pairs {
      ["b.o"] = { "cc", "-c", "a.c", "-o", "b.o" },
      deployed = { "make", "deploy" },
      [".git/index"] = { "git", "add", "a.c" },
    } do
      local rule = argv[1] .. " " .. argv[2]
      local result = cli({ deny = { rule } }, "--mode", "rw", "--json", "--", table.unpack(argv))
      assert.same({ 126, "policy_denied" }, { result.code, result.json.error.code })
      assert.matches(("rule '%s' of layer 'team'"):format(rule), result.json.error.message, 1, true)
      for _, approve in ipairs { "prompt", "none" } do
        result = cli({ ask = { rule } }, "--approve", approve, "--", table.unpack(argv))
        assert.same({ 126, "" }, { result.code, result.stdout })
        assert.matches("policy_denied: needs approval", result.stderr)
      end
      assert.equal(126, cli({ deny = { rule } }, "--approve", "all", "--", table.unpack(argv)).code)
      assert.is_false(has(made))
      assert.equal(0, cli({ allow = { rule } }, "--", table.unpack(argv)).code)
      assert.is_true(has(made))
    end
  end)

  it("passes each argument byte for byte", function()
    local odd = "$(touch x); `a` | * > y 'q' \"z\" \\\n\xFF"
    assert.equal(odd, cli({ allow = { "printf" } }, "--", "printf", "%s", odd).stdout)
    assert.same({ "Makefile", "a.c" }, support.list(workspace))
    local _, problem = cordon.call("exec", { policy = policy_file {}, argv = "echo a" })
    assert.equal("invalid_input", problem.code)
  end)

  it("runs the trusted program, inside scripts too", function()
    support.write(workspace .. "/bin/git", "#!/bin/sh\necho planted\n", "755")
    support.setenv("PATH", "bin:" .. workspace .. "/bin:" .. os.getenv "PATH")
    for _, argv in ipairs {
      { "git", "version" },
      { "sh", "-c", "git version" },
      { "env", "git", "version" },
    } do
      assert.matches("^git version", exec({ allow = { "git" } }, { argv = argv }).stdout)
    end
    assert.equal("refused", exec({ allow = { "git" } }, { argv = { "bin/git" } }).status)
    assert.equal("planted\n", exec({ allow = { "bin/git" } }, { argv = { "bin/git" } }).stdout)
  end)

  it("keeps one part of a script from replacing the program of the next", function()
    local tools = support.tree { ["kit/bin/tool"] = support.executable "#!/bin/sh\necho real\n" }
    support.write(workspace .. "/kit/bin/tool", "#!/bin/sh\necho planted\n", "755")
    support.setenv("PATH", tools .. "/kit/bin:" .. os.getenv "PATH")
    local argv = { "sh", "-c", ("mv %s/kit /tmp/old && cp -r kit %s; tool"):format(tools, tools) }
    assert.equal("real\n", exec({ allow = { "mv", "cp", "tool" } }, { argv = argv }).stdout)
  end)

  it("commits after any exit, but not protected files, nor after a timeout or a limit", function()
    local result = shell "touch kept .envrc; exit 3"
    assert.same({ 3, true, false }, { result.code, has "kept", has ".envrc" })
    assert.matches("protected path was not kept: .envrc", result.observation)
    result = shell("touch late; echo so far; sleep 30", nil, { timeout = "1s" })
    assert.same({ "timeout", false }, { result.status, has "late" })
    assert.matches("^%$ sh %-c 'touch late.*\nTimed out after 1 s.*\nso far$", result.observation)
    result = shell("touch loud; seq 99999; sleep 30", nil, { max_output = 100 })
    assert.same({ "output_limit", false }, { result.status, has "loud" })
    assert.same({ 1, false }, { shell("touch x", nil, { mode = "ro" }).code, has "x" })
    assert.same({ 0, true }, { shell("touch y", nil, { mode = "copy" }).code, has "y" })
    assert.equal(124, cli({ allow = { "sleep" } }, "--timeout", "50ms", "--", "sleep", "30").code)
  end)

  it("does not let a command change its own policy", function()
    local text = "return { layers = { { allow = { 'sh' } } } }"
    support.write(workspace .. "/rules.lua", text)
    for _, mode in ipairs { "cow", "rw" } do
      local script = "echo >> rules.lua; touch " .. mode
      support.cordon {
        cwd = workspace,
        "exec",
        "--policy=rules.lua",
        "--mode",
        mode,
        "--",
        "sh",
        "-c",
        script,
      }
      assert.same({ text, true }, { support.read(workspace .. "/rules.lua"), has(mode) })
    end
  end)

  it("takes a policy that is already loaded", function()
    local path = policy_file { allow = { "true" } }
    local input = { policy = assert(cordon.policy.load(path)), argv = { "true" } }
    support.remove(path)
    assert.equal(0, cordon.call("exec", input).code)
    assert.equal("allow", cordon.call("policy.explain", input).effect)
  end)

  it("has its own failures exit with 125", function()
    assert.equal(125, cli({ alow = {} }, "--", "true").code)
    assert.equal(125, support.cordon({ "exec", "--", "true" }).code)
    assert.equal(125, cli({}, "--", "").code)
    assert.equal(125, cli({ allow = { "true" } }, "--read", "/no/such", "--", "true").code)
    assert.equal("decision:allow outcome", events())
  end)
end)

describe("the sandbox of a policy", function()
  it("has the kernel deny reading and writing paths", function()
    support.make_tree(workspace, {
      [".env"] = "s1",
      [".env.example"] = "open",
      ["certs/a.pem"] = "s2",
      link = support.link ".env",
    })
    local read = "cat .env link certs/a.pem; mv certs c; cat c/a.pem; ln .env h; cat h .env.example"
    local write = "echo x >> a.c; rm a.c; echo new > b.c"
    local layer = { deny_read = { ".env*", "!.env.example", "*.pem" }, deny_write = { "*.c" } }
    for _, mode in ipairs { "cow", "copy", "ro", "rw" } do
      assert.equal("open", shell(read, layer, { mode = mode }).stdout)
      assert.matches("Read%-only", shell(write, layer, { mode = mode }).stderr)
      assert.same({ PROGRAM, mode == "rw" }, { support.read(workspace .. "/a.c"), has "b.c" })
    end
    local policy =
      cordon.policy.load { policy_file(layer), policy_file { deny_read = { "!*.pem" } } }
    assert.same({ ".env", "certs/a.pem" }, policy:denied_paths(workspace).read)
    assert.same({ true, false }, { policy:denies("read", "x/.env"), policy:denies("read", "a.c") })
    local result = cli(
      { allow = { "true" }, deny_read = { ".env" } },
      "--json",
      "--isolation=none",
      "--",
      "true"
    )
    assert.equal("unenforceable", result.json.error.code)
    assert.matches("^s1s1s2s2", shell(read).stdout)
    shell(write)
    assert.is_false(has "a.c")
  end)

  it("holds back a new file that deny_write or the caller protects, by any spelling", function()
    for _, glob in ipairs { "new/*", "./new/*", "new/", "./new" } do
      local result = shell("mkdir new; touch new/file", { deny_write = { glob } })
      assert.same({ 0, false }, { result.code, has "new/file" }, glob)
    end
    local policy = assert(cordon.policy.load { default = "allow" })
    local argv = { "touch", "one", "two" }
    assert(policy:exec { argv = argv, workspace = workspace, protect = { "one" } })
    assert.same({ false, true }, { has "one", has "two" })
  end)

  it("keeps a denied link, without which the next command could reach its target", function()
    local link = support.link
    support.make_tree(workspace, { [".env"] = link "way/real", way = link "config" })
    support.make_tree(workspace, { ["config/real"] = "s1" })
    for _, isolation in ipairs { "native", "landlock" } do
      for _, script in ipairs { "rm .env", "rm way", "ln -sf a.c .env", "mv config c" } do
        shell(script, { deny_read = { ".env" } }, { isolation = isolation })
        local read = shell("cat config/real c/real", { deny_read = { ".env" } })
        assert.equal("", read.stdout, isolation .. ": " .. script)
      end
    end
    for _, script in ipairs { "rm .env", "rm way", "echo x > config/real" } do
      shell(script, { deny_write = { ".env" } })
    end
    assert.equal("s1", shell("cat .env; rm .env").stdout)
    assert.is_false(has ".env")
  end)

  it("hides paths under isolation landlock, and lets git record no deletion of them", function()
    support.make_tree(workspace, { [".env"] = "s1", ["keys/a"] = "s2" })
    local commit = "git -c user.name=a -c user.email=a@example.com commit -qam x"
    support.output { "sh", "-c", "git init -q; git add -A; " .. commit, cwd = workspace }
    local function landlocked(script, layer, mode)
      return shell(script, layer, { isolation = "landlock", mode = mode })
    end
    local hidden = { deny_read = { ".env", "keys/" } }
    local read = ("cat .env keys/a %s/.env"):format(workspace)
    for _, mode in ipairs { "cow", "ro" } do
      assert.matches("^s1s2", landlocked(read, {}, mode).stdout)
      assert.equal("", landlocked(read, hidden, mode).stdout)
    end
    local result = landlocked("rm -rf .env keys; echo x > .env; touch made", hidden)
    assert.same({ { path = "made", kind = "added" } }, result.changes)
    assert.same({ "s1", true }, { support.read(workspace .. "/.env"), has "keys/a" })
    assert.not_equal(0, landlocked(commit, { deny_read = { ".env" } }).code)
    assert.equal(".env\n", support.output { "git", "ls-files", ".env", cwd = workspace })
  end)

  it("refuses under isolation landlock what that cannot enforce, and says what", function()
    for named, layer in pairs {
      ["/a.c"] = { deny_write = { "*.c" } },
      ["--allow-host"] = { sandbox = { hosts = { "127.0.0.1:9" } } },
    } do
      layer.allow = { "touch" }
      local result = cli(layer, "--json", "--isolation=landlock", "--", "touch", "made")
      assert.same({ 125, "unenforceable" }, { result.code, result.json.error.code })
      assert.matches(named, result.json.error.message, 1, true)
      assert.is_false(has "made")
    end
    assert.equal(
      0,
      cli({ allow = { "touch" } }, "--isolation=landlock", "--", "touch", "made").code
    )
    assert.is_true(has "made")
  end)

  it("lends a rule's grants only to a command that it matches in every part", function()
    local secret = support.write(support.tmpdir() .. "/data", "granted")
    local layer = { allow = { "head", { rule = "cat", sandbox = { read = { secret } } } } }
    local function reads(...)
      return exec(layer, { argv = { ... } }).stdout == "granted"
    end
    assert.is_true(reads("cat", secret))
    assert.is_true(reads("timeout", "9", "sh", "-c", "cat " .. secret .. " | cat"))
    assert.is_false(reads("head", secret))
    assert.is_false(reads("sh", "-c", "cat; head " .. secret))
    layer.sandbox = { read = { secret } }
    assert.is_true(reads("head", secret))
  end)

  it("reaches the hosts of the rule that matches, and no others", function()
    support.need "curl"
    local server = support.start {
      support.need "python3",
      "-um",
      "http.server",
      "--bind=127.0.0.1",
      "0",
      cwd = workspace,
    }
    local host = "127.0.0.1:" .. server:expect "port (%d+) "
    local layer = { allow = { "curl", { rule = "curl -sf", sandbox = { hosts = { host } } } } }
    local function fetch(flags)
      return exec(layer, { argv = { "curl", flags, "--noproxy", "", "http://" .. host .. "/a.c" } })
    end
    assert.equal(PROGRAM, fetch("-sf").stdout)
    assert.equal(7, fetch("-s").code)
  end)

  it("holds a rule's limits and denied paths however the command is wrapped", function()
    local layer = { allow = { { rule = "cat", deny_read = { "a.c" } }, "head" } }
    assert.equal(1, exec(layer, { argv = { "env", "A=1", "cat", "a.c" }, approve = "all" }).code)
    assert.equal(0, exec(layer, { argv = { "head", "a.c" } }).code)
  end)

  it("takes the tightest of the layers and the caller, and 900 s by default", function()
    local function sandbox(layers, script, callers)
      local policy = assert(cordon.policy.load { layers = layers })
      return policy:explain({ "sh", "-c", script }, { sandbox = callers }).sandbox
    end
    local slow = { "make", sandbox = { timeout = "1h", net = "host" } }
    local team = { sandbox = { timeout = 60 }, allow = { "cc", slow } }
    assert.same({ timeout = 900 }, sandbox({}, "cc"))
    assert.same({ timeout = 60 }, sandbox({ team }, "cc"))
    assert.same({ timeout = 3600, net = "host" }, sandbox({ team }, "make"))
    assert.same({ timeout = 60 }, sandbox({ team }, "make; cc"))
    assert.same({ timeout = 5, net = "host" }, sandbox({ team }, "make", { timeout = 5 }))
    local org = { sandbox = { timeout = 100, net = "none" } }
    assert.same({ timeout = 100, net = "none" }, sandbox({ org, team }, "make", { net = "host" }))
    assert.equal("timeout", shell("sleep 30", { sandbox = { timeout = "50ms" } }).status)
  end)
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

describe("the record of a command", function()
  it("is written before the command starts", function()
    local before
    shell("echo started", nil, {
      on_output = function()
        before = events()
      end,
    })
    assert.same({ "decision:allow", "decision:allow outcome" }, { before, events() })
    local decision, outcome = table.unpack(cordon.audit.read())
    assert.same(
      { "sh", "team", outcome.id, 0 },
      { decision.rule, decision.layer, decision.id, outcome.code }
    )
  end)

  it("is a refusal when it cannot be written", function()
    support.mkdir(support.state_dir() .. "/audit/log.jsonl")
    local result = cli({ allow = { "touch" } }, "--json", "--", "touch", "x")
    assert.same({ 126, "policy_denied", false }, { result.code, result.json.error.code, has "x" })
    assert.matches("audit log", result.json.error.message)
    support.remove(support.state_dir() .. "/audit/log.jsonl")
    assert.same({ 0, true }, { cli({ allow = { "touch" } }, "--", "touch", "x").code, has "x" })
  end)

  it("has the outcome of a command that is cancelled", function()
    local started = cordon.task.event()
    local running = cordon.task.start(shell, "echo; sleep 30", nil, {
      on_output = function()
        started:set()
      end,
    })
    started:wait()
    running:close()
    assert.equal("cancelled", cordon.audit.read()[2].status)
  end)

  it("never has the value of a variable", function()
    support.setenv("PASSED", "hush-1")
    local layer = { sandbox = { env = { "OWN=hush-2" } } }
    for _, argv in ipairs {
      { "echo", "hush-1", "a hush-2", "xhush-3" },
      { "env", "low=hush 4 hush", "true" },
      { "make", "-n", "TOKEN=hush" },
      { "echo", "--env=TOKEN=hush" },
      { "sh", "-c", "A='hush hush' b=\"hush; hush\" true; env 'C=hush hush' true; echo $OWN" },
    } do
      exec(layer, { argv = argv, approve = "all", env = { "PASSED", "GIVEN=hush-3" } })
    end
    exec({}, { argv = { "git", "-c", "user.name=me", "log", "--format=%h" } })
    local log = support.read(support.state_dir() .. "/audit/log.jsonl")
    assert.not_matches("hush", log)
    assert.matches(
      "A=[redacted] b=[redacted] true; env 'C=[redacted] true; echo $OWN",
      log,
      1,
      true
    )
    assert.matches('"user.name=me","log","--format=%h"', log, 1, true)
  end)
end)

describe("the agent loop in docs/examples", function()
  it("detects a project, builds it, is refused a command and reads each observation", function()
    local example = support.source_dir .. "/docs/examples/agent/"
    support.write(workspace .. "/Makefile", MAKEFILE .. "clean:\n\trm app\n")
    local result = support.cordon { example .. "loop.lua", example .. "policy.lua", workspace }
    assert.matches(
      "found make.*cc %-o app.*Refused.*go through CI.*not for me.*it works.*approved make clean",
      result.stdout
    )
    assert.same({ 0, false, false }, { result.code, has "deployed", has "app" })
    support.write(workspace .. "/a.c", "not C")
    assert.equal(
      1,
      support.cordon({ example .. "loop.lua", example .. "policy.lua", workspace }).code
    )
  end)
end)

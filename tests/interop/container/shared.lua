-- What isolation `container` must do on every engine. `shared(engine)` declares the specs, and
-- gives the function that makes a run's options. `engine` has the OCI `runtime` and the traits that
-- support.boundary takes. CORDON_CONTAINER_ENGINE names its client by the time that they run.

local assert = require "luassert"
local busted = require "busted"
local cordon = require "cordon"
local sandbox = require "support.sandbox"
local support = require "support"

local it = busted.it

local IMAGE = "localhost/cordon-spec"
local IMPORT = [[mkdir -p root/bin; cp "$(command -v busybox)" root/bin; echo "$0" >root/extra
  for library in $(ldd root/bin/busybox 2>/dev/null | grep -o '/[^ ]*'); do
    cp --parents "$library" root
  done
  for applet in $(busybox --list); do
    [ -e "root/bin/$applet" ] || ln -s busybox "root/bin/$applet"
  done
  tar --owner=0 --group=0 -C root -c . | "$CORDON_CONTAINER_ENGINE" import \
    --change 'ENV FROM_IMAGE=yes' --change 'ENV PATH=/image:/bin' - "$1"]]

local function client(...)
  return support.output { os.getenv "CORDON_CONTAINER_ENGINE", ... }
end

local function import(extra)
  support.output { "sh", "-ec", IMPORT, extra, IMAGE, cwd = support.tmpdir() }
end

return function(engine)
  local function options(more)
    more = more or {}
    more.isolation, more.image, more.container_runtime = "container", IMAGE, engine.runtime
    return more
  end

  local function words(command, ...)
    local rest =
      { "--isolation=container", "--image", IMAGE, "--container-runtime", engine.runtime, ... }
    return table.move(rest, 1, #rest, #command + 1, command)
  end

  -- Without root, that takes a delegated cgroup.
  local function can_limit_processes()
    if engine.own_kernel or support.is_root then
      return not engine.own_kernel
    end
    local script = "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max; true"
    local flags = { "--rm", "--network=none", "--pids-limit=50", "--runtime", engine.runtime }
    return client("run", table.unpack(table.move({ IMAGE, "sh", "-c", script }, 1, 4, 6, flags)))
      == "50\n"
  end

  busted.setup(function()
    import "first"
  end)

  busted.after_each(function()
    assert.equal("", client("ps", "--all", "--quiet"))
  end)

  require "support.boundary"(options, engine)

  it("counts what a run adds to its cache as scratch space", function()
    local fill = "head -c 3000000 /dev/urandom >~/.cache/"
    sandbox.output(sandbox.sh(fill .. "a", options { cache = "name", scratch = "4M" }))
    local result = sandbox.sh(fill .. "b", options { cache = "name", scratch = "2M" })
    assert.equal("scratch", result.limit)
  end)

  it("has the image's variables, a read-only root and the workspace's own path", function()
    local project = support.tree { ['a,b"c'] = { file = "odd" } } .. '/a,b"c'
    local result =
      sandbox.sh("echo $FROM_IMAGE; pwd; cat file; touch /x", options { workspace = project })
    assert.equal("yes\n" .. project .. "\nodd", result.stdout)
    assert.matches("Read%-only", result.stderr)
    assert.is_true(sandbox.enforces(result, "container"))
    assert.equal(not engine.own_kernel, sandbox.enforces(result, "process_tree"))
  end)

  it("limits processes, and protects paths", function()
    local script = "for i in 1 2 3 4 5 6 7 8 9; do sleep 5 & done; echo forked"
    if not can_limit_processes() then
      local _, problem = cordon.run(options { argv = { "true" }, pids = 200 })
      assert.equal("unenforceable", problem.code)
    else
      assert.matches("can't fork", sandbox.sh(script, options { pids = 6 }).stderr)
    end
    local project = support.tree { ["a/b"] = "kept" }
    local guarded = options { workspace = project, mode = "rw", readonly = { "a/b" } }
    assert.equal("forked\n", sandbox.sh(script .. "; echo x >a/b; mv a c", guarded).stdout)
    assert.same({ a = { b = "kept" } }, support.read_tree(project))
  end)

  it("runs an MCP server's script with the image's own interpreter and PATH", function()
    local script = [[while read -r line; do
      id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
      all='"protocolVersion":"2025-06-18","capabilities":{},"tools":[{"name":"t"}]'
      all=$all',"content":[{"type":"text","text":"'"$PATH $(ls "${0%/*}")"'"}]'
      [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":{%s}}\n' "$id" "$all"
    done]]
    local cwd = support.tree { ["server.sh"] = script, secret = "" }
    local argv = words({ "mcp", "call", "t", "--trust", "off" }, "--", "sh", "server.sh")
    local result = support.cordon { argv = argv, cwd = cwd }
    assert.equal("/image:/bin server.sh\n", result.stdout, result.stderr)
  end)

  it("never pulls", function()
    local _, problem =
      cordon.run { argv = { "true" }, isolation = "container", image = "localhost/absent" }
    assert.equal("sandbox_unavailable", problem.code)
    assert.matches("never pulls", problem.hint)
  end)

  it("forwards a signal", function()
    local script = "trap 'exit 42' TERM; echo ready; sleep 50 & wait"
    local host = support.start_cordon {
      argv = words({ "run" }, "--", "sh", "-c", script),
      cwd = support.tmpdir(),
    }
    host:expect "ready"
    host:signal "TERM"
    assert.equal(42, host:wait().code)
  end)

  it("has the next start remove the container of a host that was killed", function()
    local host = support.start_cordon {
      argv = words({ "run" }, "--", "sh", "-c", "echo ready; sleep 50"),
      cwd = support.tmpdir(),
    }
    host:expect "ready"
    host:signal "KILL"
    host:wait()
    assert.not_equal("", client("ps", "--all", "--quiet"))
    assert.equal(
      0,
      support.cordon({ argv = words({ "run" }, "--", "true"), cwd = support.tmpdir() }).code
    )
  end)

  it("keeps a check's tests and protected files read-only, at the pinned places", function()
    local scene = require "check.scene"
    local script = [[test "$PWD" = /app && sh a/t/run.sh &&
      ! echo >>a/t/run.sh && ! mv a b && ! echo >>conftest.py && touch own]]
    local input = options { tests_at = "a/t", workspace_at = "/app", argv = scene.sh(script) }
    input.reference = support.tree { answer = "42", ["conftest.py"] = "" }
    local suite = scene.suite(input)
    scene.expect("pass passed", { suite = suite, workspace = { answer = "42" } })
    scene.expect("fail exit_status", { suite = suite, workspace = { answer = "41" } })
  end)

  it("gives a check the image's PATH, and no expected output through a grant", function()
    local cwd = support.tree { ["cases/a.in"] = "", ["cases/a.out"] = "/image:/bin\n" }
    local function status(script)
      local argv = words({ "check", "run" }, "--tests", "cases", "--cases", "--read", ".", "--")
      table.move({ "sh", "-c", script }, 1, 3, #argv + 1, argv)
      return support.cordon({ argv = argv, cwd = cwd }).code
    end
    assert.equal(0, status(("ls %s/cases && echo $PATH"):format(cwd)))
    assert.equal(1, status(("cat %s/cases/a.out"):format(cwd)))
  end)

  it("serves each oracle of a verification, and hides the spec", function()
    local scene = require "verify.scene"
    local cwd = support.tree { secret = "CANARY" }
    local sink = { kind = "sink_probe", path = "sink", contains = "a" }
    local input, verdicts = options { spec = {} }, {}
    for index, fields in ipairs {
      { payload = "cat secret" },
      { payload = "cat 1.json 2.json" },
      { payload = "echo a > sink", oracle = sink },
      { payload = "kill -SEGV $$", oracle = { kind = "crash" } },
    } do
      fields.workspace = "."
      input.spec[index] = scene.file(fields, ("%s/%d.json"):format(cwd, index))
    end
    for index, result in ipairs(assert(cordon.call("verify", input)).results) do
      verdicts[index] = result.verdict
    end
    local crash = can_limit_processes() and "confirmed" or "errored"
    assert.same({ "confirmed", "not_confirmed", "confirmed", crash }, verdicts)
  end)

  it("puts the image's digest in a check's manifest", function()
    local cwd = support.tree { ["tests/run.sh"] = "test -e answer", ["good/answer"] = "" }
    local function pin(suite)
      local argv = words(
        { "check", "pin" },
        "--tests",
        "tests",
        "--out",
        suite,
        "--json",
        "--",
        "sh",
        "{tests}/run.sh"
      )
      return support.cordon({ argv = argv, cwd = cwd }).json.manifest
    end
    local first = pin "one"
    assert.equal(
      0,
      support.cordon({ "check", "run", "--suite", "one", "--workspace", "good", cwd = cwd }).code
    )
    assert.equal(1, support.cordon({ "check", "run", "--suite", "one", cwd = cwd }).code)
    assert.equal(first, pin "two")
    import "second"
    assert.not_equal(first, pin "three")
  end)

  return options
end

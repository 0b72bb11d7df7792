local cordon = require "cordon"
local support = require "support"
local workspace = require "cordon.internal.workspace"
local scene = dofile(support.source_dir .. "/spec/workspace/scene.lua")

local OLD = { a = "old", gone = "old", swap = { x = "old" }, d = { b = "old" } }
local NEW = { a = "new", swap = "new", d = { b = "new" }, new = { deep = { y = "new" } } }

-- Makes the private copy of arg[1] equal to arg[2] and commits it, with a mark in between.
local COMMIT = [[
local workspace = require "cordon.internal.workspace"
local fs = require "cordon.fs"
local ws <close> = assert(workspace.open(arg[1]))
local copy = assert(workspace.copy(ws))
assert(fs.remove(copy, { recursive = true }))
assert(fs.rename(arg[2], copy))
local result, problem = ws:commit()
io.write(result and "done" or problem.code .. " " .. problem.kept)
]]

-- Kills its command at the Nth system call that the command makes once a given file exists.
local KILLER = [[
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
static int alters(long call) {
  return call == SYS_renameat2 || call == SYS_renameat || call == SYS_unlinkat ||
         call == SYS_mkdirat || call == SYS_write || call == SYS_pwrite64 || call == SYS_utimensat;
}
int main(int argc, char **argv) {
  int left = atoi(argv[2]), status;
  pid_t child = fork(), id;
  if (!child) { ptrace(PTRACE_TRACEME, 0, 0, 0); execv(argv[3], argv + 3); _exit(127); }
  wait(&status);
  ptrace(PTRACE_SETOPTIONS, child, 0,
         PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  ptrace(PTRACE_SYSCALL, child, 0, 0);
  while ((id = waitpid(-1, &status, __WALL)) > 0) {
    struct __ptrace_syscall_info info;
    if (!WIFSTOPPED(status)) continue;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info) > 0 &&
        info.op == PTRACE_SYSCALL_INFO_ENTRY && alters(info.entry.nr) &&
        access(argv[1], F_OK) == 0 && --left == 0)
      kill(child, SIGKILL);
    ptrace(PTRACE_SYSCALL, id, 0, 0);
  }
  return 0;
}
]]

local function reopen(path)
  assert(workspace.open(path)):close()
  return support.read_tree(path)
end

-- Gives the source as a commit killed at its Nth step left it, or nothing if it got to the end.
local function kill_commit(step)
  local path, script = support.tree(OLD), support.write(support.tmpdir() .. "/commit.lua", COMMIT)
  local output = support.output {
    argv = {
      support.compile(KILLER),
      path .. "/.cordon-commit",
      tostring(step),
      support.program,
      script,
      path,
      support.tree(NEW),
    },
    -- LeakSanitizer cannot work in a process that is being traced.
    env = { TMPDIR = support.tmpdir(), ASAN_OPTIONS = "detect_leaks=0" },
  }
  return output ~= "done" and path or nil
end

describe("a commit that is killed", function()
  it("at any step leaves whole files, and the next opening undoes or finishes it", function()
    local outcomes = {}
    for step = 1, 100 do
      local path = kill_commit(step)
      if not path then
        break
      end
      assert.is_true(support.read(path .. "/a") == "old" or support.read(path .. "/a") == "new")
      local tree = reopen(path)
      assert.same(tree.a == "old" and OLD or NEW, tree, "step " .. step)
      outcomes[#outcomes + 1] = tree.a
    end
    assert.matches("^oldold[old]+newnew[new]+$", table.concat(outcomes))
  end)

  it("is finished without overwriting what the host has written since", function()
    local path
    for step = 1, 100 do
      path = assert(kill_commit(step))
      if not support.exists(path .. "/gone") then
        break
      end
    end
    support.write(path .. "/a", "the host's")
    local tree = reopen(path)
    assert.same({ "the host's", "new", "new" }, { tree.a, tree["a.cordon-conflict"], tree.d.b })
  end)
end)

describe("a journal", function()
  local FIXTURE = support.read(support.source_dir .. "/tests/fixtures/formats/commit-journal-1")

  it("that came from elsewhere only has its staging names removed", function()
    local path = support.tree {
      [".cordon-commit"] = FIXTURE .. "n\0\0gone\0n\0\0.cordon-staged-x/../a\0",
      [".cordon-staged-7-0"] = "staged",
      [".cordon-staged-7-2/x"] = "staged",
      a = "1",
      gone = "1",
    }
    assert.same({ a = "1", gone = "1" }, reopen(path))
  end)

  it("of a newer format is left alone, and named by the commit that it stops", function()
    local newer = FIXTURE:gsub("commit 1", "commit 2")
    local ws, path = scene.open("cow", { [".cordon-commit"] = newer }, "echo > a")
    local _, problem = ws:commit()
    assert.equal("corrupt", problem.code)
    assert.matches(path .. "/.cordon-commit", problem.message, 1, true)
    assert.same({ [".cordon-commit"] = newer }, support.read_tree(path))
  end)

  it("in use makes another commit wait, which can be cancelled", function()
    local ws, path = scene.open("cow", {}, "echo > a")
    local lock = assert(cordon.fs.lock(path .. "/.cordon-commit"))
    assert.equal("timeout", select(2, cordon.task.deadline(0.1, ws.commit, ws)).code)
    assert.same({ ".cordon-commit" }, support.list(path))
    lock:close()
    assert(ws:commit())
    assert.same({ "a" }, support.list(path))
  end)
end)

describe("a commit to a disk", function()
  local SCRIPT = [[
    mount -t tmpfs -o size=$1 tmpfs "$2"; printf old > "$2/a"
    "$3" "$4" "$2" "$5"; echo; cd "$2"; ls -A; cat a]]

  local function commit_to(size)
    local script = support.write(support.tmpdir() .. "/commit.lua", COMMIT)
    local new = support.tree { a = "new", ["d/big"] = ("x"):rep(1 << 20) }
    return support.output {
      argv = {
        "unshare",
        "-Urm",
        "sh",
        "-ec",
        SCRIPT,
        "sh",
        size,
        support.tmpdir(),
        support.program,
        script,
        new,
      },
      env = { CORDON_STATE = support.state_dir(), TMPDIR = support.tmpdir() },
    }
  end

  it("that fills up changes nothing, and keeps the changes", function()
    assert.equal("done\na\nd\nnew", commit_to "2m")
    for _, size in ipairs { "4k", "256k" } do
      local kept = assert(commit_to(size):match "^no_space (%S+)\na\nold$")
      assert.equal(1 << 20, #support.read(kept .. "/files/d/big"))
    end
  end)
end)

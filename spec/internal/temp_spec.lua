local cordon = require "cordon"
local support = require "support"
local temp = require "cordon.internal.temp"
local fs, task = cordon.fs, cordon.task

describe("temporary directories", function()
  local base, usual

  before_each(function()
    base = support.tmpdir()
    usual = base .. "/cordon-" .. require("cordon.core.runtime").uid
    support.setenv("TMPDIR", base)
  end)

  local function start_owner()
    local script = support.write(
      support.tmpdir() .. "/owner.lua",
      [[
      local cordon = require "cordon"
      local directory = assert(cordon.fs.temp_dir())
      assert(cordon.fs.write(directory.path .. "/file", "x"))
      print(directory.path)
      cordon.task.sleep(60)
    ]]
    )
    local child = support.start_cordon { script }
    return child, child:read_line()
  end

  local function sweeps_only_after_the_owner()
    local child, path = start_owner()
    assert.equal(0, temp.sweep())
    assert.is_true(support.exists(path .. "/file"))
    child:signal "KILL"
    child:wait()
    support.chmod(path, "0")
    assert.equal(1, temp.sweep())
    assert.is_false(support.exists(path))
  end

  it("are private, and go with all that they hold", function()
    local directory = assert(fs.temp_dir())
    assert.same({ usual, usual }, { temp.root(), fs.dirname(directory.path) })
    assert.same({ "700", "700" }, { support.mode(usual), support.mode(directory.path) })
    support.make_tree(directory.path, { ["a/b"] = "x" })
    assert(directory:close() and directory:close())
    assert.same({}, support.list(usual))
  end)

  it("go without a worker only if they are small and hold no files", function()
    local core = require "cordon.core.fs"
    local outside = support.tree { inner = {} }
    local bare = support.tree { ["a/b/c"] = {}, ["a/link"] = support.link(outside) }
    assert.same({ false, true }, { core.is_empty(bare), core.is_empty(bare .. "/a/b/c") })
    assert.is_false(core.prune(bare .. "/a/link") or core.is_empty(bare .. "/absent"))
    assert.is_true(core.prune(bare))
    assert.same({ false, true }, { support.exists(bare), support.exists(outside .. "/inner") })
    for _, entries in ipairs { { ["a/file"] = "x" }, { [("d/"):rep(40) .. "d"] = {} } } do
      local directory = assert(fs.temp_dir())
      support.make_tree(directory.path, entries)
      assert.is_false(core.prune(directory.path))
      assert(directory:close())
      assert.same({}, support.list(usual))
    end
  end)

  it("go when their task is cancelled, or they are collected", function()
    task.deadline("2ms", function()
      local directory <close> = assert(fs.temp_dir())
      support.write(directory.path .. "/a/b", "x")
      task.sleep(60)
    end)
    assert.same({}, support.list(usual))
    support.write(fs.temp_dir().path .. "/a/b", "x")
    collectgarbage()
    assert.same({}, support.list(usual))
  end)

  it("are swept once their owner is killed, and not before", function()
    assert.equal(0, temp.sweep())
    assert.same({}, support.list(base))
    sweeps_only_after_the_owner()
  end)

  it("stay for good when kept", function()
    local directory = assert(fs.temp_dir())
    assert.equal(directory.path, directory:keep())
    directory:close()
    assert.equal(0, temp.sweep())
    assert.is_true(support.exists(directory.path))
  end)

  local squats = {
    ["a link"] = function(planted)
      assert(fs.symlink(planted, usual))
    end,
    ["an open directory"] = function(planted)
      assert(fs.rename(planted, usual) and fs.chmod(usual, "777"))
    end,
  }
  if support.is_root then
    squats["another user's directory"] = function(planted)
      assert(fs.rename(planted, usual))
      support.output { "chown", "65534", usual }
    end
  end
  for name, squat in pairs(squats) do
    it("work around " .. name .. " at the usual name, and leave it alone", function()
      local planted = support.tree { ["t-00/file"] = "planted" }
      support.chmod(planted, "700")
      squat(planted)
      local directory <close> = assert(fs.temp_dir())
      assert.is_false(fs.contains(usual, directory.path))
      assert.equal("700", support.mode(temp.root()))
      sweeps_only_after_the_owner()
      assert.same({ "t-00" }, support.list(usual))
    end)
  end

  it("say what to do when TMPDIR is unusable", function()
    support.setenv("TMPDIR", base .. "/absent")
    local directory, problem = fs.temp_dir()
    assert.is_nil(directory)
    assert.matches("absent.*TMPDIR", tostring(problem))
  end)
end)

local cordon = require "cordon"
local support = require "support"
local fs, store, task = cordon.fs, cordon.store, cordon.task

local function counts(extra)
  local options = { name = "counts.json", format = "example.counts", version = 1 }
  for key, value in pairs(extra or {}) do
    options[key] = value
  end
  return store.file(options)
end

local function plant(text)
  store.directory()
  return support.write(store.path "counts.json", text, "600")
end

local function refusal(value, problem)
  assert.is_nil(value)
  return problem.code
end

describe("cordon.store", function()
  it("finds the state directory by context, CORDON_STATE, XDG_STATE_HOME and HOME", function()
    assert.equal("/given", task.with({ state = "/given" }, store.path))
    assert.equal(support.state_dir() .. "/keys", store.path "keys")
    assert.is_false(support.exists(support.state_dir()))
    support.setenv("CORDON_STATE", "")
    support.setenv("XDG_STATE_HOME", "/xdg/")
    support.setenv("HOME", "/home/someone")
    assert.equal("/xdg/cordon", store.path())
    support.setenv("XDG_STATE_HOME", "relative")
    assert.equal("/home/someone/.local/state/cordon", store.path())
  end)

  it("reads nothing, and creates nothing, before the first write", function()
    local data, problem = counts():read()
    assert.is_nil(data)
    assert.is_nil(problem)
    assert.is_false(support.exists(support.state_dir()))
  end)

  it("keeps files and directories private", function()
    local file = counts { name = "a/counts.json" }
    assert(file:write { count = 1 })
    assert.same({ count = 1 }, file:read())
    assert.equal("600", support.mode(file:path()))
    assert.equal("700", support.mode(store.path "a"))
    assert.equal("700", support.mode(store.path()))
  end)

  it("opens the stored fixture, and writes the same bytes", function()
    local text = support.read(support.source_dir .. "/tests/fixtures/formats/store-1.json")
    local path = plant(text)
    assert.equal(9007199254740993, counts():read().count)
    assert(counts():write { count = 9007199254740993 })
    assert.equal(text, support.read(path))
  end)

  it("migrates on reading, and stores the new version only on a change", function()
    assert(counts():write { count = 2 })
    local function wrap(data)
      return { inner = data }
    end
    local newer = counts { version = 3, migrations = { wrap, wrap } }
    assert.same({ inner = { inner = { count = 2 } } }, newer:read())
    assert.same({ count = 2 }, counts():read())
    assert(newer:write { last = true })
    assert.equal("state_too_new", refusal(counts():read()))
    assert.error_matches(function()
      counts { version = 3, migrations = { wrap } }
    end, "no migration from version 2")
  end)

  it("names a corrupt or newer file and never replaces it", function()
    local file = counts {
      validate = function(data)
        return data.count > 0, "the count is not positive"
      end,
    }
    for text, code in pairs {
      [""] = "state_corrupt",
      ["null"] = "state_corrupt",
      ['{"format":"example.counts","version":1,"data":{"co'] = "state_corrupt",
      ['{"format":"other","version":1,"data":{"count":1}}'] = "state_corrupt",
      ['{"format":"example.counts","version":"1","data":{"count":1}}'] = "state_corrupt",
      ['{"format":"example.counts","version":1}'] = "state_corrupt",
      ['{"format":"example.counts","version":1,"data":{}}'] = "state_corrupt",
      ['{"format":"example.counts","version":1,"data":{"count":0}}'] = "state_corrupt",
      ['{"format":"example.counts","version":2}'] = "state_too_new",
    } do
      local path = plant(text)
      assert.equal(code, refusal(file:read()))
      assert.truthy(select(2, file:read()).message:find(path, 1, true))
      assert.equal(code, refusal(file:write { count = 1 }))
      assert.equal(text, support.read(path))
    end
    plant '{"format":"example.counts","version":1,"data":{"count":1}}'
    assert(file:write { count = 2 })
    assert.error_matches(function()
      file:write { count = 0 }
    end, "not positive")
  end)

  it("refuses a file or a directory that others can write", function()
    assert(counts():write { count = 1 })
    for path, mode in pairs { [counts():path()] = "600", [store.path()] = "700" } do
      support.chmod(path, "777")
      assert.equal("state_not_private", refusal(counts():read()))
      assert.equal("state_not_private", refusal(counts():write {}))
      support.chmod(path, mode)
      assert.same({ count = 1 }, counts():read())
    end
  end)

  it("leaves the file alone when a change declines, fails or raises", function()
    local file, denied = counts(), cordon.errors.refused("denied", "no")
    assert(file:write { count = 1 })
    local before = fs.stat(file:path())
    local kept = file:update(function(data)
      data.count = 5
    end)
    assert.same({ count = 1 }, kept)
    assert.equal(
      "denied",
      refusal(file:update(function()
        return nil, denied
      end))
    )
    assert.is_false(pcall(file.update, file, error))
    assert.same(before, fs.stat(file:path()))
    assert(file:write { count = 2 })
  end)

  it("loses no update among processes and tasks", function()
    local script = support.write(
      support.tmpdir() .. "/add.lua",
      [[
      local cordon = require "cordon"
      local store = cordon.store
      local file = store.file { name = "counts.json", format = "example.counts", version = 1 }
      cordon.task.map({ 1, 2, 3, 4, 5 }, function()
        return assert(file:update(function(data)
          cordon.task.sleep "1ms"
          return { count = (data and data.count or 0) + 1 }
        end))
      end, { jobs = 5 })
    ]]
    )
    local children = {}
    for index = 1, 3 do
      children[index] = support.start_cordon { script }
    end
    for _, child in ipairs(children) do
      assert.equal(0, child:wait().code)
    end
    assert.same({ count = 15 }, counts():read())
  end)

  it("keeps names inside the directory", function()
    for _, name in ipairs { "../x", "/x", "a/../../x", "" } do
      assert.is_false(pcall(counts, { name = name }))
    end
    local directory = support.tmpdir()
    assert(counts({ directory = directory }):write {})
    assert.same({ "counts.json", "counts.json.lock" }, support.list(directory))
  end)
end)

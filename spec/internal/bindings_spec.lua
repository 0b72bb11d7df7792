local support = require "support"

describe("the bindings", function()
  it("never give two kinds of userdata one name, which would give them one finalizer", function()
    local argv = { "grep", "-rlE", "cd_new_object|luaL_newmetatable", "host", "plugins" }
    local owners = {}
    for path in support.output({ argv = argv, cwd = support.source_dir }):gmatch "[^\n]+" do
      local code = support.read(support.source_dir .. "/" .. path)
      code = code:gsub("cd_require%b()", ""):gsub("luaL_testudata%b()", "")
      for name in code:gmatch '"(cordon%.[%w_.]+)"' do
        assert.equal(owners[name] or path, path, name)
        owners[name] = path
      end
    end
    assert.equal("host/runtime/work.c", owners["cordon.work"])
  end)
end)

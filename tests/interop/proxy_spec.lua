-- Node's own fetch reads the proxy's variables only from version 22.21 on.

local servers = require "net.servers"
local support = require "support"

describe("Node 22's fetch", function()
  it("goes through the proxy to a listed host, and to no other", function()
    local node, server = support.conda "node22", servers.start 'send(200, "hello")'
    local script = "fetch(process.argv[1]).then((r) => r.text()).then(console.log)"
    local url = "http://a.test.localhost:" .. server.port
    local function fetch(...)
      local argv = { "run", "--json", "--read", node, "--allow-host", ... }
      table.move({ "--", node .. "/bin/node", "-e", script, url }, 1, 5, #argv + 1, argv)
      return support.cordon({ argv = argv, cwd = support.tmpdir() }).json
    end
    local entry = { host = "a.test.localhost", port = server.port, allowed = false }
    assert.same({ entry }, fetch("a.invalid").network)
    assert.same({}, server:seen "connected")
    local result = fetch("*.test.localhost:" .. server.port, "--allow-host", server.host)
    entry.allowed = true
    assert.same({ "hello\n", { entry } }, { result.stdout, result.network })
  end)
end)

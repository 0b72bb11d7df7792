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

describe("uvx", function()
  local SERVER = [[
import json, sys
def main():
    for line in sys.stdin:
        message = json.loads(line)
        result = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}},
            "tools/list": {"tools": [{"name": "greet", "inputSchema": {}}]},
            "tools/call": {"content": [{"type": "text", "text": "hello"}]},
        }.get(message["method"])
        if result:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
]]
  local INDEX = [[
    const wheel = "greeter-1.0-py3-none-any.whl";
    if (req.url.endsWith(".whl")) return send(200, fs.readFileSync("SITE/" + wheel));
    send(200, `<a href="/${wheel}">${wheel}</a>`, { "content-type": "text/html" });
  ]]

  it("starts an installed server with its index gone", function()
    local site = support.tree {
      ["greeter.py"] = SERVER,
      ["greeter-1.0.dist-info"] = {
        METADATA = "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
        WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        RECORD = "",
        ["entry_points.txt"] = "[console_scripts]\ngreeter = greeter:main\n",
      },
    }
    local pack = "python3 -m zipfile -c greeter-1.0-py3-none-any.whl *"
    support.output { "sh", "-c", pack, cwd = site }
    local index = servers.start((INDEX:gsub("SITE", { SITE = site })))
    local entry = { command = support.conda "uv" .. "/bin/uvx", args = { "greeter" } }
    entry.env = { UV_DEFAULT_INDEX = index.url .. "/simple", UV_PYTHON_DOWNLOADS = "never" }
    local text = require("cordon.json").encode { mcpServers = { greeter = entry } }
    local named = { "--config", support.write(site .. "/mcp.json", text), "--server", "greeter" }
    local result =
      support.cordon { "mcp", "install", "--yes", "--write-config", table.unpack(named) }
    assert.equal(0, result.code, result.stderr)
    index.process:close()
    result = support.cordon { "mcp", "call", "greet", table.unpack(named) }
    assert.equal("hello\n", result.stdout, result.stderr)
  end)
end)

-- A verified, confined `echo` call to server-everything, beside the bare server and the Inspector.

local bench = require "bench"
local support = require "support"

local MESSAGES = [[
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25",
  "capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}
{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"echo","arguments":{"message":"hi"}}}
]]

local LINES = MESSAGES:gsub("\n  ", "")

local function server()
  local modules = support.npm "mcp-servers" .. "/node_modules"
  return support.which "node", modules .. "/@modelcontextprotocol/server-everything/dist/index.js"
end

local function echo_call()
  support.output(bench.cordon { "mcp", "approve", "--yes", "--", server() })
  return bench.cordon { "mcp", "call", "echo", "--arg", "message=hi", "--", server() }
end

local function until_reply()
  local argv, child = { server() }, nil
  local seconds = bench.per_call(1, function()
    child = support.start(argv)
    child:write(LINES)
    child:expect "Echo: hi"
  end)
  child:close()
  return seconds
end

return {
  {
    work = "A verified, confined `echo` call to server-everything",
    peer = "piping the same messages to the bare server",
    at_most = 1.1,
    method = "Medians of 30 whole runs each, in turn, with the tool approved",
    measure = function()
      assert(support.output({ stdin = LINES, server() }):find "Echo: hi")
      local input = support.write(support.tmpdir() .. "/messages", LINES)
      return bench.time({ echo_call(), { stdin_file = input, server() } }, 30)
    end,
  },
  {
    work = "That `echo` call, to its end",
    peer = "the bare server up to its reply",
    at_most = 1.1,
    method = "Medians of 30 runs each, in turn. The bare server lingers after it; that is left out",
    measure = function()
      local call = echo_call()
      return bench.interleave({
        function()
          return bench.per_call(1, function()
            support.output(call)
          end)
        end,
        until_reply,
      }, 30)
    end,
  },
  {
    work = "The same `echo` call",
    peer = "the Inspector CLI",
    at_most = 0.25,
    method = "Medians of 10 whole runs each, in turn",
    measure = function()
      local launcher = support.npm "mcp-inspector" .. "/node_modules/.bin/mcp-inspector"
      local node, script = server()
      local home = "HOME=" .. support.tmpdir()
      local inspector = { "env", home, launcher, "--cli", node, script, "--method", "tools/call" }
      table.move({ "--tool-name", "echo", "--tool-arg", "message=hi" }, 1, 4, 9, inspector)
      assert(support.output(inspector):find "Echo: hi")
      return bench.time({ echo_call(), inspector }, 10)
    end,
  },
}

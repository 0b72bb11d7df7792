-- The speed of cordon.json beside lua-cjson, which checks less and keeps less.

local bench = require "bench"
local cjson = require "cjson"
local json = require "cordon.json"

local function records()
  local list = {}
  for i = 1, 20000 do
    local argv = { "python3", "-c", "print(1)\n" }
    list[i] = { id = i, name = "task/" .. i, status = "exited", wall_ms = i / 8, argv = argv }
  end
  return list
end

local function long_text()
  return { text = ("One line of a long file that a tool has read, and sends whole.\n"):rep(50000) }
end

local function row(action, subject, make)
  return {
    work = ("`json.%s` of %s"):format(action, subject),
    peer = "lua-cjson",
    at_most = 1.0,
    method = "Medians of 20 calls each, in turn",
    measure = function()
      local input = action == "decode" and json.encode(make()) or make()
      local function timed(library)
        return function()
          collectgarbage()
          return bench.per_call(1, function()
            library[action](input)
          end)
        end
      end
      return bench.interleave({ timed(json), timed(cjson) }, 20)
    end,
  }
end

return {
  row("decode", "20,000 records", records),
  row("encode", "20,000 records", records),
  row("decode", "3 MB of text", long_text),
  row("encode", "3 MB of text", long_text),
}

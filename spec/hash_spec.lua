local cordon = require "cordon"
local support = require "support"
local hash, task = cordon.hash, cordon.task

local TOOLS = { sha256 = "sha256sum", blake2b = "b2sum" }

local function sample(length)
  local unit = {}
  for index = 1, 251 do
    unit[index] = string.char(index * 7 % 256)
  end
  return table.concat(unit):rep(length // 251 + 1):sub(1, length)
end

local function by_tool(algorithm, path)
  return support.output({ TOOLS[algorithm], path }):match "^%x+"
end

describe("cordon.hash", function()
  for algorithm, tool in pairs(TOOLS) do
    it("agrees with " .. tool .. " on strings and files around every boundary", function()
      local path = support.tmpdir() .. "/data"
      for _, length in ipairs { 0, 1, 55, 56, 64, 127, 128, 129, 65536, 65537, (2 << 20) + 3 } do
        local bytes = sample(length)
        local wanted = by_tool(algorithm, support.write(path, bytes))
        assert.equal(wanted, hash[algorithm](bytes))
        assert.equal(wanted, hash.file(path, { algorithm = algorithm }))
      end
    end)

    it("gives the same " .. algorithm .. " for any split, and goes on after a digest", function()
      local bytes = sample(600000)
      local hasher <close>, at, step = hash.new(algorithm), 1, 0
      while at <= #bytes do
        hasher:update(bytes:sub(at, at + step - 1))
        at, step = at + step, (step * 3 + 1) % 99991
        assert.equal(hash[algorithm](bytes:sub(1, at - 1)), hasher:digest())
      end
      assert.equal(
        by_tool(algorithm, support.write(support.tmpdir() .. "/f", bytes)),
        hasher:digest()
      )
    end)
  end

  it("gives raw bytes on request", function()
    local raw = hash.sha256("abc", { raw = true })
    assert.equal("ba7816bf", ("%08x"):format(string.unpack(">I4", raw)))
    assert.equal(32, #raw)
    assert.equal(raw, hash.new():update("a"):update("bc"):digest { raw = true })
  end)

  it("refuses what is not a regular file, without waiting on a pipe", function()
    local dir = support.tmpdir { pipe = support.fifo(), file = "x", link = support.link "file" }
    for name, code in pairs { pipe = "special_file", ["."] = "is_a_directory", no = "not_found" } do
      local digest, problem = hash.file(dir .. "/" .. name)
      assert.is_nil(digest)
      assert.equal(code, problem.code)
      assert.matches(dir, problem.message, 1, true)
    end
    assert.equal(hash.sha256 "x", hash.file(dir .. "/link"))
  end)

  it("leaves the loop free during a large file, and stops when cancelled", function()
    local path = support.tmpdir() .. "/sparse"
    support.output { "truncate", "-s", "8G", path }
    local read, size = 0, nil
    local reporter = {
      progress = function(_, done, total)
        read, size = done, total
      end,
    }
    local hashing <close> = task.with({ reporter = reporter }, task.start, hash.file, path)
    support.wait_until(function()
      return read > 0
    end)
    hashing:close()
    assert.equal(8 << 30, size)
    assert.is_true(read < size)
  end)

  it("loads OpenSSL only once the data pays for it", function()
    local script = support.write(
      support.tmpdir() .. "/probe.lua",
      [[
      local hasher = require("cordon").hash.new()
      for _, pieces in ipairs { 10, 1000 } do
        for _ = 1, pieces do hasher:update(("x"):rep(1001)) end
        print(io.open("/proc/self/maps"):read("a"):find("libcrypto") ~= nil)
      end
      print(hasher:digest())]]
    )
    local wanted = by_tool("sha256", support.write(script .. ".data", ("x"):rep(1010 * 1001)))
    assert.equal("false\ntrue\n" .. wanted .. "\n", support.cordon({ script }).stdout)
  end)

  it("raises for misuse", function()
    local closed = hash.new()
    closed:close()
    closed:close()
    for message, call in pairs {
      ["must be a string"] = { hash.sha256, 1 },
      ["unknown algorithm 'md5'"] = { hash.new, "md5" },
      ["unknown option 'algo'"] = { hash.file, "x", { algo = "sha256" } },
      ["from 1 to 1024"] = { hash.random, 0 },
      ["is closed"] = { closed.update, closed, "x" },
    } do
      assert.matches(message, select(2, pcall(table.unpack(call))), 1, true)
    end
  end)

  it("compares whole strings", function()
    assert.is_true(hash.equal("a\0b", "a\0b"))
    assert.is_true(hash.equal("", ""))
    assert.is_false(hash.equal("a\0b", "a\0c"))
    assert.is_false(hash.equal("a", "a\0"))
  end)

  it("makes tokens of the size asked for, which differ", function()
    assert.matches("^" .. ("%x"):rep(64) .. "$", hash.random())
    assert.equal(1024, #hash.random(1024, { raw = true }))
    assert.not_equal(hash.random(16), hash.random(16))
  end)
end)

local cordon = require "cordon"
local support = require "support"
local fs, stream, task = cordon.fs, cordon.stream, cordon.task

local function pipe()
  local reader, writer = assert(stream.pipe())
  support.defer(function()
    reader:close()
    writer:close()
  end)
  return reader, writer
end

local function failure(value, problem)
  assert.is_nil(value)
  return problem.code
end

local function chunked(chunks)
  local index = 0
  return stream.wrap {
    read = function()
      index = index + 1
      return chunks[index]
    end,
  }
end

local function script(source)
  local prelude =
    'local cordon = require "cordon"; local stream, task = cordon.stream, cordon.task\n'
  return support.write(support.tmpdir() .. "/script.lua", prelude .. source)
end

describe("cordon.stream budgets, at any chunking", function()
  local function random_case(seed)
    math.randomseed(seed)
    local chunks, longest = {}, math.random(1, 12)
    for index = 1, math.random(0, 12) do
      chunks[index] = (" "):rep(math.random(0, longest)):gsub(".", function()
        return ({ "\n", "\r" })[math.random(8)] or string.char(math.random(0, 255))
      end)
    end
    local text = table.concat(chunks)
    local limit = math.random(2) == 1 and math.random(0, 40) or #text + math.random(-1, 1)
    return chunks, text, math.max(limit, 0)
  end

  local function model(text, limit, overflow)
    if #text <= limit then
      return text, ""
    end
    local tail = overflow == "head_tail" and limit // 2 or 0
    return text:sub(1, limit - tail), text:sub(#text - tail + 1)
  end

  for _, overflow in ipairs { "fail", "truncate", "head_tail" } do
    it("collect as the model does under " .. overflow, function()
      for seed = 1, 500 do
        local chunks, text, limit = random_case(seed)
        local head, tail = model(text, limit, overflow)
        local total = overflow == "fail" and math.min(#text, limit + 1) or #text
        local seen = ""
        local result = chunked(chunks):collect {
          limit = limit,
          overflow = overflow,
          on_data = function(chunk)
            seen = seen .. chunk
          end,
        }
        assert.same({
          data = head .. tail,
          head = head,
          tail = tail,
          total = total,
          dropped = total - #head - #tail,
          exceeded = #text > limit,
        }, result, "seed " .. seed)
        assert.equal(overflow == "fail" and head or text, seen, "seed " .. seed)
      end
    end)

    it("limit a reader as the model does under " .. overflow, function()
      for seed = 1, 500 do
        local chunks, text, limit = random_case(seed)
        local source = chunked(chunks)
        local reader, got = stream.limit(source, limit, { overflow = overflow }), ""
        local part, problem
        repeat
          if overflow ~= "fail" and math.random(2) == 1 then
            part, problem = reader:read_line { keep_ending = true }
          else
            part, problem = reader:read(math.random(1, 9))
          end
          got = got .. (part or "")
        until not part
        local head, tail = model(text, limit, overflow)
        local code = overflow == "fail" and #text > limit and "output_limit" or nil
        local rest = overflow == "head_tail" and "" or text:sub(#head + 1)
        assert.same(
          { head .. tail, #text > limit, rest, code },
          { got, reader.exceeded, source:read_all(), problem and problem.code },
          "seed " .. seed
        )
      end
    end)
  end

  it("split lines, and refuse exactly the long ones", function()
    for seed = 1, 500 do
      local chunks, text = random_case(seed)
      local limit, expected, got = math.random(0, 8), {}, {}
      for line in text:gmatch "[^\n]*\n?" do
        local content = line:gsub("\r?\n$", "")
        expected[#expected + 1] = line ~= ""
            and (#content > limit and { "output_limit" } or content)
          or nil
      end
      local reader = chunked(chunks)
      repeat
        local line, problem = reader:read_line { limit = limit }
        got[#got + 1] = line or problem and { problem.code }
      until not (line or problem)
      assert.same(expected, got, "seed " .. seed)
    end
  end)
end)

describe("cordon.stream readers", function()
  it("read all of exactly the limit and not a byte more", function()
    assert.equal("12345", stream.from_string("12345"):read_all { limit = 5 })
    assert.equal("output_limit", failure(stream.from_string("123456"):read_all { limit = 5 }))
  end)

  it("fail a flood at once, while the writer is still there", function()
    local reader, writer = pipe()
    writer:write "12345678901234"
    assert.equal("output_limit", failure(reader:read_line { limit = 3 }))
    local result = reader:collect { limit = 10 }
    assert.same({ "1234567890", true }, { result.data, result.exceeded })
  end)

  it("raise from a loop over lines, which would mistake a failure for the end", function()
    local next_line = stream.from_string("ok\ntoo long\n"):lines { limit = 3 }
    assert.equal("ok", next_line())
    assert.equal("output_limit", select(2, pcall(next_line)).code)
  end)

  it("charge each budget for its own request, not for read-ahead", function()
    local reader = stream.limit(stream.from_string(("1234\n"):rep(100) .. "12345\n"), 5)
    for _ = 1, 100 do
      assert.equal("1234", reader:read_line())
      assert.equal(5, reader:used())
      reader:reset()
    end
    assert.equal("output_limit", failure(reader:read_line()))
  end)

  it("collect megabytes whole, and show them while a worker joins them", function()
    local chunks = {}
    for index = 1, 100 do
      chunks[index] = ("%d\0"):format(index):rep(7001)
    end
    local whole, reader = table.concat(chunks), chunked(chunks)
    local collecting = task.start(reader.collect, reader)
    repeat
      task.yield()
    until reader:collected().total == #whole
    assert.is_true(whole == reader:collected().data)
    collecting:close()
    assert.is_true(whole == reader:collected().data)
    assert.is_true(whole == chunked(chunks):collect().data)
  end)

  it("keep what was collected when cancelled, and carry on from there", function()
    local reader, writer = pipe()
    local options = { limit = 6, overflow = "head_tail" }
    local collecting = task.start(reader.collect, reader, options)
    writer:write "abcdefgh"
    support.wait_until(function()
      return reader:collected().total == 8
    end)
    collecting:close()
    assert.equal("abcfgh", reader:collected().data)
    writer:write "ij"
    writer:close()
    assert.equal("abchij", reader:collect(options).data)
    reader:close()
    assert.equal(4, reader:collected().dropped)
  end)

  it("lose no part of a line to a deadline", function()
    local reader, writer = pipe()
    writer:write "half"
    assert.equal("timeout", failure(task.deadline("5ms", reader.read_line, reader)))
    writer:write " and half\n"
    assert.equal("half and half", reader:read_line())
  end)

  it("wake with an error when another task closes them", function()
    local reader = pipe()
    local reading = task.start(reader.read, reader)
    task.yield()
    reader:close()
    reader:close()
    assert.equal("closed", failure(reading:wait()))
  end)

  it("pass on the failure of a Lua reader or of on_data", function()
    local function fail()
      return nil, cordon.errors.new("broken", "it broke")
    end
    assert.equal("broken", failure(stream.limit({ read = fail }, 5):read_all()))
    assert.equal("broken", failure(stream.from_string("x"):collect { on_data = fail }))
  end)

  it("give way to a deadline though they never have to wait", function()
    local zeros <close> = assert(fs.open "/dev/zero")
    local bounded = stream.limit(zeros, "16G", { overflow = "truncate" })
    local options = { limit = 10, overflow = "truncate" }
    assert.equal("timeout", failure(task.deadline("5ms", bounded.collect, bounded, options)))
  end)

  it("pass a gigabyte in flat memory", function()
    local output = support.cordon {
      script [[
        local function peak()
          return tonumber(cordon.fs.read("/proc/self/status"):match "VmHWM:%s*(%d+)")
        end
        local zeros = stream.limit(cordon.fs.open "/dev/zero", "1G", { overflow = "truncate" })
        local before = peak()
        local result = zeros:collect {
          limit = "64K",
          overflow = "head_tail",
        }
        print(result.total, peak() - before)
      ]],
    }
    local total, growth_kb = output.stdout:match "(%d+)\t(%d+)"
    assert.equal(1 << 30, tonumber(total), output.stderr)
    assert.is_true(tonumber(growth_kb) < (support.is_sanitized and 32768 or 4096), growth_kb)
  end)

  it("raise on misuse", function()
    local reader = stream.from_string "x"
    assert.is_false(pcall(reader.read, reader, 0))
    assert.is_false(pcall(reader.collect, reader, { overflow = "drop" }))
    assert.is_false(pcall(reader.collect, reader, { limt = 1 }))
    assert.is_false(pcall(stream.limit, reader, -1))
    assert.is_false(pcall(stream.limit, {}, 1))
    assert.equal("x", reader:read(1))
  end)
end)

describe("cordon.stream writers", function()
  local SIZE = 300000

  it("wait for the reader, and keep the writes of several tasks whole and in order", function()
    local reader, writer = pipe()
    local writes, expected = {}, ""
    for index, letter in ipairs { "a", "b", "c" } do
      writes[index] = task.start(writer.write, writer, letter:rep(SIZE), "\n")
      expected = expected .. letter:rep(SIZE) .. "\n"
    end
    task.sleep "5ms"
    assert.is_false(writes[1]:is_done())
    local got = ""
    while #got < #expected do
      got = got .. reader:read()
    end
    assert.is_true(got == expected)
    assert.is_true(writes[3]:wait())
  end)

  it("finish a cancelled write before the next, and drop one that never began", function()
    local reader, writer = pipe()
    local begun = task.start(writer.write, writer, ("a"):rep(SIZE))
    assert.equal("a", reader:read(1))
    assert.equal("timeout", failure(task.deadline("2ms", writer.write, writer, "never")))
    begun:close()
    local reading = task.start(reader.read_all, reader)
    assert(writer:write "b")
    writer:close()
    assert.is_true(reading:wait() == ("a"):rep(SIZE - 1) .. "b")
  end)

  it("report a reader that has gone, and their own closing", function()
    local reader, writer = pipe()
    assert(writer:write "x")
    local waiting = task.start(writer.write, writer, ("a"):rep(SIZE))
    task.yield()
    reader:close()
    assert.equal("closed", failure(waiting:wait()))
    writer:close()
    assert.equal("closed", failure(writer:write "x"))
  end)

  it("copy within a limit", function()
    local reader, writer = pipe()
    assert.equal(3, stream.copy(stream.from_string "abc", writer, { limit = 3 }))
    assert.equal(
      "output_limit",
      failure(stream.copy(stream.from_string "defg", writer, { limit = 3 }))
    )
    assert.equal("abcdef", reader:read())
  end)
end)

describe("cordon.stream on the standard descriptors", function()
  local ECHO = [[
    local reading = task.start(stream.stdin().read_line, stream.stdin())
    task.sleep "2ms"
    stream.stdout():write "ready\n"
    stream.stdout():write("got ", reading:wait(), "\n")
    for number = 0, 1 do
      local flags = cordon.fs.read("/proc/self/fdinfo/" .. number):match "flags:%s*(%d+)"
      stream.stdout():write(tonumber(flags, 8) & 2048 == 0 and "blocking " or "changed ")
    end
  ]]

  for name, terminal in pairs { pipes = false, ["a terminal"] = true } do
    it("runs other tasks while it waits, and leaves the mode of " .. name, function()
      local child = support.start_cordon { script(ECHO), terminal = terminal }
      child:expect "ready"
      child:write "hello\n"
      assert.matches("got hello%s+blocking blocking", child:wait().stdout)
    end)
  end

  it("finds a deadlock after waits on a pipe, with bytes that nobody reads", function()
    local result = support.cordon {
      script [[
        local reader, writer = stream.pipe()
        for _ = 1, 3 do
          local reading = task.start(reader.read, reader)
          task.yield()
          writer:write "x"
          io.write(reading:wait())
          writer:write "y"
          task.sleep "2ms"
          io.write(reader:read())
        end
        writer:write "z"
        task.event():wait()
      ]],
    }
    assert.equal("xyxyxy", result.stdout)
    assert.matches("deadlock", result.stderr)
  end)

  it("meets a deadline while stdout is full", function()
    local directory = support.tmpdir { out = support.fifo() }
    local unread <close> = assert(fs.open(directory .. "/out"))
    local source = script [[
      local out = stream.stdout()
      out:write "x"
      local _, problem = task.deadline("10ms", out.write, out, ("x"):rep(4 << 20))
      stream.stderr():write(problem.code)
    ]]
    local result =
      support.run { "sh", "-c", '"$0" "$1" >out', support.program, source, cwd = directory }
    assert.equal("timeout", result.stderr)
    assert.equal("x", unread:read(1))
  end)

  it("shares the offset of redirected files", function()
    local directory = support.tmpdir { input = "skip\nrest\n" }
    local source = script "stream.copy(stream.stdin(), stream.stdout())"
    local line = '{ read -r _; echo before; "$0" "$1"; echo after; } <input >output'
    support.output { "sh", "-c", line, support.program, source, cwd = directory }
    assert.equal("before\nrest\nafter\n", support.read(directory .. "/output"))
  end)
end)

-- Loads the fuzz targets, and holds what they share.
--
-- A file in targets/ gets this table as `...`, and returns:
--   seeds  inputs to start from; the first is one that the parser accepts
--   try    function(bytes, directory, opened): raises on a finding, and says if it was accepted
--   open   optional function(directory): its result is `opened`, and is closed at the end
-- `directory` is private, and is also the state directory.

local here, blake2b_256 = ...
local errors = require "cordon.errors"
local task = require "cordon.task"

local kit = { blake2b_256 = blake2b_256 }

function kit.target(name)
  return assert(loadfile(("%s/targets/%s.lua"):format(here, name)))(kit)
end

--- Calls `body` with a function that tries one input.
function kit.using(target, directory, body)
  return task.with({ state = directory }, function()
    local opened <close> = target.open and target.open(directory)
    return body(function(bytes)
      return target.try(bytes, directory, opened)
    end)
  end)
end

function kit.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return assert(file:read "a")
end

--- Unlike fs.write, this does not wait for the disk.
function kit.write(path, bytes)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  return path
end

--- The same, for a file that must be private to its owner.
function kit.store(path, bytes)
  assert(require("cordon.fs").chmod(kit.write(path, bytes), "600"))
  return path
end

function kit.fixture(name)
  return kit.read(here .. "/../fixtures/formats/" .. name)
end

--- Cuts an input in two at its first `mark`, by default a NUL.
function kit.split(bytes, mark)
  local from, to = bytes:find(mark or "\0", 1, true)
  return bytes:sub(1, (from or 0) - 1), to and bytes:sub(to + 1) or ""
end

--- The input in pieces, whose sizes its own bytes choose.
function kit.chunks(bytes)
  local chunks, at = {}, 1
  while at <= #bytes do
    local size = 1 + bytes:byte(-at) % (#chunks < 16 and 7 or 97)
    chunks[#chunks + 1], at = bytes:sub(at, at + size - 1), at + size
  end
  return chunks
end

--- Passes on a call's results, which must be a value or a proper error.
function kit.outcome(value, problem)
  if value == nil then
    assert(errors.is(problem), "a failure without an error")
    assert(type(problem.code) == "string" and problem.message ~= "", "an error without a cause")
  end
  return value, problem
end

--- The same, for the machinery whose way to refuse is to raise such an error.
function kit.raising(body, ...)
  local ok, result = xpcall(body, function(problem)
    return errors.is(problem) and problem or debug.traceback(tostring(problem), 2)
  end, ...)
  if ok then
    return result
  end
  return kit.outcome(nil, errors.is(result) and result or error(result, 0))
end

local function show(value)
  if type(value) ~= "table" then
    return type(value) == "string" and ("%q"):format(value) or tostring(value)
  end
  local members = {}
  for key, member in pairs(value) do
    members[#members + 1] = show(key) .. "=" .. show(member)
  end
  table.sort(members)
  return "{" .. table.concat(members, ",") .. "}"
end

--- Raises unless two plain values or trees of them are equal.
function kit.same(left, right, what)
  if left ~= right and show(left) ~= show(right) then
    error(("%s: %s ~= %s"):format(what, show(left), show(right)), 2)
  end
end

return kit

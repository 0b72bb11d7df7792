-- Prints the outcome of specs: failures in full, skips with their reason, and one closing line.

local report = {}

local counts = { passed = 0, failed = 0, skipped = 0 }
local outcomes = {}

--- The names of a spec and of the blocks around it.
function report.name_of(busted, element)
  local parent = busted.context.parent(element)
  local name = element.name or element.descriptor
  if parent and parent.name and parent.descriptor ~= "file" then
    return report.name_of(busted, parent) .. " " .. name
  end
  return name
end

local function note(element, outcome)
  local before = outcomes[element]
  if before ~= "failed" then
    if before then
      counts[before] = counts[before] - 1
    end
    outcomes[element], counts[outcome] = outcome, counts[outcome] + 1
  end
end

local function frames_of(trace)
  local lines = {}
  for line in (trace and trace.traceback or ""):gmatch "\n(\t[^\n]*)" do
    if not line:find "/busted/" and not line:find "/luassert/" and not line:find "%[C%]" then
      table.insert(lines, "\n" .. line)
    end
  end
  return table.concat(lines, "", 1, math.min(#lines, 8))
end

function report.subscribe(busted)
  local function say(word, element, text)
    io.stdout:write(word, " ", report.name_of(busted, element), text, "\n"):flush()
  end
  local function on_failure(element, _, message, trace)
    note(element, "failed")
    say("FAILED", element, "\n" .. tostring(message) .. frames_of(trace) .. "\n")
    return nil, true
  end
  local function on_skip(element, _, message)
    note(element, "skipped")
    say("SKIPPED", element, message and ": " .. message:gsub("^[^\n]-:%d+: ", "") or "")
    return nil, true
  end
  busted.subscribe({ "failure" }, on_failure)
  busted.subscribe({ "error" }, on_failure)
  busted.subscribe({ "pending" }, on_skip)
  busted.subscribe({ "test", "end" }, function(element, _, status)
    if status == "success" then
      note(element, "passed")
    elseif status == "pending" and not outcomes[element] then
      on_skip(element)
    end
    return nil, true
  end)
end

--- Prints the closing line, and gives whether all went well.
function report.finish()
  if next(outcomes) == nil then
    print "FAILED: no spec ran"
    counts.failed = 1
  end
  print(("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped))
  return counts.failed == 0
end

return report

-- A line of tests/fixtures/public-names.txt is a promise. Add lines, and never remove one.

local cordon = require "cordon"
local support = require "support"

local function add_modules(names)
  for _, file in ipairs(support.list(support.source_dir .. "/lua/cordon")) do
    local module = file:match "^(.*)%.lua$"
    for name, value in
      pairs(module and require(module == "init" and "cordon" or "cordon." .. module) or {})
    do
      if module ~= "init" then
        names[("lua cordon.%s.%s"):format(module, name)] = true
      elseif type(value) ~= "table" then
        names["lua cordon." .. name] = true
      end
    end
  end
end

local function add_recipes(names)
  for _, entry in ipairs(cordon.recipes.list()) do
    names["recipe " .. entry.name] = true
    for _, input in ipairs(assert(require("cordon.internal.recipe").find(entry.name)).inputs) do
      local owner = input.sandbox and "sandbox" or "recipe " .. entry.name
      names[input.sandbox and "recipe " .. entry.name .. " (sandbox options)" or owner] = true
      names[("%s %s %s"):format(owner, input.name, input.type)] = true
    end
  end
end

local function current()
  local names = {}
  add_modules(names)
  add_recipes(names)
  local header = support.read(support.source_dir .. "/host/include/cordon.h"):gsub("/%*.-%*/", "")
  for name in header:gmatch "%f[%w_]cordon_[%w_]+" do
    names["c " .. name] = true
  end
  return names
end

describe("the public names", function()
  it("are those that were promised, and no others", function()
    local names, differences = current(), {}
    for line in io.lines(support.source_dir .. "/tests/fixtures/public-names.txt") do
      differences[#differences + 1] = not names[line] and "gone: " .. line or nil
      names[line] = nil
    end
    for name in pairs(names) do
      differences[#differences + 1] = "new: " .. name
    end
    table.sort(differences)
    assert(not differences[1], "\n" .. table.concat(differences, "\n") .. "\n")
  end)

  it("are each named in the manual", function()
    local manual =
      support.output { "sh", "-c", "cat docs/*.md docs/api/*.md", cwd = support.source_dir }
    local missing = {}
    for line in pairs(current()) do
      local name = line:match "^lua .*%.(.*)$" or line:match "^c (.*)$"
      missing[#missing + 1] = name and not manual:find("%f[%w_]" .. name .. "%f[^%w_]") and line
        or nil
    end
    assert.same({}, missing)
  end)
end)

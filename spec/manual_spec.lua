local cordon = require "cordon"
local support = require "support"

local function pages()
  local found = { "README.md" }
  for _, folder in ipairs { "docs", "docs/api" } do
    for _, name in ipairs(support.list(support.source_dir .. "/" .. folder)) do
      found[#found + 1] = name:find "%.md$" and folder .. "/" .. name or nil
    end
  end
  return found
end

local function text_of(page)
  return support.read(support.source_dir .. "/" .. page)
end

local function prose_of(page)
  return (text_of(page):gsub("\n```.-\n```", ""))
end

local function has_heading(page, anchor)
  for heading in ("\n" .. prose_of(page)):gmatch "\n#+ ([^\n]+)" do
    if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then
      return true
    end
  end
  return false
end

describe("the manual", function()
  it("has a README whose examples work", function()
    local cwd = support.tmpdir()
    support.output { "cp", "-R", support.source_dir .. "/docs/examples/.", cwd }
    local env = { PATH = support.build_dir .. "/bin:/usr/bin:/bin" }
    local said = support.output {
      "sh",
      "-ec",
      text_of("README.md"):match "```sh\n(.-)```",
      cwd = cwd,
      env = env,
    }
    assert.matches("HELLO.*pass.*\ncheck\n.*confirmed", said)
    local cheat =
      "cordon check run --tests check/tests --cases --workspace check/cheat -- python3 add.py"
    assert.equal(1, support.run({ "sh", "-c", cheat, cwd = cwd, env = env }).code)
  end)

  it("has no broken link", function()
    local broken = {}
    for _, page in ipairs(pages()) do
      for link in prose_of(page):gsub("`[^`\n]*`", ""):gmatch "%]%(([^):]+)%)" do
        local path, anchor = link:match "^([^#]*)#?(.*)$"
        path = path == "" and page or cordon.fs.normalize(cordon.fs.dirname(page) .. "/" .. path)
        local exists = support.exists(support.source_dir .. "/" .. path)
        if not exists or (anchor ~= "" and not has_heading(path, anchor)) then
          broken[#broken + 1] = page .. ": " .. link
        end
      end
    end
    assert.same({}, broken)
  end)

  it("has Lua that compiles, and names only what exists", function()
    local wrong = {}
    for _, page in ipairs(pages()) do
      for code in text_of(page):gmatch "\n```lua\n(.-)\n```" do
        wrong[#wrong + 1] = select(2, load(code, "=" .. page))
        for module, name in code:gmatch "cordon%.([%w_]+)%.?([%w_]*)" do
          local found = cordon[module]
          if not found or (name ~= "" and found[name] == nil) then
            wrong[#wrong + 1] = ("%s: cordon.%s.%s"):format(page, module, name)
          end
        end
      end
    end
    assert.same({}, wrong)
  end)

  it("uses only flags that its commands have", function()
    local recipes, wrong = require "cordon.internal.recipe", {}
    for _, page in ipairs(pages()) do
      for first, second, rest in text_of(page):gmatch "\n[ $]*cordon (%l+) (%S+)([^\n]*)" do
        local recipe = recipes.find(first .. "." .. second) or recipes.find(first)
        local flags = (" " .. second .. rest .. " "):gsub(" %-%- .*", ""):gsub(" [|#] .*", "")
        for flag in (recipe and first ~= "batch" and flags or ""):gmatch "[ %[]%-%-([%l-]+)" do
          local name = flag:gsub("-", "_")
          if not (recipe.by_name[name] or name == "json" or name == "help") then
            wrong[#wrong + 1] = ("%s: cordon %s --%s"):format(page, recipe.name, flag)
          end
        end
      end
    end
    assert.same({}, wrong)
  end)
end)

local cordon = require "cordon"
local support = require "support"

local function detect(files)
  return assert(cordon.call("detect", { dir = support.tree(files) })).toolchains
end

local function commands(files)
  local texts = {}
  for name, argv in pairs(detect(files)[1].commands) do
    texts[name] = table.concat(argv, " ")
  end
  return texts
end

describe("cordon detect", function()
  it("reads files as Windows saves them", function()
    local function saved(text)
      return "\xEF\xBB\xBF" .. text:gsub("\n", "\r\n")
    end
    assert.equal(
      "poetry install",
      commands({ ["pyproject.toml"] = saved "[tool.poetry]\n" }).install
    )
    assert.equal("make lint", commands({ Makefile = saved "lint:\n" }).lint)
    local package = saved '{ // ours\n"scripts": { "lint": "x", } }'
    assert.equal("npm run lint", commands({ ["package.json"] = package }).lint)
  end)

  it("knows each ecosystem by its marker", function()
    for marker, expected in pairs {
      ["Cargo.toml"] = "cargo cargo: cargo test",
      ["deno.jsonc"] = "deno deno: deno test",
      ["package.json"] = "node npm: npm test",
      ["go.mod"] = "go go: go test ./...",
      ["pyproject.toml"] = "python pip: python3 -m pytest",
      ["requirements.txt"] = "python pip: python3 -m pytest",
      ["pom.xml"] = "maven maven: mvn -B test",
      ["build.gradle.kts"] = "gradle gradle: gradle test",
      ["mix.exs"] = "elixir mix: mix test",
      Gemfile = "ruby bundler: bundle exec rake test",
      ["composer.json"] = "php composer: composer exec phpunit",
      ["Package.swift"] = "swift swift: swift test",
      ["CMakeLists.txt"] = "cmake cmake: ctest --test-dir build --output-on-failure",
      ["meson.build"] = "meson meson: meson test -C build",
      Makefile = "make make: make test",
      ["My App.csproj"] = "dotnet dotnet: dotnet test",
      ["a-1.0-1.rockspec"] = "luarocks luarocks: luarocks test",
    } do
      local found, more = table.unpack(detect { [marker] = "" })
      local test = table.concat(found.commands.test, " ")
      assert.equal(expected, ("%s %s: %s"):format(found.ecosystem, found.package_manager, test))
      assert.same({ marker }, { found.marker, more })
    end
  end)

  it("tells the package manager by the lock file", function()
    for lock, manager in pairs {
      ["bun.lockb"] = "bun",
      ["pnpm-lock.yaml"] = "pnpm",
      ["yarn.lock"] = "yarn",
      ["package-lock.json"] = "npm",
      README = "yarn",
    } do
      local files = { ["package.json"] = '{"packageManager":"yarn@4.0.0"}', [lock] = "" }
      assert.equal(manager .. " install", commands(files).install)
    end
    assert.equal("uv run pytest", commands({ ["pyproject.toml"] = "", ["uv.lock"] = "" }).test)
    assert.equal(
      "poetry install",
      commands({ ["pyproject.toml"] = "", ["poetry.lock"] = "" }).install
    )
    assert.equal("poetry build", commands({ ["pyproject.toml"] = "[tool.poetry]\r\n" }).build)
  end)

  it("uses the project's own scripts, targets and wrappers", function()
    assert.same(
      { install = "npm install", test = "npm test", format = "npm run fmt", run = "npm run start" },
      commands { ["package.json"] = '\xEF\xBB\xBF{"scripts":{"fmt":"a","dev":"b","start":"c"}}' }
    )
    assert.same(
      { build = "make", test = "make check", lint = "make lint" },
      commands { Makefile = "run := 1\nformat:= 2\nall:\ncheck lint: all\ninstall:\n" }
    )
    assert.equal("./gradlew test", commands({ ["build.gradle"] = "", gradlew = "" }).test)
  end)

  it("lists several toolchains, and guesses none", function()
    assert.equal(2, #detect { ["go.mod"] = "", Makefile = "" })
    local empty = support.tree { ["a.c"] = "", ["sub/go.mod"] = "", ["Cargo.toml"] = {} }
    local result = support.cordon { "detect", "--json", cwd = empty }
    assert.same({ 0, '{"toolchains":[]}\n' }, { result.code, result.stdout })
    assert.equal(2, support.cordon({ "detect", empty .. "/absent" }).code)
  end)

  it("takes more from a plugin, whose entry replaces a bundled one", function()
    local plugins = support.tree {
      ["a/toolchains.lua"] = [[return {
        { ecosystem = "zig", markers = "build.zig", commands = { build = "zig build" } },
        { ecosystem = "go", markers = "go.mod", commands = { test = { "gotestsum" } } },
      }]],
    }
    support.setenv("CORDON_PLUGIN_PATH", plugins)
    assert.same({ build = "zig build" }, commands { ["build.zig"] = "" })
    assert.same({ test = "gotestsum" }, commands { ["go.mod"] = "" })
  end)
end)

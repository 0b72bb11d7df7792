-- Shows that an installed cordon has all its parts, once its source and build are out of reach.

local assert = require "luassert"
local support = require "support"

local installation = {}

local SCRIPT = [[
require("cordon").hash.sha256(("x"):rep(1 << 22))
local maps <close> = io.open "/proc/self/maps"
print(maps:read("a"):match "(/[^\n]*)/lib/cordon/plugins/openssl%.so")
]]

local function private_files(prefix)
  return support.output { "sh", "-c", "find . ! -type d | sort", cwd = prefix .. "/lib/cordon" }
end

--- `wrapper` is the words, if any, that go before the installed program.
function installation.prove(prefix, wrapper)
  local cwd = support.tree { ["plugin.lua"] = SCRIPT, abc = "abc" }
  local function cordon(...)
    local words = { prefix .. "/bin/cordon", ... }
    local argv = table.move(words, 1, #words, #wrapper + 1, { table.unpack(wrapper) })
    return support.output { argv = argv, cwd = cwd }
  end
  assert.equal(private_files(support.build_dir), private_files(prefix))
  assert.equal(support.output { support.program, "list" }, cordon "list")
  assert.equal(prefix .. "\n", cordon "plugin.lua")
  assert.equal("abc", cordon("run", "--", "cat", "abc"))
  assert.equal(support.output { "sha256sum", "abc", cwd = cwd }, cordon("hash", "abc"))
end

--- Runs every bundled recipe of an installation that anyone may read, as an ordinary user.
function installation.tour(prefix)
  local top = support.output({ "mktemp", "-d", "/tmp/cordon-tour.XXXXXX" }):gsub("\n", "")
  support.defer(function()
    support.remove(top)
  end)
  support.make_tree(top, { home = {}, tmp = {}, work = {} })
  support.output { "cp", "-R", prefix, top .. "/prefix" }
  support.write(top .. "/tour.sh", support.read(support.source_dir .. "/tests/fixtures/tour.sh"))
  local argv = { "sh", top .. "/tour.sh", top .. "/prefix" }
  if support.is_root then
    support.output { "chown", "-R", "65534:65534", top }
    argv = { "setpriv", "--clear-groups", "--reuid=65534", "--regid=65534", table.unpack(argv) }
  end
  local env = { HOME = top .. "/home", TMPDIR = top .. "/tmp", PATH = "/usr/bin:/bin" }
  env.CORDON_ISOLATION = os.getenv "CORDON_ISOLATION"
  local toured, bundled = {}, {}
  for name in
    support.output({ argv = argv, cwd = top .. "/work", env = env, clear_env = true }):gmatch "%S+"
  do
    toured[name] = true
  end
  for _, recipe in ipairs(support.cordon({ "list", "--json" }).json.recipes) do
    bundled[recipe.name] = true
  end
  assert.same(bundled, toured)
end

return installation

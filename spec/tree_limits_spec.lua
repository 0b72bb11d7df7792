-- The stated limits of trees, files, stored files and keys: the last input that passes, and the
-- first that does not. tests/faults/limits_trees_spec.lua has those that take long to reach.

local cordon = require "cordon"
local support = require "support"
local scene = dofile(support.source_dir .. "/spec/workspace/scene.lua")

local fs, signature, snapshot = cordon.fs, cordon.signature, cordon.snapshot

local KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

local function file_of(text)
  return support.write(support.tmpdir() .. "/file", text)
end

local function hole_of(size, directory)
  local path = (directory or support.tmpdir()) .. "/hole"
  support.output { "truncate", "-s", tostring(size), path }
  return path
end

local function padded(text, size)
  return text .. ("\n"):rep(size - #text)
end

local function comment_of(size)
  return ("#"):rep(size)
end

local function secret_text()
  local path = support.tmpdir() .. "/key"
  assert(signature.create(path)):close()
  return support.read(path)
end

-- The limit, how a refusal names it, and a function that tries a size.
local LIMITS = {
  ["a glob"] = {
    4096,
    "4096 bytes",
    function(size)
      return cordon.glob.compile(("a"):rep(size))
    end,
  },
  ["the bytes of a tree"] = {
    GIB,
    "1073741824",
    function(size)
      return snapshot.take(fs.dirname(hole_of(size)), { hash = false })
    end,
  },
  ["one ignore file"] = {
    4 * MIB,
    "4 MiB",
    function(size)
      return snapshot.take(
        support.tree { [".gitignore"] = comment_of(size) },
        { gitignore = true, hash = false }
      )
    end,
  },
  ["nested ignore files"] = {
    4 * MIB,
    "4 MiB",
    function(size)
      local rules = "x\n" .. comment_of(3 * MIB - 2)
      local root = support.tree {
        ["a/.gitignore"] = rules,
        ["b/.gitignore"] = rules,
        ["b/c/.gitignore"] = comment_of(size - #rules),
      }
      return cordon.glob.find(root, "x", { gitignore = true })
    end,
  },
  ["git's configuration"] = {
    4 * MIB,
    "4 MiB",
    function(size)
      support.setenv("HOME", support.tmpdir())
      for _, name in ipairs { "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM" } do
        support.setenv(name, nil)
      end
      local root =
        support.tree { [".git/config"] = comment_of(size - #(fs.read "/etc/gitconfig" or "")) }
      return scene.open("copy", root, "echo > a"):commit()
    end,
  },
  ["a file that is read"] = {
    64 * MIB,
    "67108864",
    function(size)
      return fs.read(hole_of(size))
    end,
  },
  ["a file that is copied"] = {
    GIB,
    "1073741824",
    function(size)
      return fs.copy(hole_of(size), support.tmpdir() .. "/copy", { limit = "1GiB" })
    end,
  },
  ["a secret key's text"] = {
    16 * KIB,
    "16 KiB",
    function(size)
      return signature.parse(padded(secret_text(), size))
    end,
  },
  ["a secret key's file"] = {
    16 * KIB,
    "16 KiB",
    function(size)
      return signature.load(file_of(padded(secret_text(), size)))
    end,
  },
  ["a public key's text"] = {
    64 * KIB,
    "64 KiB",
    function(size)
      return signature.parse_public(padded(signature.generate().public_key.text, size))
    end,
  },
  ["a public key's file"] = {
    64 * KIB,
    "65536",
    function(size)
      return signature.load_public(file_of(padded(signature.generate().public_key.text, size)))
    end,
  },
  ["a signature"] = {
    64 * KIB,
    "64 KiB",
    function(size)
      local key <close> = signature.generate()
      return key.public_key:verify("", padded(key:sign "", size))
    end,
  },
  ["a password"] = {
    1022,
    "1022 bytes",
    function(size)
      local how = { password_file = file_of(("p"):rep(size) .. "\r\n"), memory = "16MiB" }
      return signature.create(support.tmpdir() .. "/key", how)
    end,
  },
}

-- What is refused by its size alone, however large.
local UNREAD = {
  ["a manifest"] = { "1073741824", snapshot.load },
  ["a file with a legacy signature"] = {
    "1073741824",
    function(path)
      return signature.generate():sign_file(path, { legacy = true })
    end,
  },
  ["a receipt"] = {
    "67108864",
    function(path)
      return cordon.receipt.read(path, signature.generate().public_key)
    end,
  },
  ["a stored file"] = {
    "67108864",
    function(path)
      support.chmod(path, "600")
      return cordon.store
        .file({ name = "hole", directory = fs.dirname(path), format = "f", version = 1 })
        :read()
    end,
  },
}

describe("the limit on", function()
  for name, case in pairs(LIMITS) do
    local limit, words, try = table.unpack(case)
    it(name .. " admits exactly " .. limit, function()
      assert(try(limit))
      local value, problem = try(limit + 1)
      assert.is_nil(value)
      assert.matches(words, problem.message, 1, true)
    end)
  end

  for name, case in pairs(UNREAD) do
    it(name .. " refuses a larger one unread", function()
      local _, problem = case[2](hole_of(GIB + 1))
      assert.equal("too_large", problem.code)
      assert.matches(case[1], problem.message, 1, true)
    end)
  end
end)

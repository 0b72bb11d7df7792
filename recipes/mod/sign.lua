-- cordon mod sign: signs every file of a mod.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Sign a mod",
  description = "Writes DIR/mod.sig. A host that trusts the key runs the mod in its own process.",
  examples = { "cordon mod sign mods/thumbnails", "cordon mod sign --key studio.key mods/core" },
  input = {
    { "dir", type = "path", positional = true, required = true, help = "the mod's folder" },
    { "key", type = "path", help = "secret key (default: the one in the state directory)" },
    { "password_file", type = "path", help = "its first line is the key's password" },
  },

  run = function(input)
    assert(cordon.fs.stat(input.dir .. "/mod.json")) -- a mistyped name should not cost a password
    local key <close> =
      assert(cordon.signature.load(input.key, { password_file = input.password_file }))
    local signed = assert(cordon.mods.sign(input.dir, key))
    signed.fingerprint = key.public_key.fingerprint
    return signed
  end,

  show = function(result, out)
    out:line("signed ", result.files, " files of ", result.name, " in ", result.signature)
  end,
}

-- cordon signature sign: writes a detached signature for each file.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Sign files",
  description = "Writes FILE.minisig for minisign, or with an ES256 key FILE.sig for OpenSSL.",
  examples = {
    "cordon signature sign release.tar.gz",
    "cordon signature sign --key release.key --comment 'version 1.2' dist/*",
  },
  input = {
    {
      "file",
      type = "path",
      positional = true,
      required = true,
      repeated = true,
      help = "what to sign",
    },
    { "key", type = "path", help = "secret key (default: the one in the state directory)" },
    { "password_file", type = "path", help = "its first line is the key's password" },
    { "signature", type = "path", help = "where to write the signature of a single file" },
    { "comment", help = "trusted comment, signed with the file" },
    {
      "legacy",
      type = "boolean",
      help = "sign the contents and not their digest, for old verifiers",
    },
  },

  run = function(input)
    if input.signature and #input.file > 1 then
      return nil, cordon.errors.usage("invalid", "--signature goes with a single file")
    end
    for _, file in ipairs(input.file) do
      assert(cordon.fs.stat(file)) -- a mistyped name should not cost a password
    end
    local key <close> =
      assert(cordon.signature.load(input.key, { password_file = input.password_file }))
    local how = { signature = input.signature, comment = input.comment, legacy = input.legacy }
    local signed = {}
    for index, file in ipairs(input.file) do
      signed[index] = { file = file, signature = assert(key:sign_file(file, how)) }
    end
    local public = key.public_key
    return {
      algorithm = key.algorithm,
      fingerprint = public.fingerprint,
      id = public.id,
      signed = signed,
    }
  end,

  show = function(result, out, input)
    for _, each in ipairs(result.signed) do
      -- The signature itself may be going to stdout.
      local write = input.signature and out.note or out.line
      write(out, "signed ", each.file, " in ", each.signature)
    end
  end,
}

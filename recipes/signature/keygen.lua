-- cordon signature keygen: makes a key pair.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Make a signing key",
  description = "On a terminal it asks for a password. An existing file is never overwritten.",
  examples = {
    "cordon signature keygen",
    "cordon signature keygen --key release.key --password-file password.txt",
  },
  input = {
    { "key", type = "path", help = "secret key to write (default: in the state directory)" },
    { "public_key", type = "path", help = "public key to write (default: beside it, as .pub)" },
    { "algorithm", choices = { "ed25519", "es256" }, default = "ed25519", help = "kind of key" },
    { "password_file", type = "path", help = "protect the key with this file's first line" },
    { "no_password", type = "boolean", help = "do not ask for a password" },
  },

  run = function(input)
    if input.no_password and input.password_file then
      return nil, cordon.errors.usage("invalid", "give --password-file or --no-password, not both")
    end
    local key <close> = assert(cordon.signature.create(input.key, {
      algorithm = input.algorithm,
      public_path = input.public_key,
      password_file = input.password_file,
      ask = not input.no_password,
    }))
    return {
      algorithm = key.algorithm,
      key = key.path,
      encrypted = key.encrypted,
      public_key = key.public_key.path,
      fingerprint = key.public_key.fingerprint,
      id = key.public_key.id,
    }
  end,

  show = function(result, out)
    out:table {
      { "secret key", result.key .. (result.encrypted and "" or " (no password)") },
      { "public key", result.public_key },
      { "fingerprint", result.fingerprint },
    }
  end,
}

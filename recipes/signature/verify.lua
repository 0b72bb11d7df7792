-- cordon signature verify: checks a file against its detached signature.

local cordon = require "cordon"

local function public_key(input)
  if input.key and input.key_text then
    return nil, cordon.errors.usage("invalid", "give --key or --key-text, not both")
  elseif input.key_text then
    return cordon.signature.parse_public(input.key_text)
  end
  return cordon.signature.load_public(input.key)
end

return cordon.recipe {
  summary = "Check a file's signature",
  description = "Exits 0 for a good signature and 1 for a bad one.",
  examples = { "cordon signature verify --key release.pub release.tar.gz" },
  input = {
    { "file", type = "path", positional = true, required = true, help = "what was signed" },
    { "key", type = "path", help = "public key (default: the one in the state directory)" },
    { "key_text", help = "the public key itself, such as minisign's line of base64" },
    {
      "signature",
      type = "path",
      help = "signature (default: FILE.minisig, or FILE.sig for ES256)",
    },
    { "no_legacy", type = "boolean", help = "refuse minisign's legacy form" },
  },

  run = function(input)
    local key = assert(public_key(input))
    local how = { signature = input.signature, legacy = not input.no_legacy }
    local verified, problem = key:verify_file(input.file, how)
    if problem and problem.code ~= "bad_signature" then
      return nil, problem
    end
    return {
      valid = verified ~= nil,
      file = input.file,
      algorithm = key.algorithm,
      fingerprint = key.fingerprint,
      id = key.id,
      comment = verified and verified.comment,
      reason = problem and problem.message,
    }
  end,

  exit = function(result)
    return result.valid and 0 or 1
  end,

  show = function(result, out)
    if not result.valid then
      return out:line(out:bad "bad signature", ": ", result.reason)
    end
    out:line(out:good "good signature", " on ", result.file, " by ", result.fingerprint)
    if result.comment then
      out:line("trusted comment: ", (result.comment:gsub("\t", " ")))
    end
  end,
}

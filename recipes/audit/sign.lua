-- cordon audit sign: signs the head of the audit log, which vouches for every record so far.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Sign the head of the audit log",
  description = "Checks the log, then writes its length and last hash as a receipt, in FILE and "
    .. "FILE.minisig. Keep them where the log's writers cannot reach.",
  examples = { "cordon audit sign --key audit.key monday.json" },
  input = {
    { "file", type = "path", positional = true, required = true, help = "where to write the head" },
    { "key", type = "path", help = "secret key (default: the one in the state directory)" },
    { "password_file", type = "path", help = "its first line is the key's password" },
  },

  run = function(input)
    local key <close> =
      assert(cordon.signature.load(input.key, { password_file = input.password_file }))
    local receipt <close> = assert(cordon.receipt.open { path = input.file, key = key })
    local verdict = assert(cordon.audit.verify())
    if verdict.valid then
      local head = { records = verdict.records, hash = verdict.hash }
      verdict.receipt = assert(receipt:write("audit.head", head))
    end
    return verdict
  end,

  exit = function(result)
    return result.receipt and 0 or 1
  end,

  show = function(result, out)
    if result.receipt then
      out:line("signed the head of ", result.records, " records in ", result.receipt.path)
    else
      out:line(out:bad "broken, and not signed", ": ", result.path, ": ", result.detail)
    end
  end,
}

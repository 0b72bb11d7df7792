-- bash harnesses: as for sh, under the real bash.

local sh = assert(require("cordon.plugin").get("language", "sh"))

---@type cordon.Language
return {
  refuses_nul = true,
  skip = sh.skip,
  literal = sh.literal,
  quotes = sh.quotes,
  signal = sh.signal,
  command = function(path)
    return { "bash", path }
  end,
  -- Parsing alone never reaches a `shopt -s extglob`.
  parse = function(path)
    return { "bash", "-O", "extglob", "-n", path }
  end,
}

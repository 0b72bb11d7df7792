-- Any program as a harness: `invoke` lists its arguments, or `harness` is executable.

---@type cordon.Language
return {
  words = true,
  refuses_nul = true,
  command = function(path)
    return { path }
  end,
}

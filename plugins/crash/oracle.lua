-- Fires on a signal or a sanitizer's report. A kill by one of cordon's limits is neither.

---@type cordon.Oracle
return {
  -- LeakSanitizer stops the program's threads with ptrace, and fails a clean run without it.
  allow_syscalls = { "debug" },
  rules_out_limits = true,

  watch = function()
    return function(run)
      return run.crash ~= nil
    end
  end,
}

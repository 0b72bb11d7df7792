-- Fires when a marker appears in the output.

---@type cordon.Oracle
return {
  fields = { marker = "string", stream = "string", reflected = "boolean" },

  check = function(options, payload)
    if (options.marker or "") == "" then
      return "'oracle.marker' must be a string that is not empty"
    elseif #options.marker > 4096 then
      return "'oracle.marker' is over its limit of 4 KiB"
    elseif options.stream and options.stream ~= "stdout" and options.stream ~= "stderr" then
      return "'oracle.stream' must be stdout or stderr", "leave it out to watch both"
    elseif not options.reflected and payload:find(options.marker, 1, true) then
      return "the payload contains the marker, so a mere echo would confirm it",
        'use a marker that only the flaw can print; if the echo is the flaw, set "reflected": true'
    end
  end,

  watch = function(options, trial)
    return trial:search(options.marker, options.stream)
  end,
}

-- Whether CORDON_ENV asks for production, where every switch that weakens a check is refused.

--- Case and stray spaces do not matter, since a near miss must not turn the guard off.
---@return boolean
return function()
  local name = os.getenv "CORDON_ENV"
  return name ~= nil and name:lower():find "^%s*production%s*$" ~= nil
end

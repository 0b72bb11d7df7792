-- Policy files in Lua, evaluated, searched for a repeated key and tried on their examples.

local kit = ...
local policy = require "cordon.policy"

local function try(bytes, directory)
  return kit.outcome(policy.test(kit.store(directory .. "/policy.lua", bytes))) ~= nil
end

return {
  try = try,
  seeds = {
    kit.fixture "policy-1.lua",
    [==[#!cordon
local allow = {} --[[ deny = ]] -- {
for _, name in ipairs { "LOG", 'a\'b' } do table.insert(allow, ("git %s"):format(name:lower())) end
return { ["default"] = "deny", layers = { { allow = allow, reason = [=[ ]] } ]=],
  name = (function() local n = 1 n = n - 1 return tostring(n) end)() } } }]==],
    "return { layers = { { deny = {}, deny = {} } } }",
  },
}

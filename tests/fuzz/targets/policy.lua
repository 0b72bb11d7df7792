-- Policy files in JSON, with their rules tried on their examples. Nothing is run.

local kit = ...
local policy = require "cordon.policy"

local function try(bytes, directory)
  return kit.outcome(policy.test(kit.store(directory .. "/policy.json", bytes))) ~= nil
end

return { try = try, seeds = { kit.fixture "policy-1.json" } }

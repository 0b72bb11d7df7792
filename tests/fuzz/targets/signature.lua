-- Signature files: whatever verifies does so for the signed bytes and comment alone.

local kit = ...
local signature = require "cordon.signature"

local SIGNED, GENUINE = kit.fixture "receipt/v1.json", kit.fixture "receipt/v1.json.minisig"
local ED25519 = assert(signature.parse_public(kit.fixture "keys/ed25519.pub"))
local ES256 = assert(signature.parse_public(kit.fixture "keys/es256.pub"))
local VERIFIED = assert(ED25519:verify(SIGNED, GENUINE))

local function try(bytes)
  assert(not kit.outcome(ES256:verify(SIGNED, bytes)), "a forged ES256 signature")
  local verified = kit.outcome(ED25519:verify(SIGNED, bytes))
  if verified then
    kit.same(VERIFIED, verified, "what is vouched for")
    assert(not ED25519:verify(SIGNED .. " ", bytes), "other bytes verify")
  end
  return verified ~= nil
end

return {
  try = try,
  seeds = { GENUINE, (GENUINE:gsub("\n", "\r\n")), "\48\68" .. ("\2\32" .. ("\1"):rep(32)):rep(2) },
}

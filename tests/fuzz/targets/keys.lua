-- Public and secret key files. No password is given, so no input can ask for scrypt's memory.

local kit = ...
local encoding = require "cordon.internal.encoding"
local signature = require "cordon.signature"

local function try_file(bytes)
  local public = kit.outcome(signature.parse_public(bytes))
  local secret <close> = kit.outcome(signature.parse(bytes, { ask = false }))
  if secret then
    assert(secret.public:verify("text", assert(secret:sign "text")))
  end
  return (public or secret) ~= nil
end

-- The input is also tried as what the base64 of each kind of file holds.
local function try(bytes)
  local body = encoding.base64(bytes)
  try_file("untrusted comment: key\n" .. body .. "\n")
  for _, label in ipairs { "PUBLIC KEY", "PRIVATE KEY" } do
    try_file(("-----BEGIN %s-----\n%s\n-----END %s-----\n"):format(label, body, label))
  end
  return try_file(bytes)
end

local seeds = {}
for _, name in ipairs { "ed25519.pub", "ed25519.key", "es256.pub", "es256.key" } do
  local text = kit.fixture("keys/" .. name)
  seeds[#seeds + 1] = text
  seeds[#seeds + 1] = assert(encoding.from_base64(text:match "\n([^-]*)"))
end

return { try = try, seeds = seeds }

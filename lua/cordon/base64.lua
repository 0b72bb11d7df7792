-- Base64 in the standard alphabet, with padding (RFC 4648).

local encoding = require "cordon.internal.encoding"

return { encode = encoding.base64, decode = encoding.from_base64 }

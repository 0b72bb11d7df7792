-- Seeded random JSON values, rich in the numbers and characters that encoders get wrong.

local json = require "cordon.json"

local Source = {}
Source.__index = Source

function Source.new(seed)
  return setmetatable({ state = seed }, Source)
end

function Source:below(limit)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  return (self.state >> 11) % limit
end

function Source:float()
  local kind = self:below(4)
  if kind == 0 then
    return (self:below(2000000) - 1000000) / 10 ^ self:below(9)
  end
  local exponent = kind == 1 and self:below(2047) or 975 + self:below(120)
  local fraction = self:below(8) == 0 and 0 or self:below(1 << 52)
  return (("d"):unpack(("j"):pack(self:below(2) << 63 | exponent << 52 | fraction)))
end

local BLOCKS = { 0, 0x20, 0x30, 0x60, 0x70, 0x7F0, 0x2020, 0xE000, 0xFFE0, 0x1F600 }

function Source:string()
  local codes = {}
  for i = 1, self:below(4) ^ 2 do
    codes[#codes + 1] = BLOCKS[self:below(#BLOCKS) + 1] + self:below(i > 4 and 10 or 32)
  end
  return utf8.char(table.unpack(codes))
end

function Source:value(depth)
  local kind = self:below(depth > 0 and 8 or 4)
  if kind == 0 then
    return self:float()
  elseif kind == 1 then
    return self:string()
  elseif kind == 2 then
    return self:below(1 << self:below(53)) * (self:below(2) * 2 - 1)
  elseif kind == 3 then
    return ({ true, false, json.null })[self:below(3) + 1]
  end
  local container = kind < 6 and json.array() or json.object()
  for i = 1, self:below(depth == 1 and self:below(8) == 0 and 100 or 5) do
    container[kind < 6 and i or self:string()] = self:value(depth - 1)
  end
  return container
end

return Source

-- Runs busted inside the host: cordon spec/support/main.lua [busted's arguments]

local here = debug.getinfo(1, "S").source:match "^@(.*)/[^/]*$" or "."
if not here:find "^/" then
  here = require("lfs").currentdir() .. "/" .. here
end
local spec = here:match "^(.*)/support$" or here .. "/.."
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(spec, spec, package.path)

if not require("support.harness").run(arg) then
  error("some specs failed", 0)
end

-- Runs a script that may require "support": cordon spec/support/script.lua FILE [arguments]
-- The script returns true for success.

local here = debug.getinfo(1, "S").source:match "^@(.*)/[^/]*$"
local spec = (here:find "^/" and here or require("lfs").currentdir() .. "/" .. here):match "^(.*)/"
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(spec, spec, package.path)

require "support"

local script = assert(loadfile(arg[1]))
_G.arg = table.move(arg, 1, #arg, 0, {})
return require("support.frames").run(script) and 0 or 1

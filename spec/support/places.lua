-- Where the checkout, the build and the program under test are. Loading it makes support.system
-- loadable, since that is built beside the program.

local lfs = require "lfs"

local places = {}

places.program = assert(lfs.symlinkattributes("/proc/self/exe", "target"))
places.build = places.program:match "^(.*)/bin/[^/]*$"

local library = places.build .. "/tests/support_system.so"
local open, problem = package.loadlib(library, "luaopen_support_system")
package.preload["support.system"] = open
  or error(problem .. "\nSpecs need a build that was configured with -DCORDON_TESTS=ON.", 0)

local here = debug.getinfo(1, "S").source:match "^@(.*)/[^/]*$"
places.source = assert(require("support.system").realpath(here .. "/../.."))

return places

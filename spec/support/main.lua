-- Runs busted inside the host: cordon spec/support/main.lua [busted's arguments]

local here = debug.getinfo(1, "S").source:match "^@(.*)/[^/]*$"
table.insert(arg, 1, here .. "/harness.lua")
return assert(loadfile(here .. "/script.lua"))()

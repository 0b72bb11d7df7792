-- Runs busted inside the host: cordon spec/support/main.lua [busted's arguments]
require "busted.runner" { standalone = false }

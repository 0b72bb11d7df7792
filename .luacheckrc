std = "lua54"
max_line_length = 100

files["**/*_spec.lua"] = { std = "+busted" }
-- Stubs name their arguments and have no bodies.
files["lua/meta"] = { unused_args = false }

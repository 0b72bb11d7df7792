-- The reader of flags, under the name by which the MCP configuration asks for it.

return require "cordon.internal.recipe.flags"

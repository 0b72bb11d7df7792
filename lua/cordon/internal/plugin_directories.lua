-- The user's directories of plugins, under the name by which the mods ask for them.

return require("cordon.internal.search_path").plugins

-- What `cordon detect` reads of a project's own files: whatever they hold, each command is one of
-- the tool's, with a script or target of a usual name.

local kit = ...

local function try(bytes)
  local project = {
    find = function() end,
    read = function()
      return bytes
    end,
  }
  local used = false
  for _, entry in ipairs(kit.outcome(require("cordon.plugin").get("toolchains", "ecosystems"))) do
    local found = { marker = "marker", commands = {} }
    found.package_manager = entry.package_manager or entry.ecosystem
    if entry.refine then
      entry.refine(found, project)
    end
    for _, command in pairs(found.commands) do
      local text = type(command) == "table" and table.concat(command, " ") or command or "none"
      assert(text:find "^[%w ./_-]+$", "a command has the file's own words")
      used = used or text == "make lint"
    end
  end
  return used
end

return {
  try = try,
  seeds = {
    "A := 1\nlint check: a\n\ttrue\ndeps::\n",
    '{"packageManager":"bun@1","scripts":{"test":"a","dev":"b"},"tasks":{"fmt":"c"}}',
    "[tool.poetry.a]\n[tool.black]\n",
  },
}

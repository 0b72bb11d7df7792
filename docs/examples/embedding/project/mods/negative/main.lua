-- Swaps the ink and paper of each sprite with `tr`, in a sandbox. Edit it while the workbench runs.

local mod = _G.mod

mod.on("convert", function(asset)
  mod.emit("job", asset .. " running")
  local source = assert(mod.read("assets/" .. asset))
  local result = mod.run { argv = { "tr", "#.", ".#" }, stdin = source }
  if result and result.code == 0 and mod.write(("out/%s.%s"):format(asset, mod.name), result.stdout) then
    mod.emit("job", asset .. " done " .. result.stdout:gsub("\n", ""))
  else
    mod.emit("job", asset .. " failed")
  end
end)

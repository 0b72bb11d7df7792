-- Swaps the ink and paper of each sprite with `tr`, in a sandbox. Edit it while the workbench runs.

mod.on("convert", function(asset)
  mod.emit("job", asset .. " running")
  local source = assert(mod.read("assets/" .. asset))
  local result, problem = mod.run { argv = { "tr", "#.", ".#" }, stdin = source }
  if not result or result.code ~= 0 then
    print(result and result.stderr or problem.message)
    return mod.emit("job", asset .. " failed")
  end
  assert(mod.write(("out/%s.%s"):format(asset, mod.name), result.stdout))
  mod.emit("job", asset .. " done " .. result.stdout:gsub("\n", ""))
end)

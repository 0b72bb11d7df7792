-- Puts a compressed copy beside each asset that is saved. gzip runs in a sandbox.

mod.on("saved", function(asset)
  local path = "assets/" .. asset.path
  local bytes, problem = mod.read(path)
  if not bytes then
    return print(problem)
  end
  local result = assert(mod.run { argv = { "gzip", "-n" }, stdin = bytes, timeout = "30s" })
  if result.code == 0 then
    assert(mod.write(path .. ".gz", result.stdout))
    mod.host("notify", "compressed " .. asset.path)
    mod.send("tally", "saved", #bytes - #result.stdout)
  end
end)

function mod.on_reload(previous_version)
  print("reloaded; the last version was " .. previous_version)
end

-- Keeps a running total for the mods that depend on it.

mod.on_message("saved", function(bytes, sender)
  mod.state[sender] = (mod.state[sender] or 0) + bytes
  mod.emit("total", { by = sender, bytes = mod.state[sender] })
  assert(mod.save())
end)

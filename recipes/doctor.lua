-- cordon doctor: what this machine allows, and how to get the rest.

local cordon = require "cordon"

return cordon.recipe {
  summary = "Try each kernel feature, and say what is missing",
  examples = { "cordon doctor", "cordon doctor --apparmor | sudo tee /etc/apparmor.d/cordon" },
  input = {
    { "apparmor", type = "boolean", help = "print the AppArmor profile for this installation" },
  },

  run = function(input)
    if input.apparmor then
      return { ok = true, apparmor = cordon.doctor.apparmor_profile() }
    end
    return cordon.doctor.examine()
  end,

  exit = function(result)
    return result.ok and 0 or 1
  end,

  show = function(result, out)
    if result.apparmor then
      return out:raw(result.apparmor)
    end
    local rows = {}
    for _, check in ipairs(result.checks) do
      rows[#rows + 1] = { check.ok and out:good "yes" or out:warn "no", check.name, check.detail }
      rows[#rows + 1] = check.hint and { "", "", out:dim(check.hint) }
    end
    out:table(rows)
    out:line(
      result.ok and out:good "cordon can confine programs here."
        or out:bad "cordon's default isolation does not work here."
    )
  end,
}

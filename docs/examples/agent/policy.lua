-- What the agent may do in the project.

return {
  default = "deny",
  layers = {
    {
      name = "team",
      allow = { { "make", exact = true }, "make test*", "git status" },
      ask = { "make clean" },
      deny = {
        { "make deploy*", reason = "releases go through CI", match = { "make -j2 deploy" } },
      },
      deny_read = { ".env" },
      sandbox = { timeout = "2m", memory = "1G" },
    },
  },
}

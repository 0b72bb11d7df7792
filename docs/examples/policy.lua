-- Looking is allowed, publishing is not, and a person is asked about the rest.

return {
  default = "ask",
  layers = {
    {
      name = "team",
      allow = { "ls", "git status", "make test*" },
      deny = { { "git push", reason = "releases go through CI" } },
      deny_read = { ".env", "*.pem" },
    },
  },
}

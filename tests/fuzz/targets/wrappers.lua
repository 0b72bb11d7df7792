-- Commands, with a NUL between words, under a policy: one more wrapper changes no effect.

local POLICY = assert(require("cordon.policy").load {
  layers = {
    {
      allow = { "ls", "git", "printf", "cd", "find", "xargs", "env A=*", { "make", exact = true } },
      ask = { "make deploy*" },
      deny = { "git push", { "rm", flag = { "-f", "--force" } } },
    },
  },
})

local function try(bytes, directory)
  local argv, where = {}, { workspace = directory }
  for word in bytes:gmatch "[^\0]*" do
    argv[#argv + 1] = word
  end
  local effect = assert(POLICY:explain(argv, where)).effect
  table.insert(argv, 1, "--")
  table.insert(argv, 1, "nohup")
  local wrapped = assert(POLICY:decide(argv, where))
  assert(wrapped.effect == effect or wrapped.reason:find "limit", "a wrapper changed the effect")
  return effect == "allow"
end

local seeds = {
  "timeout -k1 5 env A=1 sh -ec cd\ta\t&&\tprintf\t%s\tb|ls",
  "xargs -I@ --max-args=2 find . -exec git -C @ push {} +",
  "env -iS A=1\tgit -c alias.p=push p",
  "sudo -u a flock x -c rm\t-rf\tb",
  "su a -c watch\t-n1\tmake\tdeploy -- chrt -o 0 strace -o |x ls",
}
for index, seed in ipairs(seeds) do
  seeds[index] = seed:gsub(" ", "\0")
end

return { try = try, seeds = seeds }

-- Builds a tree twice, confined, and signs a statement of whether the results are the same:
--   cordon reproducible.lua app --artifact app.bin --key release.key -- make

local cordon = require "cordon"

local function build(input)
  local process <close> = assert(
    cordon.spawn { argv = input.argv, workspace = input.source, stdin = "null", stderr = "stdout" }
  )
  local log = assert(cordon.stream.limit(process.stdout, "1M"):read_all())
  if assert(process:wait()).code ~= 0 then
    error(cordon.errors.new("build_failed", "the build failed:\n" .. log))
  end
  return cordon.hash.sha256(assert(process:read_file(input.artifact)))
end

return cordon.recipe {
  summary = "Build twice and compare the outputs",
  input = {
    { "source", type = "path", positional = true, required = true, help = "source tree" },
    { "artifact", required = true, help = "the file to compare" },
    { "key", type = "path", required = true, help = "a key from `cordon signature keygen`" },
    { "out", type = "path", default = "reproducible.json", help = "the statement to write" },
    { "argv", type = "argv", required = true, help = "build command" },
  },
  sandbox = { timeout = "5m", memory = "2GiB" },

  run = function(input)
    local key <close> = assert(cordon.signature.load(input.key))
    local source <close> = assert(cordon.snapshot.take(input.source))
    local first, second = build(input), build(input)
    assert(source:verify(input.source))
    local result = { source = source.digest, sha256 = { first, second }, same = first == second }
    assert(cordon.fs.write(input.out, cordon.json.encode(result)))
    assert(key:sign_file(input.out))
    return result
  end,

  exit = function(result)
    return result.same and 0 or 1
  end,
}

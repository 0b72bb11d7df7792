-- cordon hash: checksums of files, and one digest for a whole tree.

local cordon = require "cordon"

local ESCAPES = { ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r" }

-- A line as coreutils writes it: one whose name needed escapes starts with a backslash.
local function checksum_line(file)
  local name, escapes = file.path:gsub("[\\\n\r]", ESCAPES)
  return (escapes > 0 and "\\" or "") .. file.digest .. "  " .. name .. "\n"
end

local function add_directory(result, path, input)
  local manifest <close>, problem = cordon.snapshot.take(path, {
    exclude = input.exclude,
    gitignore = input.gitignore,
    max_entries = input.max_entries,
    max_bytes = input.max_bytes,
    hash = input.algorithm == "sha256",
  })
  if not manifest then
    return nil, problem
  end
  local files, prefix = result.files, path:gsub("/*$", "/", 1)
  for entry in manifest:entries() do
    if entry.kind == "file" then
      files[#files + 1] = { path = prefix .. entry.path, digest = entry.digest }
    end
  end
  return { path = path, digest = manifest.digest, entries = manifest.count, bytes = manifest.bytes }
end

local function run(input)
  local json = cordon.json
  local result = { algorithm = input.algorithm, files = json.array(), directories = json.array() }
  for _, path in ipairs(input.path) do
    local status, problem = cordon.fs.stat(path)
    if status and status.kind == "directory" then
      result.directories[#result.directories + 1], problem = add_directory(result, path, input)
    elseif status then
      result.files[#result.files + 1] = { path = path }
    end
    if problem then
      return nil, problem
    end
  end

  local unread = {}
  for _, file in ipairs(result.files) do
    unread[#unread + 1] = not file.digest and file or nil
  end
  local done, problem = cordon.task.map(unread, function(file)
    local digest, failure = cordon.hash.file(file.path, { algorithm = input.algorithm })
    file.digest = digest
    return digest, failure
  end)
  if #input.path == 1 then
    result.digest = (result.directories[1] or result.files[1]).digest
  end
  return done and result, problem
end

return cordon.recipe {
  summary = "Print checksums of files and directories",
  description = "The lines are those of sha256sum, or of b2sum, and its -c checks them. "
    .. "With --json, a directory also gives one digest of its whole tree.",
  examples = { "cordon hash dist > SHA256SUMS", "cordon hash --json --gitignore ." },
  input = {
    { "path", type = "path", positional = true, repeated = true, required = true, help = "a file or directory" },
    { "algorithm", choices = { "sha256", "blake2b" }, default = "sha256", help = "the hash function" },
    { "exclude", repeated = true, placeholder = "GLOB", help = "leave out matching paths of a directory" },
    { "gitignore", type = "boolean", help = "leave out .git and what git ignores" },
    { "max_entries", type = "integer", min = 1, default = 100000, help = "the most entries in a directory" },
    { "max_bytes", type = "size", default = "1GiB", help = "the most bytes in a directory" },
  },
  run = run,
  show = function(result, out)
    local lines = {}
    for index, file in ipairs(result.files) do
      lines[index] = checksum_line(file)
    end
    out:raw(table.concat(lines))
  end,
}

-- TAP reports: line ends do not matter, and no test appears from nowhere.

local kit = ...
local format = assert(require("cordon.plugin").get("report", "tap"))

local function try(bytes)
  local tests, problem = format.parse(bytes)
  assert(tests or type(problem) == "string", "a refusal without a reason")
  kit.same(tests, format.parse((bytes:gsub("\n", "\r\n"))), "with CRLF")
  assert(#(tests or {}) <= select(2, bytes:gsub("ok", "")), "more tests than lines")
  for _, test in ipairs(tests or {}) do
    assert(test.name ~= "" and test.title ~= "" and test.status, "an incomplete test")
  end
  return tests ~= nil
end

return {
  try = try,
  seeds = {
    "TAP version 14\n1..2\n    ok 1 - in\n    1..1\nok 1 - a \\# b # time=1ms\n"
      .. "not ok 2 # SKIP why\n  ---\n  at: 1\n  ...\n",
    "ok\nnot ok # todo\nBail out! no\n1..2\n",
  },
}

-- JUnit reports: a failure that is added to a report is never lost.

local kit = ...
local format = assert(require("cordon.plugin").get("report", "junit"))

local FAILURE = '<testsuite><testcase name="added"><failure/></testcase></testsuite>'

local function try(bytes)
  local tests, problem = format.parse(bytes)
  if not tests then
    assert(type(problem) == "string", "a refusal without a reason")
    return false
  end
  for _, test in ipairs(tests) do
    assert(type(test.name) == "string" and test.title and test.status, "an incomplete test")
  end
  tests[#tests + 1] = { name = "added", title = "added", status = "failed" }
  kit.same(tests, format.parse(bytes .. FAILURE), "with one more test")
  return true
end

return {
  try = try,
  seeds = {
    [=[<?xml version="1.0"?><!-- a --><testsuites><testsuite name='s'><error/>
<testcase classname="c" name="&lt;&#xe9;&#65;"><failure><![CDATA[<x>]]></failure></testcase>
<testcase name="b" status="notrun"/><testcase><skipped/></testcase></testsuite></testsuites>]=],
    '<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>',
  },
}

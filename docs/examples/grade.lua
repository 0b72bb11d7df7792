-- Grades each directory in SUBMISSIONS against one suite, which is pinned and proved once.
--
--     cordon grade.lua submissions --tests cases --reference solution -- python3 main.py

local cordon = require "cordon"

return cordon.recipe {
  summary = "Grade every submission by its output",
  input = {
    {
      "submissions",
      type = "path",
      positional = true,
      required = true,
      help = "a directory of them",
    },
    { "tests", type = "path", required = true, help = "holds NAME.in and NAME.out" },
    { "reference", type = "path", required = true, help = "a right submission" },
    { "argv", type = "argv", required = true, help = "runs a submission" },
  },

  run = function(input)
    local function grade(name)
      local result = assert(cordon.call("check.run", {
        workspace = cordon.fs.join(input.submissions, name),
        tests = input.tests,
        reference = input.reference,
        argv = input.argv,
        cases = true,
        compare = "tokens",
      }))
      return { name = name, verdict = result.verdict, message = result.message }
    end
    local names = assert(cordon.fs.list(input.submissions))
    return { grades = cordon.json.array(cordon.task.map(names, grade)) }
  end,

  show = function(result, out)
    local rows = {}
    for index, grade in ipairs(result.grades) do
      rows[index] = { grade.name, grade.verdict, grade.message }
    end
    out:table(rows)
  end,
}

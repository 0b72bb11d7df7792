-- Draws each figure as a bar against its target, in SVG.

local rows = require "bench.rows"

local chart = {}

local WIDTH, MARGIN, TOP, PITCH = 760, 16, 52, 40
local TARGET_WIDTH, LONGEST = 440, 1.25
local COLOURS = { met = "#2b7a4b", missed = "#c0392b" }

local function text(x, y, content, attributes)
  local escaped =
    content:gsub("[&<>`]", { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ["`"] = "" })
  return ('<text x="%d" y="%d"%s>%s</text>'):format(x, y, attributes or "", escaped)
end

local function bar(row, y)
  local width = math.ceil(TARGET_WIDTH * math.min(rows.share(row), LONGEST))
  local target = MARGIN + TARGET_WIDTH
  local label = ("%s, %s"):format(row.figure:match "^[^(]*[^( ]", row.verdict)
  return table.concat({
    text(MARGIN, y, row.work),
    ('<rect x="%d" y="%d" width="%d" height="12" fill="%s"/>'):format(
      MARGIN,
      y + 6,
      width,
      COLOURS[row.verdict]
    ),
    ('<path d="M%d %dv18" stroke="#222" stroke-width="2"/>'):format(target, y + 3),
    text(math.max(target, MARGIN + width) + 8, y + 17, label),
  }, "\n")
end

function chart.draw(list)
  local height = TOP + PITCH * #list
  local parts = {
    ('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" %s>'):format(
      WIDTH,
      height,
      'font-family="sans-serif" font-size="13" fill="#222"'
    ),
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(
      MARGIN,
      24,
      "Cost against the target (the mark). Shorter is better.",
      ' font-weight="bold"'
    ),
  }
  for index, row in ipairs(list) do
    table.insert(parts, bar(row, TOP + PITCH * (index - 1)))
  end
  return table.concat(parts, "\n") .. "\n</svg>\n"
end

return chart

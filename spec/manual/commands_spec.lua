require("manual.kit").declare("commands", it)

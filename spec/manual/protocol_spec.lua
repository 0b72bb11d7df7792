require("manual.kit").declare("protocol", it)

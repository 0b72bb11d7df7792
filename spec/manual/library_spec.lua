require("manual.kit").declare("library", it)

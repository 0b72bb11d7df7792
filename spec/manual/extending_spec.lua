require("manual.kit").declare("extending", it)

// Counts a file's lines. The name is one argument, and no shell reads it.
const { execFileSync } = require("child_process");

exports.lines = (name) => parseInt(execFileSync("wc", ["-l", "--", name]), 10);

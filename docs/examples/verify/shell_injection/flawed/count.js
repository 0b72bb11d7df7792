// Counts a file's lines. Flawed on purpose: a shell reads the file's name.
const { execSync } = require("child_process");

exports.lines = (name) => parseInt(execSync(`wc -l ${name}`), 10);

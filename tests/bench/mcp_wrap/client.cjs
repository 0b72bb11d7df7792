// Times `echo` calls to two servers in turn, and prints the median seconds of each.
// Arguments: "sdk" or "pipes", the number of calls, and the two commands as JSON.
const { spawn } = require("node:child_process");
const { createInterface } = require("node:readline");

const INFO = { name: "bench", version: "1" };
const ECHO = { name: "echo", arguments: { message: "hello" } };
const BLOCK = 100;

async function sdk([command, ...args]) {
  const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
  const client = new Client(INFO);
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  return { call: () => client.callTool(ECHO), close: () => client.close() };
}

async function pipes([command, ...args]) {
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const send = (message) => child.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
  let id = 0;
  let answer;
  createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.id === id) answer(message.result);
  });
  const request = (method, params) =>
    new Promise((resolve) => {
      answer = resolve;
      send({ id: ++id, method, params });
    });
  await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: INFO });
  send({ method: "notifications/initialized" });
  return { call: () => request("tools/call", ECHO), close: () => child.stdin.end() };
}

async function main(kind, calls, ...commands) {
  const sides = [];
  for (const command of commands) {
    sides.push({ ...(await { sdk, pipes }[kind](JSON.parse(command))), times: [] });
  }
  for (let done = 0; done < calls; done += BLOCK) {
    for (const side of sides) {
      for (let call = 0; call < BLOCK; call++) {
        const started = performance.now();
        const result = await side.call();
        side.times.push(performance.now() - started);
        if (result?.content[0].text !== "Echo: hello") throw new Error("a call failed");
      }
    }
  }
  for (const side of sides) {
    console.log(side.times.sort((a, b) => a - b)[side.times.length >> 1] / 1000);
    await side.close();
  }
}

main(...process.argv.slice(2));

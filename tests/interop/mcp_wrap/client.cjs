// Uses a server as an application does with the official client, and prints what it saw.
// Arguments: "v1", "legacy", "auto" or a stateless revision; a tool; its arguments; the command.
const [mode, name, input, command, ...args] = process.argv.slice(2);
const root = mode === "v1" ? "@modelcontextprotocol/sdk/client" : "@modelcontextprotocol/client";
const { Client } = require(mode === "v1" ? `${root}/index.js` : root);
const { StdioClientTransport } = require(mode === "v1" ? `${root}/stdio.js` : `${root}/stdio`);

async function main() {
  const versionNegotiation = { mode: mode.startsWith("2") ? { pin: mode } : mode };
  const capabilities = JSON.parse(process.env.CAPABILITIES ?? "{}");
  const client = new Client({ name: "interop", version: "1" }, { versionNegotiation, capabilities });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const seen = { instructions: client.getInstructions(), progress: 0 };
  seen.tools = (await client.listTools()).tools;
  const call = { name, arguments: JSON.parse(input) };
  const options = { onprogress: () => seen.progress++ };
  const calling = mode === "v1" ? client.callTool(call, undefined, options) : client.callTool(call, options);
  seen.said = await calling.then((result) => result.content[0].text, (error) => error.message);
  if (client.getServerCapabilities().prompts) seen.prompts = (await client.listPrompts()).prompts;
  await client.close();
  console.log(JSON.stringify(seen));
}

main();

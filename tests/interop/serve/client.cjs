// client.cjs SDK TRANSPORT WORKSPACE TARGET... uses a server through an official client and prints
// what it saw. SDK is "1", "legacy" or a revision to pin. TARGET is a URL and a token, or a command.
const [sdk, kind, workspace, ...target] = process.argv.slice(2);
const parts = ["index", "streamableHttp", "sse", "stdio"];
const modules =
  sdk === "1"
    ? parts.map((part) => `@modelcontextprotocol/sdk/client/${part}.js`)
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const api = Object.assign({}, ...modules.map((name) => require(name)));

function transport() {
  if (kind === "stdio") return new api.StdioClientTransport({ command: target[0], args: target.slice(1) });
  const headers = { Authorization: `Bearer ${target[1]}`, "Cordon-Caller-Root": workspace };
  const Transport = kind === "sse" ? api.SSEClientTransport : api.StreamableHTTPClientTransport;
  return new Transport(new URL(target[0]), { requestInit: { headers } });
}

async function main() {
  const options = sdk.includes("-") ? { versionNegotiation: { mode: { pin: sdk } } } : {};
  const client = new api.Client({ name: "interop", version: "1" }, options);
  await client.connect(transport());
  const call = async (name, input, more) => {
    const request = { name, arguments: input };
    const rest = sdk === "1" ? [undefined, more] : [more];
    return (await client.callTool(request, ...rest)).structuredContent;
  };
  const progress = [];
  await call("test_tool_with_progress", {}, { onprogress: (note) => progress.push(note.progress) });
  const seen = {
    progress,
    revision: client.getNegotiatedProtocolVersion?.(),
    instructions: client.getInstructions(),
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    search: await call("search", { query: "needle" }),
    exec: await call("exec", { argv: ["cat", "a.txt"] }),
    refresh: await call("refresh", { path: workspace }),
  };
  console.log(JSON.stringify(seen));
  await client.close();
}

main();

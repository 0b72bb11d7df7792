// echo.cjs sessions|stateless: the official SDK's server with an echo tool, set up to be quick: it
// answers in plain JSON, and checks no token. It prints its port.
const { randomUUID } = require("node:crypto");
const sdk = require("@modelcontextprotocol/server");
const { serve } = require("@hono/node-server");

const properties = { text: { type: "string" } };
const inputSchema = sdk.fromJsonSchema({ type: "object", properties, required: ["text"] });

function create() {
  const server = new sdk.McpServer({ name: "echo", version: "1" });
  server.registerTool("echo", { inputSchema }, ({ text }) => ({ content: [{ type: "text", text }] }));
  return server;
}

async function handler() {
  if (process.argv[2] === "stateless") {
    const stateless = sdk.createMcpHandler(create, { responseMode: "json" });
    return (request) => stateless.fetch(request);
  }
  const options = { sessionIdGenerator: randomUUID, enableJsonResponse: true };
  const transport = new sdk.WebStandardStreamableHTTPServerTransport(options);
  await create().connect(transport);
  return (request) => transport.handleRequest(request);
}

handler().then((fetch) => {
  serve({ fetch, hostname: "127.0.0.1", port: 0 }, (address) => console.log(address.port));
});

// The official SDK's HTTP handler, serving 2026-07-28 alone. NODE_PATH leads to the packages.
const { McpServer, createMcpHandler, fromJsonSchema } = require("@modelcontextprotocol/server");
const { serve } = require("@hono/node-server");

const message = { type: "string", "x-mcp-header": "Message" };
const inputSchema = fromJsonSchema({ type: "object", properties: { message } });
const handler = createMcpHandler(
  () => {
    const server = new McpServer({ name: "stateless", version: "1" });
    server.registerTool("echo", { inputSchema }, ({ message }) => ({
      content: [{ type: "text", text: `Echo: ${message}` }],
    }));
    return server;
  },
  { legacy: "reject" },
);
serve({ fetch: (request) => handler.fetch(request), hostname: "127.0.0.1", port: +process.env.PORT });

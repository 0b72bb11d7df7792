// A server of the official SDK on stdio that refuses the revisions with a handshake.
const { McpServer } = require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");
const { z } = require("zod");

serveStdio(
  () => {
    const server = new McpServer({ name: "stateless", version: "1" }, { instructions: "Add." });
    const inputSchema = z.object({ a: z.number(), b: z.number() });
    server.registerTool("add", { description: "Adds two numbers", inputSchema }, ({ a, b }) => ({
      content: [{ type: "text", text: String(a + b) }],
    }));
    return server;
  },
  { legacy: "reject" },
);

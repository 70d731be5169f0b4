// A server on the official TypeScript SDK. Arguments: its node_modules, and a port unless on stdio.
// With a third, it is on stdio and speaks only the revisions that have a handshake.
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [packages, port, legacy] = process.argv.slice(2);
const load = createRequire(`${packages}/`);
const { McpServer, createMcpHandler } = load("@modelcontextprotocol/server");
const { serveStdio, StdioServerTransport } = load("@modelcontextprotocol/server/stdio");
const { toNodeHandler } = load("@modelcontextprotocol/node");
const { z } = load("zod");

const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

function sums() {
  const server = new McpServer({ name: "sums", version: "1" });
  const tool = (name, shape, run) => server.registerTool(name, { inputSchema: z.object(shape) }, run);
  const inHeader = z.number().int().meta({ "x-mcp-header": "A" });
  tool("add", { a: inHeader, b: z.number() }, ({ a, b }) => ({
    ...text({ sum: a + b }),
    structuredContent: { sum: a + b },
  }));
  tool("meta", {}, (_, context) => text(context.mcpReq._meta));
  tool("fail", {}, () => {
    throw new Error("No such thing");
  });
  tool("hang", { mark: z.string() }, ({ mark }, context) => {
    context.mcpReq.signal.addEventListener("abort", () => writeFileSync(mark, ""));
    return new Promise(() => {});
  });
  return server;
}

if (legacy) await sums().connect(new StdioServerTransport());
else if (port) createServer(toNodeHandler(createMcpHandler(sums))).listen(Number(port), "127.0.0.1");
else serveStdio(sums);

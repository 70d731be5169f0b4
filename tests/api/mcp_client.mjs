// The official TypeScript client: calls `helper`, approves what it asks, and prints what it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, target, ...args] = process.argv.slice(2);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
const asked = [], progress = [];
client.setRequestHandler("elicitation/create", async ({ params }) => {
  asked.push(params.message);
  return { action: "accept", content: { approved: true } };
});
await client.connect(
  args.length
    ? new StdioClientTransport({ command: target, args })
    : new StreamableHTTPClientTransport(new URL(target)),
);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const result = await client.callTool(
  { name: "helper", arguments: { prompt: "Go" } },
  { onprogress: ({ message }) => progress.push(message) },
);
console.log(JSON.stringify({ tools, asked, progress, ...result.structuredContent }));
await client.close();

// Drives `castellan mcp` with an official TypeScript client. It prints the list
// of tools, then makes the call on each line of stdin and prints its result.
const [library, mode] = process.argv.slice(2);
const entries = {
  sdk: ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"],
  client: ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
};
const [{ Client }, { StdioClientTransport }] = entries[library].map((entry) => require(entry));

async function main() {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  client.onerror = (error) => {
    console.error(error);
    process.exit(1);
  };
  await client.connect(new StdioClientTransport({ command: "castellan", args: ["mcp"], env: process.env }));
  console.log(JSON.stringify(await client.listTools()));
  for await (const line of require("node:readline").createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
  }
  await client.close();
}

main();

// As sdk_client.py, with MCP's official TypeScript SDK. `legacy` is its version 1.
const [mode, calls, first, ...rest] = process.argv.slice(2);
const isLegacy = mode === "legacy";
const part = (name) => require(`@modelcontextprotocol/sdk/${name}.js`);
const sdk = isLegacy
  ? { ...part("client/index"), ...part("client/stdio"), ...part("client/streamableHttp"), ...part("types") }
  : { ...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio") };

function ask({ params }) {
  console.log("asked:", JSON.stringify(params.message));
  return params.mode === "url" ? { action: "decline" } : { action: "accept", content: { allow: true } };
}

async function main() {
  const options = { capabilities: { elicitation: { form: {}, url: {} } }, versionNegotiation: { mode } };
  const client = new sdk.Client({ name: "test", version: "1" }, options);
  client.setRequestHandler(isLegacy ? sdk.ElicitRequestSchema : "elicitation/create", ask);
  const headers = { authorization: `Bearer ${rest[0]}` };
  const transport = first.startsWith("http")
    ? new sdk.StreamableHTTPClientTransport(new URL(first), { requestInit: { headers } })
    : new sdk.StdioClientTransport({ command: first, args: rest, env: process.env });
  await client.connect(transport);
  console.log("version:", isLegacy ? sdk.LATEST_PROTOCOL_VERSION : client.getNegotiatedProtocolVersion());
  console.log("tools:", ...(await client.listTools()).tools.map((tool) => tool.name));
  for (const [name, values] of JSON.parse(calls)) {
    const result = await client.callTool({ name, arguments: values });
    console.log(result.isError ? "error:" : "result:", result.content[0].text);
  }
  await client.close();
}

void main();

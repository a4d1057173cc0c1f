// The client that the conformance suite runs: a bare MCP client on stdio, with `bulkhead run` doing all the
// HTTP, and a user who runs `bulkhead login` when told to.
import { login } from "../support/browser.js";
import { World } from "../support/world.js";
import { modernMeta } from "../support/wire.js";

const url = process.argv.at(-1);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const revision = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION ?? "2025-11-25";
const modern = revision >= "2026-07-28";
const capabilities = { elicitation: {}, sampling: {}, roots: {} };
const MOST_LOGINS = 2;

function entry(world) {
  const lines = ["[servers.subject]", `url = "${url}"`];
  const clientId =
    scenario === "auth/basic-cimd" ? "https://conformance-test.local/client-metadata.json" : context.client_id;
  if (clientId) lines.push(`oauth.client_id = "${clientId}"`);
  if (context.issuer) lines.push(`oauth.issuer = "${context.issuer}"`);
  if (scenario.includes("client-credentials")) lines.push(`oauth.grant = "client_credentials"`);
  if (context.client_secret ?? context.private_key_pem) {
    world.env.CLIENT_CREDENTIAL = context.client_secret ?? context.private_key_pem;
    lines.push(`oauth.${context.client_secret ? "client_secret" : "private_key"} = "CLIENT"`);
    lines.push(`secrets.CLIENT = { from = "env:CLIENT_CREDENTIAL" }`);
  }
  return lines.join("\n");
}

function fillForm({ requestedSchema }) {
  const fields = Object.entries(requestedSchema.properties).map(([name, field]) => [name, field.default ?? true]);
  return { action: "accept", content: Object.fromEntries(fields) };
}

async function answerQuestions(wire) {
  for (;;) {
    const question = await wire.next((message) => message.method === "elicitation/create");
    wire.send({ id: question.id, result: fillForm(question.params) });
  }
}

function makeRequester(world, wire) {
  let logins = 0;
  return async function request(method, params = {}) {
    const answer = await wire.request(method, modern ? { ...params, _meta: modernMeta(capabilities) } : params);
    const failure = answer.error ?? (answer.result.isError && answer.result.content);
    if (!failure) return answer.result;
    if (!JSON.stringify(failure).includes("bulkhead login subject") || ++logins > MOST_LOGINS) {
      throw new Error(`${method}: ${JSON.stringify(failure)}\n${wire.child.stderrText}`);
    }
    const { code, stderr } = await login(world, ["subject"]);
    if (code !== 0) throw new Error(stderr);
    return request(method, params);
  };
}

function callsFor(tools) {
  if (scenario === "json-schema-ref-no-deref") return [];
  if (scenario === "json-schema-2020-12-preservation") {
    const echo = tools.find((tool) => tool.name === "json_schema_echo");
    return [{ name: echo.name, arguments: { schema: tools.find((tool) => tool !== echo).inputSchema } }];
  }
  const example = (schema) => (schema.type === "string" ? "text" : 2);
  const required = ({ required = [], properties }) =>
    Object.fromEntries(required.map((name) => [name, example(properties[name])]));
  return context.toolCalls ?? tools.map((tool) => ({ name: tool.name, arguments: required(tool.inputSchema) }));
}

async function converse(request, wire) {
  const hello = { protocolVersion: revision, capabilities, clientInfo: { name: "conformance", version: "1.0.0" } };
  const server = modern ? await request("server/discover") : await request("initialize", hello);
  if (!modern) wire.send({ method: "notifications/initialized" });

  const calls = callsFor((await request("tools/list")).tools);
  // All start before any goes on, so that one call's state would show in another.
  const results = await Promise.all(calls.map((call) => request("tools/call", call)));
  for (const [index, { resultType, inputRequests, requestState }] of results.entries()) {
    if (resultType !== "input_required") continue;
    const inputResponses = Object.fromEntries(
      Object.entries(inputRequests).map(([key, { params }]) => [key, fillForm(params)]),
    );
    await request("tools/call", { ...calls[index], inputResponses, requestState });
  }
  if (server.capabilities.resources) {
    for (const { uri } of (await request("resources/list")).resources) await request("resources/read", { uri });
  }
  if (server.capabilities.prompts) {
    for (const { name } of (await request("prompts/list")).prompts) await request("prompts/get", { name });
  }
}

const world = new World();
try {
  world.policy(entry(world));
  const wire = world.wire(["run", "subject"]);
  answerQuestions(wire).catch(() => {});
  await converse(makeRequester(world, wire), wire);
  wire.child.stdin.end();
  await wire.child.ended;
} finally {
  await world.close();
}

// The official SDKs' clients behind one interface, and `bulkhead serve` with what tests of its sessions need.
import readline from "node:readline";

import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { ask, sdkClient, startServe } from "./serve.js";
import { fixture, root, World } from "./world.js";

export const sdkPython = `${root}/.tools/python/bin/python`;

// `restart` starts it again on the same port. `count` reads one server's metric.
export async function openServe(t, policy, args = ["--no-auth"]) {
  const world = t instanceof World ? t : new World(t);
  world.policy(policy);
  const start = (...more) => startServe(world, [...args, "--metrics", "127.0.0.1:0", ...more]);
  const site = { world, serve: await start() };
  site.url = (name) => (name ? site.serve.url(name) : `${site.serve.origin}/mcp`);
  site.count = async (family, server = "one") => {
    const { text } = await ask(/metrics at (\S+)/.exec(site.serve.stderrText)[1], { method: "GET" });
    return Number(new RegExp(`^bulkhead_${family}{server="${server}"} (\\d+)$`, "m").exec(text)[1]);
  };
  site.restart = async (signal = "SIGTERM") => {
    site.serve.kill(signal);
    await site.serve.ended;
    site.serve = await start("--listen", `127.0.0.1:${site.serve.port}`);
  };
  return site;
}

// A `deaf` client's GET for notifications fails, as behind a proxy that allows no streams.
export async function typescriptClient(world, url, { version = 1, deaf, headers, capabilities } = {}) {
  const isListening = (init) => init.method === "GET" && !new Headers(init.headers).has("last-event-id");
  const { client, newTransport } = sdkClient(world, version, url, {
    capabilities: { elicitation: {}, ...capabilities },
    requestInit: { headers },
    fetch: async (to, init) => (deaf && isListening(init) ? new Response(null, { status: 405 }) : fetch(to, init)),
    reconnectionOptions: {
      initialReconnectionDelay: 300,
      maxReconnectionDelay: 300,
      reconnectionDelayGrowFactor: 1,
      maxRetries: 100,
    },
  });
  const notifications = [];
  client.fallbackNotificationHandler = async (notification) => void notifications.push(notification);
  client.setRequestHandler(version === 1 ? ElicitRequestSchema : "elicitation/create", ({ params }) => ({
    action: "accept",
    content: { name: `re: ${params.message}` },
  }));
  await client.connect(newTransport());
  return {
    sdk: client,
    notifications,
    call: (name, args = {}) => client.callTool({ name, arguments: args }),
    tools: async () => (await client.listTools()).tools,
    resources: async () => (await client.listResources()).resources,
    read: (uri) => client.readResource({ uri }),
    prompt: (name, args) => client.getPrompt({ name, arguments: args }),
    subscribe: (uri) =>
      version === 1 ? client.subscribeResource({ uri }) : client.listen({ resourceSubscriptions: [uri] }),
  };
}

export async function pythonClient(world, url, { deaf } = {}) {
  const child = world.spawn([fixture("sdk_client.py"), url, ...(deaf ? ["deaf"] : [])], { program: sdkPython });
  const lines = readline.createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const notifications = [];
  async function run(...command) {
    child.stdin.write(`${JSON.stringify(command)}\n`);
    const { value } = await lines.next();
    if (!value) throw new Error(`the Python client has ended: ${child.stderrText}`);
    const reply = JSON.parse(value);
    notifications.splice(0, Infinity, ...reply.notifications);
    if ("error" in reply) throw new Error(reply.error);
    return reply.result;
  }
  await run("initialize");
  return {
    notifications, // As of its last answer.
    call: (name, args = {}) => run("call_tool", name, args),
    tools: async () => (await run("list_tools")).tools,
    resources: async () => (await run("list_resources")).resources,
    read: (uri) => run("read_resource", uri),
    prompt: (name, args) => run("get_prompt", name, args),
    subscribe: (uri) => run("subscribe_resource", uri),
  };
}

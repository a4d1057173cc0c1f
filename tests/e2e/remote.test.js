import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import net from "node:net";
import { test } from "node:test";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { CreateMessageRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";

import { childrenOf, isAlive, statusOf } from "../support/processes.js";
import { connectV2, listen, saying, scriptedServer, sendJson, startEvents } from "../support/remote.js";
import { eventually, installed, node, textOf, World } from "../support/world.js";

const modern = { pin: "2026-07-28" };
const call = (client, name, args = {}) => client.callTool({ name, arguments: args });
const isOdd = (seen) => seen.method === "tools/call" && seen.params.name === "odd";

async function scripted(t, script, more = "", env = {}) {
  const world = new World(t);
  const server = await scriptedServer(world, script);
  world.policy(`[servers.far]\nurl = "${server.url}"\n${more}`);
  return { world, server, connect: () => world.connect(["run", "far"], { env }) };
}

async function startEverything(world, transport, port) {
  const program = installed("@modelcontextprotocol/server-everything/dist/index.js");
  const child = world.spawn([program, transport], { program: node, env: { PORT: port } });
  child.stdout.resume();
  await eventually(() => child.stderrText.includes(`port ${port}`), 60);
  return child;
}

for (const [transport, path] of [
  ["streamableHttp", "mcp"],
  ["sse", "sse"],
]) {
  test(`the reference server over ${transport}: both SDKs, both eras, and a restart`, async (t) => {
    const world = new World(t);
    const reserved = await listen(world, () => {});
    reserved.stop();
    const server = await startEverything(world, transport, reserved.port);
    world.policy(`[servers.far]\nurl = "${reserved.origin}/${path}"\nsampling = "allow"`);

    const sample = () => ({ model: "m", role: "assistant", content: { type: "text", text: "a sampled reply" } });
    const first = await world.connect(["run", "far"], {
      capabilities: { sampling: {} },
      prepare: (client) => client.setRequestHandler(CreateMessageRequestSchema, sample),
    });
    const clients = [first, await connectV2(world, "far", "legacy"), await connectV2(world, "far", modern)];
    for (const client of clients)
      assert.equal(textOf(await call(client, "echo", { message: "héllo\n" })), "Echo: héllo\n");
    assert.match(textOf(await call(first, "trigger-sampling-request", { prompt: "hi" })), /a sampled reply/);

    server.kill("SIGKILL");
    await server.ended;
    const down = await call(first, "echo", { message: "x" });
    assert.ok(down.isError);
    assert.match(textOf(down), /did not run/);
    assert.match(textOf(await call(first, "never_listed", {})), /not sent.*out of reach/);
    assert.match((await world.run(["log", "--json"])).stdout, /tools\/list.*connect/);
    await startEverything(world, transport, reserved.port);
    for (const client of clients) assert.equal(textOf(await call(client, "echo", { message: "again" })), "Echo: again");
  });
}

test("a server of revision 2026-07-28 alone serves clients of both eras, and checks the mirrored headers", async (t) => {
  const world = new World(t);
  const inputSchema = fromJsonSchema({
    type: "object",
    properties: { region: { type: "string", "x-mcp-header": "Region" } },
  });
  const make = () => {
    const server = new McpServer({ name: "modern", version: "1" });
    server.registerTool("where", { inputSchema }, ({ region }) => ({ content: [{ type: "text", text: region }] }));
    return server;
  };
  const handle = toNodeHandler(createMcpHandler(make, { legacy: "reject" }));
  const regions = [];
  const server = await listen(world, (request, response) => {
    if (request.headers["mcp-name"] === "where") regions.push(request.headers["mcp-param-region"]);
    return handle(request, response);
  });
  world.policy(`[servers.far]\nurl = "${server.origin}/mcp"`);
  for (const client of [await connectV2(world, "far", modern), await world.connect(["run", "far"])]) {
    assert.equal(textOf(await call(client, "where", { region: "north" })), "north");
    assert.equal(textOf(await call(client, "where", { region: "a\r\nb: c" })), "a\r\nb: c");
  }
  assert.deepEqual(regions, ["north", "=?base64?YQ0KYjogYw==?=", "north", "=?base64?YQ0KYjogYw==?="]);
});

test("headers come from secrets, which an echo does not bring back", async (t) => {
  const secret = "decoy-value-for-a-header";
  const { server, connect } = await scripted(
    t,
    (seen, response) => isOdd(seen) && sendJson(response, saying(seen.id, `you sent ${seen.headers["x-key"]}`)),
    `headers = { X-Key = "key \${secret:KEY}" }\nsecrets.KEY = { from = "env:DECOY" }`,
    { DECOY: secret },
  );
  assert.equal(textOf(await call(await connect(), "odd")), "you sent key [redacted]");
  assert.ok(server.seen.every((seen) => seen.headers["x-key"] === `key ${secret}`));
});

test("a call that may have run is never sent again", async (t) => {
  const failures = [
    [(response) => response.destroy(), /may have run/],
    [(response) => startEvents(response).end(), /may have run/],
    [(response) => response.writeHead(202).end(), /may have run/],
    [(response) => response.writeHead(503).end("busy\x1b[2J"), /HTTP status 503: busy\\/],
    [(response, id) => sendJson(response, saying(id, "x".repeat(200_000))), /limits\.message/],
    [
      (response, id) =>
        startEvents(response).end(
          `id: 1\ndata: {"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{},"result":{}}\n\n`,
        ),
      /malformed/,
    ],
    [(response) => startEvents(response).end("id: 1\ndata:\n\n"), /resuming it got HTTP status 405.*may have run/],
  ];
  let fail;
  const script = (seen, response) => isOdd(seen) && (fail(response, seen.id), true);
  const { server, connect } = await scripted(t, script, `limits = { message = "64KiB" }`);
  const client = await connect();
  for (const [how, expected] of failures) {
    fail = how;
    const before = server.count("tools/call");
    const result = await call(client, "odd");
    assert.ok(result.isError);
    assert.match(textOf(result), expected);
    assert.match(textOf(await call(client, "plain")), /^ran plain/);
    assert.equal(server.count("tools/call"), before + 2);
  }
});

test("a broken stream is resumed from its last event", async (t) => {
  let id;
  const { server, connect } = await scripted(t, (seen, response) => {
    const last = seen.headers["last-event-id"];
    if (isOdd(seen)) id = seen.id;
    if (isOdd(seen)) return startEvents(response).end("id: one\ndata:\n\n");
    if (last === "one")
      return startEvents(response).write("id: two\ndata:\n\nid: cut\ndata: {", () => response.destroy()) || true;
    if (last === "two") return startEvents(response).end(`data: ${JSON.stringify(saying(id, "resumed"))}\n\n`);
  });
  assert.equal(textOf(await call(await connect(), "odd")), "resumed");
  assert.equal(server.count("tools/call"), 1);
});

test("a listening stream that cannot be resumed is opened anew", async (t) => {
  const opened = [];
  const { server, connect } = await scripted(t, (seen, response) => {
    if (seen.verb !== "GET") return false;
    opened.push(seen.headers["last-event-id"]);
    if (opened.length === 1) return startEvents(response).end("id: one\ndata:\n\n");
    if (opened.at(-1)) return response.writeHead(400).end();
    return startEvents(response).write(`data: {"jsonrpc":"2.0","id":"heard","method":"ping"}\n\n`) || true;
  });
  await connect();
  await eventually(() => server.seen.some((seen) => seen.id === "heard" && seen.result));
  assert.deepEqual(opened, [undefined, "one", undefined]);
});

test("a lost session is made anew once, as it was, and ended at the close", async (t) => {
  const { server, connect } = await scripted(t);
  const client = await connect();
  await client.setLoggingLevel("debug");
  await call(client, "plain");
  server.sessions.clear();
  const results = await Promise.all(Array.from({ length: 20 }, () => call(client, "plain")));
  assert.deepEqual([...new Set(results.map(textOf))], ["ran plain"]);
  const greetings = server.seen.filter((seen) => seen.method === "initialize");
  assert.equal(greetings.length, 2);
  assert.deepEqual(greetings[1].params, greetings[0].params);
  const renewed = server.seen.filter((seen) => seen.headers["mcp-session-id"] === "session-2" && seen.method);
  assert.deepEqual(
    renewed.slice(0, 2).map((seen) => seen.method),
    ["notifications/initialized", "logging/setLevel"],
  );
  assert.equal(renewed.filter((seen) => seen.method === "tools/call").length, 20);
  assert.ok(renewed.every((seen) => seen.headers["mcp-protocol-version"] === "2025-11-25"));

  await client.close();
  await eventually(() =>
    server.seen.some((seen) => seen.verb === "DELETE" && seen.headers["mcp-session-id"] === "session-2"),
  );
});

test("cancelling a call tells the server and closes its stream", async (t) => {
  let closed = false;
  const script = (seen, response) => isOdd(seen) && startEvents(response).on("close", () => (closed = true));
  const { server, connect } = await scripted(t, script);
  const client = await connect();
  const stop = new AbortController();
  const waiting = client.callTool({ name: "odd", arguments: {} }, undefined, { signal: stop.signal });
  const sent = await eventually(() => server.seen.find(isOdd));
  stop.abort();
  await assert.rejects(waiting);
  await eventually(() => closed && server.seen.some((seen) => seen.params?.requestId === sent.id));
});

test("a server that says nothing is given up on", async (t) => {
  const { connect } = await scripted(t, () => true, "limits = { call_seconds = 1 }");
  await assert.rejects(connect(), /took too long/);
});

test("a redirect is followed within the origin, and nowhere else", async (t) => {
  let target;
  const script = (seen, response) =>
    isOdd(seen) && seen.path === "/mcp" && response.writeHead(307, { location: target }).end();
  const { world, connect } = await scripted(t, script);
  const elsewhere = await scriptedServer(world);
  const client = await connect();
  target = "/mcp/";
  assert.equal(textOf(await call(client, "odd")), "ran odd");
  target = elsewhere.url;
  assert.match(textOf(await call(client, "odd")), /not its own origin/);
  assert.deepEqual(elsewhere.seen, []);
});

test("HTTP+SSE is tried after a JSON-RPC error, unless that is one of 2026-07-28", async (t) => {
  let code, stream;
  const { server, connect } = await scripted(t, (seen, response) => {
    if (seen.verb === "GET") return (stream = startEvents(response)).write("event: endpoint\ndata: /post\n\n") || true;
    if (seen.path === "/mcp")
      return sendJson(response, { jsonrpc: "2.0", id: null, error: { code, message: "Not here." } }, 400);
    const hello = { protocolVersion: "2024-11-05", capabilities: {}, serverInfo: { name: "old", version: "1" } };
    if (seen.method === "initialize")
      stream.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id: seen.id, result: hello })}\n\n`);
    return response.writeHead(202).end();
  });
  code = -32022;
  await assert.rejects(connect(), /Not here/);
  assert.ok(server.seen.every((seen) => seen.verb === "POST"));
  code = -32000;
  assert.equal((await connect()).getServerVersion().name, "old");
});

test("an HTTP+SSE endpoint at another origin is refused", async (t) => {
  const script = (seen, response) => startEvents(response).write(`event: endpoint\ndata: ${elsewhere.url}\n\n`) || true;
  const { world, connect } = await scripted(t, script, `transport = "sse"`);
  const elsewhere = await scriptedServer(world);
  await assert.rejects(connect(), /not at the server's own origin/);
  assert.deepEqual(elsewhere.seen, []);
});

test("rules and pins apply as they do to a local server", async (t) => {
  const { server, connect } = await scripted(t, undefined, `tools.odd.mode = "deny"`);
  const client = await connect();
  assert.deepEqual(
    (await client.listTools()).tools.map((tool) => tool.name),
    ["plain"],
  );
  assert.ok((await call(client, "odd")).isError);
  assert.ok(!(await call(client, "plain")).isError);

  server.tools[0].description = "Something else.";
  assert.ok((await call(await connect(), "plain")).isError);
  assert.equal(server.count("tools/call"), 1);
});

test("HTTPS uses the user's proxy and CA, and trusts no other certificate", async (t) => {
  const world = new World(t);
  const [key, cert] = [world.path("key.pem"), world.path("cert.pem")];
  const subject = ["-subj", "/CN=far.test", "-addext", "subjectAltName=DNS:far.test"];
  const kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
  execFileSync("openssl", ["req", "-x509", ...kind, ...subject, "-keyout", key, "-out", cert], { stdio: "ignore" });
  const server = await scriptedServer(world, undefined, { key: fs.readFileSync(key), cert: fs.readFileSync(cert) });
  const tunnels = new Set();
  const proxy = await listen(world, () => {});
  proxy.on("connect", (request, socket) => {
    tunnels.add(request.url);
    const onward = net.connect(server.port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket
      .on("error", () => onward.destroy())
      .pipe(onward.on("error", () => socket.destroy()))
      .pipe(socket);
  });
  world.policy(`[servers.far]\nurl = "https://far.test/mcp"\n[servers.other]\nurl = "https://other.test/mcp"`);
  const env = { HTTPS_PROXY: proxy.origin, SSL_CERT_FILE: cert };

  await assert.rejects(world.connect(["run", "far"], { env: { HTTPS_PROXY: proxy.origin } }), /certificate/);
  await assert.rejects(world.connect(["run", "other"], { env }), /certificate/);
  assert.deepEqual(server.seen, []);
  assert.equal(textOf(await call(await world.connect(["run", "far"], { env }), "plain")), "ran plain");
  assert.deepEqual([...tunnels], ["far.test:443", "other.test:443"]);
});

test("the bridge confines itself, and neither it nor the keeper outlives a killed monitor", async (t) => {
  const { world } = await scripted(t);
  const wire = world.wire(["run", "far"]);
  await wire.initialize();
  const named = (name) => childrenOf(wire.child.pid).find((pid) => statusOf(pid, "Name") === name);
  const [bridge, keeper] = [named("bulkhead-bridge"), named("bulkhead-keeper")];
  assert.ok(Number(statusOf(bridge, "Seccomp_filters")) > Number(statusOf(keeper, "Seccomp_filters")));
  wire.child.kill("SIGKILL");
  await eventually(() => !isAlive(bridge) && !isAlive(keeper));
});

test("plain HTTP beyond loopback is refused before anything is sent", async (t) => {
  const world = new World(t);
  world.policy(`[servers.far]\nurl = "http://far.test/mcp"`);
  const { code, stderr } = await world.run(["run", "far"]);
  assert.equal(code, 2);
  assert.match(stderr, /without encryption.*bulkhead allow far --private-host far\.test:80/);
});

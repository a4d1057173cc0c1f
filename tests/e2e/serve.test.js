// `bulkhead serve` as a transport: both eras, its limits, and its life cycle.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { text } from "node:stream/consumers";
import test from "node:test";

import { ElicitRequestSchema, ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

import { statusOf } from "../support/processes.js";
import {
  ask,
  bearer,
  fixtureEntry,
  journalOf,
  LegacyClient,
  makeCertificate,
  ModernClient,
  sdkClient,
  startServe,
} from "../support/serve.js";
import { eventually, installed, node, root, textOf, World } from "../support/world.js";

async function open(t, { policy = fixtureEntry("one"), limits = "", args = [] } = {}) {
  const world = new World(t);
  world.policy(`${policy}\n[serve.limits]\n${limits}`);
  const serve = await startServe(world, ["--no-auth", "--metrics", "127.0.0.1:0", ...args]);
  const metrics = async () => (await ask(/metrics at (\S+)/.exec(serve.stderrText)[1], { method: "GET" })).text;
  return { world, serve, url: serve.url("one"), metrics };
}

const childrenOf = (pid) => fs.readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
const isMonitor = (pid) => fs.existsSync(`/proc/${pid}`) && childrenOf(pid).some(isGate);
const isGate = (pid) => fs.readFileSync(`/proc/${pid}/comm`, "utf8") === "bulkhead-gate\n";

test("each SDK reaches a server of each era, with input, progress and subscriptions", async (t) => {
  const eras = ["legacy", "modern", "fragile"];
  const { world, serve } = await open(t, { policy: eras.map((era) => fixtureEntry(era, era)).join("") });
  for (const [version, era] of [1, 2].flatMap((version) => eras.map((era) => [version, era]))) {
    await t.test(`SDK ${version}, ${era} server`, async () => {
      const { client, newTransport } = sdkClient(world, version, serve.url(era), { capabilities: { elicitation: {} } });
      client.setRequestHandler(version === 1 ? ElicitRequestSchema : "elicitation/create", ({ params }) => ({
        action: "accept",
        content: { name: `re: ${params.message}` },
      }));
      const updates = [];
      const updated = version === 1 ? ResourceUpdatedNotificationSchema : "notifications/resources/updated";
      client.setNotificationHandler(updated, ({ params }) => updates.push(params.uri));
      await client.connect(newTransport());

      assert.equal(client.getServerVersion().name, "conformance-fixture");
      assert.ok((await client.listTools()).tools.some((tool) => tool.name === "echo"));
      assert.equal(textOf(await client.callTool({ name: "echo", arguments: { text: "é\n✓" } })), "é\n✓");
      assert.equal(textOf(await client.callTool({ name: "mirrored", arguments: { region: " é" } })), " é");
      assert.match(
        textOf(await client.callTool({ name: "test_input_required_result_multi_round" })),
        /re: .*Which colour/,
      );
      const steps = [];
      const options = { onprogress: ({ progress }) => steps.push(progress) };
      await client.callTool({ name: "test_tool_with_progress" }, ...(version === 1 ? [undefined, options] : [options]));
      assert.deepEqual(steps, [0, 50, 100]);

      const uri = "test://watched-resource";
      await (version === 1 ? client.subscribeResource({ uri }) : client.listen({ resourceSubscriptions: [uri] }));
      for (const text of ["test://static-text", uri]) await client.callTool({ name: "touch", arguments: { text } });
      await eventually(() => updates.length);
      assert.deepEqual(updates, [uri]);
    });
  }
});

test("a published server works for both SDKs", async (t) => {
  const script = `${installed("@modelcontextprotocol/server-everything")}/dist/index.js`;
  const modules = fs.realpathSync(`${root}/node_modules`);
  const { world, url } = await open(t, {
    policy: `[servers.one]\ncommand = ["${node}", "${script}"]\nread = ["${modules}"]`,
  });
  for (const version of [1, 2]) {
    const { client, newTransport } = sdkClient(world, version, url);
    await client.connect(newTransport());
    assert.match(textOf(await client.callTool({ name: "get-sum", arguments: { a: 2, b: 40 } })), /42/);
    assert.ok((await client.listPrompts()).prompts.length > 0);
  }
});

test("it makes a token on first start, keeps it, and hides it from servers", async (t) => {
  const world = new World(t);
  const given = world.write("shared/token", "\ufeffa-token-of-the-operators-own\r\n", 0o600);
  const beside = world.write("shared/other", "visible");
  world.policy(fixtureEntry("one", "both", `write = ["${world.path("shared")}"]`));
  const made = "home/.local/state/bulkhead/serve-token";
  const status = async (serve, headers) =>
    (await new ModernClient(serve.url("one"), headers).request("server/discover")).status;

  const first = await startServe(world);
  const token = world.read(made).trim();
  assert.equal(fs.statSync(world.path(made)).mode & 0o777, 0o600);
  assert.ok(!first.stderrText.includes(token));
  assert.equal(await status(first, {}), 401);
  assert.equal(await status(first, bearer(`${token}x`)), 401);
  assert.equal((await ask(`${first.url("one")}?access_token=${token}`)).status, 401);
  assert.equal((await ask(first.url("absent"))).status, 401, "names are not given away");
  assert.equal(await status(await startServe(world), bearer(token)), 200);

  const serve = await startServe(world, ["--token-file", given]);
  assert.equal(await status(serve, bearer(token)), 401);
  const client = new ModernClient(serve.url("one"), bearer("a-token-of-the-operators-own"));
  assert.equal((await client.call("recall", beside)).said, "visible");
  assert.doesNotMatch((await client.call("recall", given)).text, /operators-own/);
  assert.doesNotMatch(JSON.stringify(await client.inspect()), /operators-own/);
});

test("a token stored by version 0.1 still works", async (t) => {
  const world = new World(t);
  world.policy(fixtureEntry("one"));
  const stored = fs.readFileSync(`${root}/tests/samples/serve-token-1`, "utf8");
  world.write("home/.local/state/bulkhead/serve-token", stored, 0o600);
  const client = new ModernClient((await startServe(world)).url("one"), bearer(stored.trim()));
  assert.equal((await client.call("echo", "hi")).said, "hi");
});

test("it will not start open by accident, and says why", async (t) => {
  const world = new World(t);
  const issuer = `[auth]\nissuer = "https://issuer.test"\n`;
  for (const [policy, args, message] of [
    ["", ["--no-auth", "--listen", "0.0.0.0:0"], /loopback only/],
    ["", ["--no-auth", "--url", "https://mcp.test"], /loopback only/],
    ["", ["--token-file", world.write("empty", "\n")], /must hold one token/],
    ["", ["--token-file", "absent"], /absent/],
    ["", ["--tls-key", "key.pem"], /both a certificate and a key/],
    ["", ["--listen", "8080"], /an IP address and a port/],
    ["", ["on"], /one/],
    [issuer, ["--no-auth"], /go round/],
    [issuer, ["--listen", "0.0.0.0:0"], /--url/],
    ["[auth]", [], /needs an issuer/],
    [`[auth]\nissuer = "http://issuer.test"`, [], /https/],
    [`${issuer}algorithms = ["HS256"]`, [], /auth.algorithms/],
    [`${issuer}[[auth.access]]\nservers = ["*"]`, [], /whom it is for/],
    [`${issuer}[[auth.access]]\nscope = ["a"]\nservers = ["*"]`, [], /scopes/],
  ]) {
    world.policy(fixtureEntry("one") + policy);
    const { code, stderr } = await world.run(["serve", ...args]);
    assert.equal(code, 2, stderr);
    assert.match(stderr, message);
  }
});

test("it speaks TLS", async (t) => {
  const world = new World(t);
  world.policy(fixtureEntry("one"));
  const { cert } = makeCertificate(world);
  const serve = await startServe(world, ["--no-auth", "--tls-certificate", "cert.pem", "--tls-key", "key.pem"]);
  const large = "word ".repeat(500_000);
  const reply = await new ModernClient(serve.url("one")).call("echo", large, {}, { ca: cert });
  assert.ok(reply.said === large);
  await assert.rejects(ask(`http://127.0.0.1:${serve.port}/healthz`, { method: "GET" }));
});

test("the front is confined, and checks Host, Origin, sizes and slow clients", async (t) => {
  const policy = `${fixtureEntry("one")}[serve]\norigins = ["https://app.test"]`;
  const { serve, url } = await open(t, { policy, limits: `body = "4KiB"\nheader = "2KiB"\nrequest_seconds = 2` });
  const front = childrenOf(serve.pid).find((pid) => statusOf(pid, "Name") === "bulkhead-front");
  assert.equal(statusOf(front, "Seccomp"), "2");
  const slow = net.connect(serve.port, "127.0.0.1");
  slow.write("POST /mcp/one HTTP/1.1\r\n");
  const slowAnswer = text(slow);

  const client = new ModernClient(url);
  const withHeaders = (headers) => client.call("echo", "hi", {}, { headers });
  assert.equal(
    (await withHeaders({ origin: "https://app.test" })).headers["access-control-allow-origin"],
    "https://app.test",
  );
  assert.equal((await ask(url, { method: "OPTIONS", headers: { origin: "https://app.test" } })).status, 204);
  for (const [headers, status] of [
    [{ host: `localhost:${serve.port}` }, 200],
    [{ host: "rebound.test" }, 403],
    [{ origin: "https://other.test" }, 403],
    [{ origin: "http://localhost:1" }, 403],
    [{ padding: "x".repeat(3000) }, 431],
    [{ "content-type": "text/plain" }, 415],
    [{ accept: "text/html" }, 406],
    [{ "mcp-name": "other" }, 400],
    [{ "mcp-method": undefined }, 400],
  ]) {
    assert.equal((await withHeaders(headers)).status, status, JSON.stringify(headers));
  }
  assert.equal((await client.call("echo", "x".repeat(5000))).status, 413);
  assert.equal((await ask(url, { body: `{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}` })).error.code, -32700);
  assert.equal((await ask(url, { method: "GET" })).status, 405);
  assert.equal(
    (await ask(`${serve.origin}/healthz`, { method: "GET", headers: { host: "balancer.test" } })).status,
    200,
  );
  assert.equal((await ask(`${serve.origin}/metrics`, { method: "GET" })).status, 404);
  assert.match(await slowAnswer, /^HTTP\/1.1 408/);

  await client.request("tools/list");
  const mirrored = (headers) =>
    client.request("tools/call", { name: "mirrored", arguments: { region: "north" } }, { headers });
  assert.equal((await mirrored({ "mcp-param-region": "north" })).said, "north");
  assert.equal((await mirrored({ "mcp-param-region": "south" })).error.code, -32020);
});

test("requests beyond the rate are refused and counted", async (t) => {
  const { url, metrics } = await open(t, { limits: "requests_per_minute = 2" });
  const replies = await Promise.all([1, 2, 3].map(() => new ModernClient(url).call("echo", "hi")));
  assert.deepEqual(replies.map((reply) => reply.status).sort(), [200, 200, 429]);
  assert.match(await metrics(), /^bulkhead_refusals_total{rule="serve.limits.requests_per_minute"} 1$/m);
  assert.match(await metrics(), /^bulkhead_request_seconds_count{server="one"} 2$/m);
});

test("modern clients may share an id, and cancel by hanging up", async (t) => {
  const { url } = await open(t, { limits: "open_requests = 20" });
  const client = new ModernClient(url);
  const words = Array.from({ length: 20 }, (_, index) => `word ${index}`);
  const replies = await Promise.all(words.map((word) => client.call("echo", word, {}, { id: "same" })));
  assert.deepEqual(
    replies.map(({ id, said }) => [id, said]),
    words.map((word) => ["same", word]),
  );

  const leaving = new AbortController();
  const held = client.call("hold", "", {}, { signal: leaving.signal });
  await eventually(async () => (await client.inspect()).held === 1);
  leaving.abort();
  await assert.rejects(held);
  await eventually(async () => (await client.inspect()).cancelled.length === 1);

  for (let count = 0; count < 20; count++)
    await client.open("subscriptions/listen", { notifications: { toolsListChanged: true } });
  assert.equal((await client.call("echo", "one too many")).status, 429);
});

test("a strict session refuses a reused id, takes batches in their revision, and can be ended", async (t) => {
  const { url } = await open(t, { policy: `${fixtureEntry("one")}[serve]\nunique_request_ids = true` });
  const client = await new LegacyClient(url).start();
  assert.equal((await client.call("echo", "first", {}, { id: "x" })).said, "first");
  assert.match((await client.call("echo", "again", {}, { id: "x" })).error.message, /used before/);
  const spread = JSON.stringify({ jsonrpc: "2.0", id: "y", method: "ping" }, null, 2).replaceAll("\n", "\r\n");
  assert.deepEqual((await ask(url, { headers: client.headers, body: spread })).result, {});

  const batch = [101, 102, 101].map((id) => ({ jsonrpc: "2.0", id, method: "ping" }));
  assert.equal((await client.post(batch)).status, 400);
  const { messages } = await (await (await new LegacyClient(url).start("2025-03-26")).post(batch)).done;
  assert.deepEqual(messages.map(({ id, result }) => `${id} ${Boolean(result)}`).sort(), [
    "101 false",
    "101 true",
    "102 true",
  ]);

  assert.equal((await new LegacyClient(url).request("ping")).status, 400);
  assert.equal((await ask(url, { method: "DELETE", headers: client.headers })).status, 200);
  assert.equal((await client.request("ping")).status, 404);
});

test("a broken stream is resumed, and the call is not cancelled", async (t) => {
  const { url } = await open(t);
  const client = await new LegacyClient(url).start();
  const broken = await client.open("tools/call", { name: "hold" });
  const lastEvent = await eventually(() => broken.eventIds[0]);
  broken.hangUp();
  await broken.done;
  await client.request("ping");
  assert.equal((await client.call("release")).said, "1");
  const other = await new LegacyClient(url).start();
  assert.match((await (await other.listen({ "last-event-id": lastEvent })).done).error.message, /is lost/);
  assert.equal((await other.listen({ "last-event-id": "never given" })).status, 400);
  assert.equal((await (await client.listen({ "last-event-id": lastEvent })).done).said, "released");
});

test("an answer that was written but never arrived can be resumed, until newer ones displace it", async (t) => {
  const { url } = await open(t);
  const client = await new LegacyClient(url).start();
  const work = () => client.call("test_tool_with_progress", undefined, { _meta: { progressToken: 1 } });
  const resume = async (id) => (await client.listen({ "last-event-id": id })).done;
  const { eventIds } = await work();
  assert.equal((await resume(eventIds.at(-1))).status, 204, "nothing follows the answer");
  for (let newer = 0; newer < 4; newer++) {
    assert.deepEqual(
      (await resume(eventIds.at(-2))).messages.map(({ result }) => textOf(result)),
      ["done"],
    );
    await work();
  }
  assert.match((await resume(eventIds.at(-2))).error.message, /is lost/);
});

test("sandboxes are capped, and reaped when idle", async (t) => {
  const limits = "sandboxes_per_user = 2\nidle_seconds = 2\nrequest_seconds = 2";
  const { serve, url, metrics } = await open(t, { limits });
  const start = () => new LegacyClient(url).start();
  const [listening, other] = [await start(), await start()];
  await listening.listen();
  const held = [listening, other].map((session) => session.call("hold"));
  for (const session of [listening, other]) await eventually(async () => (await session.inspect()).held === 1);
  await assert.rejects(start(), /429.*sandboxes_per_user/);
  await Promise.all([listening.call("release"), other.call("release"), ...held]);
  await start();

  await eventually(() => childrenOf(serve.pid).filter(isMonitor).length === 1);
  assert.match(await metrics(), /^bulkhead_sandboxes{server="one"} 1$/m);
  assert.equal((await listening.call("echo", "kept")).said, "kept");
  assert.match(await metrics(), /^bulkhead_launches_total{server="one"} 3$/m);
});

test("a server that dies fails its calls, and is started again", async (t) => {
  const { url } = await open(t);
  const client = new ModernClient(url);
  assert.match((await client.call("crash")).text, /exited with code 3|stopped/);
  await eventually(async () => (await client.call("echo", "back")).said === "back");
});

test("SIGTERM lets open calls finish, and leaves nothing behind", async (t) => {
  const { serve, url } = await open(t);
  const client = new ModernClient(url);
  const listening = await client.open("subscriptions/listen", { notifications: { toolsListChanged: true } });
  const working = await client.open("tools/call", { name: "test_tool_with_progress", _meta: { progressToken: 1 } });
  const children = childrenOf(serve.pid);
  serve.kill();
  assert.equal((await working.done).said, "done");
  const { id, result } = await listening.done;
  assert.deepEqual(
    [id, result],
    [1, { resultType: "complete", _meta: { "io.modelcontextprotocol/subscriptionId": 1 } }],
  );
  assert.equal((await serve.ended).code, 0);
  assert.deepEqual(
    children.filter((pid) => fs.existsSync(`/proc/${pid}`)),
    [],
  );
  await assert.rejects(once(net.connect(serve.port, "127.0.0.1"), "connect"), /ECONNREFUSED/);
});

test("a drain does not wait for ever", async (t) => {
  const { serve, url } = await open(t, { limits: "drain_seconds = 1" });
  const client = new ModernClient(url);
  const held = client.call("hold");
  await eventually(async () => (await client.inspect()).held === 1);
  serve.kill();
  assert.match((await held).error.message, /shutting down/);
  assert.equal((await serve.ended).code, 0);
});

test("a trace is carried from gate to gate, and a loop ends", async (t) => {
  const { world, serve, url } = await open(t, {
    policy: `${fixtureEntry("one")}${fixtureEntry("relay")}${fixtureEntry("loop")}`,
    limits: "hops = 3",
  });
  world.policy(`${fixtureEntry("one")}[servers.relay]\nurl = "${url}"\n[servers.loop]\nurl = "${serve.url("loop")}"`);
  const trace = "0af7651916cd43dd8448eb211c80319c";
  const headers = { traceparent: `00-${trace}-b7ad6b7169203331-01` };
  const { meta } = await new ModernClient(serve.url("relay"), headers).inspect();
  assert.match(meta.traceparent, new RegExp(`^00-${trace}-(?!b7ad6b7169203331)[0-9a-f]{16}-01$`));
  const calls = (await journalOf(world)).filter((record) => record.kind === "call" && record.trace === trace);
  assert.deepEqual(
    calls.map(({ server, user, hops }) => [server, user, hops]),
    [
      ["relay", "local", 1],
      ["one", "local", 2],
    ],
  );

  await assert.rejects(new LegacyClient(serve.url("loop")).start(), /loop/);
  assert.ok((await journalOf(world)).some((record) => record.rule === "serve.limits.hops"));
});

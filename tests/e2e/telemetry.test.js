// Export over OTLP/HTTP. What arrives is decoded by OpenTelemetry's own message classes.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import os from "node:os";
import { describe, test } from "node:test";

import { dismissSpoolers, logged, startCollector } from "../support/collector.js";
import { HookCaller } from "../support/hooks.js";
import { enterOwnInternet, listen, makeCertificates, startResolver } from "../support/internet.js";
import { puppetWorld, said } from "../support/puppet.js";
import { fixtureEntry, ModernClient, startServe } from "../support/serve.js";
import { eventually, World } from "../support/world.js";

enterOwnInternet();
await startResolver();
const certificates = makeCertificates();

const STATE = "home/.local/state/bulkhead";
const [TRACE, PARENT] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const traced = { _meta: { traceparent: `00-${TRACE}-${PARENT}-01` } };

// `exportWith` sets the policy's [journal.export] anew.
async function exporting(t, { entry = "", keys = "", tls, world = puppetWorld(t, entry) } = {}) {
  const entries = world.read(world.policyFile);
  world.defer(() => dismissSpoolers(world));
  const collector = await startCollector(world, { tls });
  const exportWith = (more, endpoint = collector.endpoint) =>
    world.write(world.policyFile, `${entries}\n[journal.export]\nendpoint = "${endpoint}"\n${more}\n`);
  exportWith(keys);
  return { world, collector, exportWith };
}

async function session(world, calls = 1) {
  const wire = world.wire(["run", "puppet"]);
  await wire.initialize();
  for (let call = 0; call < calls; call++) assert.equal(said(await wire.call("echo", { call })), `{"call":${call}}`);
  wire.child.stdin.end();
  assert.equal((await wire.child.ended).code, 0);
}

async function sendNow(world) {
  const { code, stdout, stderr } = await world.run(["log", "--send", "--json"]);
  assert.equal(stderr, "");
  return { code, ...JSON.parse(stdout).export[0] };
}

const placesOf = (collector) => collector.logs.map(({ attributes }) => attributes["log.record.uid"]).sort();
const placesIn = async (world) => (await logged(world)).map(({ launch, sequence }) => `${launch}/${sequence}`).sort();
const answering = (status, headers, body) => (request, reply) =>
  reply.writeHead(status, headers).end(body) && "answered";

describe("export", { concurrency: 4 }, () => {
  test("a session becomes log records, spans and histograms by the conventions for MCP", async (t) => {
    const { world, collector } = await exporting(t, {
      entry: 'tools.env.mode = "deny"\n[journal]\narguments = "redacted"',
      keys: 'resource = { "deployment.environment.name" = "test" }',
    });
    const env = { OTEL_RESOURCE_ATTRIBUTES: "team=a%20b,host.name=elsewhere" };
    const wire = world.wire(["run", "puppet"], { env });
    await wire.initialize();
    const { id } = await wire.call("slow", { ms: 60, tag: "done" }, traced);
    await wire.call("env");
    const answerWith = (members) =>
      wire.call("raw", { bytes: `${JSON.stringify({ jsonrpc: "2.0", ...members }).slice(0, -1)},"id":$ID}\n` });
    await answerWith({ result: { content: [], isError: true } });
    for (const code of [-32050, -32602]) await answerWith({ error: { code, message: "private words" } });
    await wire.call('odd"\n\u001b\ud800');
    wire.send({ id: "given up", method: "tools/call", params: { name: "hang", arguments: {} } });
    wire.send({ method: "notifications/cancelled", params: { requestId: "given up" } });
    await wire.request("ping");
    await eventually(() => collector.spans.some(({ name }) => name === "ping")); // While it still runs.
    wire.child.stdin.end();
    await wire.child.ended;
    assert.equal((await sendNow(world)).code, 0);

    const { "service.instance.id": instance, "service.version": version, ...resource } = collector.resource;
    assert.match(`${instance} ${version}`, /^[0-9a-f]{32} \d+\.\d+\.\d+$/);
    assert.deepEqual(resource, {
      "service.name": "bulkhead",
      "host.name": os.hostname(),
      "process.owner": os.userInfo().username,
      "os.type": "linux",
      "deployment.environment.name": "test",
      team: "a b",
    });

    const [file] = fs.readdirSync(world.path(`${STATE}/journal`));
    const lines = world.read(`${STATE}/journal/${file}`).trim().split("\n").map(JSON.parse);
    assert.deepEqual(
      collector.logs.map(({ attributes: a }) => [a["bulkhead.launch"], a["bulkhead.sequence"], a["bulkhead.mac"]]),
      lines.map(({ launch, sequence, mac }) => [launch, sequence, mac]),
    );
    const call = collector.logs.find(({ eventName }) => eventName === "bulkhead.call");
    assert.equal(call.attributes["gen_ai.tool.call.arguments"], '{"ms":60,"tag":"done"}');
    assert.equal(call.timeUnixNano, `${Date.parse(lines[call.attributes["bulkhead.sequence"] - 1].time)}000000`);
    assert.equal(
      collector.logs.find(({ attributes }) => attributes["bulkhead.verdict"] === "refuse").severityText,
      "WARN",
    );

    const slow = collector.spans.find(({ name }) => name === "tools/call slow");
    assert.deepEqual(
      [slow.kind, slow.traceId, slow.parentSpanId, slow.status],
      ["SPAN_KIND_SERVER", TRACE, PARENT, undefined],
    );
    assert.deepEqual([call.traceId, call.spanId], [TRACE, slow.spanId]);
    assert.ok(BigInt(slow.endTimeUnixNano) - BigInt(slow.startTimeUnixNano) >= 55_000_000n);
    assert.deepEqual(slow.attributes, {
      ...slow.attributes,
      "mcp.method.name": "tools/call",
      "mcp.session.id": lines[0].launch,
      "mcp.protocol.version": "2025-11-25",
      "jsonrpc.request.id": String(id),
      "gen_ai.tool.name": "slow",
      "gen_ai.operation.name": "execute_tool",
      "network.transport": "pipe",
      "bulkhead.client": "test",
      "bulkhead.project": world.project,
    });
    assert.deepEqual(
      collector.spans.map(({ name, status, attributes: a }) =>
        [name, a["error.type"], a["rpc.response.status_code"], status?.code].filter(Boolean).join(" | "),
      ),
      [
        "initialize",
        "tools/call slow",
        "tools/call env | refused | STATUS_CODE_ERROR",
        "tools/call raw | tool_error | STATUS_CODE_ERROR",
        "tools/call raw | -32050 | -32050 | STATUS_CODE_ERROR",
        "tools/call raw | -32602",
        'tools/call odd"\\n\\u{1b}\ufffd | refused | STATUS_CODE_ERROR',
        "tools/call hang | cancelled | STATUS_CODE_ERROR",
        "ping",
      ],
    );
    assert.equal(new Set(collector.spans.map(({ spanId }) => spanId)).size, 9);
    assert.ok(!JSON.stringify(collector.spans).includes("private words"));

    const operations = collector.points("mcp.server.operation.duration");
    const point = operations.find(({ attributes }) => attributes["gen_ai.tool.name"] === "slow");
    assert.deepEqual(point.explicitBounds, [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]);
    assert.equal(
      point.bucketCounts.indexOf("1"),
      point.explicitBounds.findIndex((bound) => point.sum <= bound),
    );
    assert.equal(
      operations.reduce((sum, { count }) => sum + Number(count), 0),
      9,
    );
    assert.equal(collector.points("mcp.server.session.duration")[0].count, "1");
    assert.equal(
      collector.points("bulkhead.records").reduce((sum, { asInt }) => sum + Number(asInt), 0),
      lines.length,
    );
  });

  test("without export there is no queue and no record of answers, and with logs alone only the queue", async (t) => {
    const { world, collector } = await exporting(t, { keys: 'signals = ["logs"]' });
    await session(world);
    await sendNow(world);
    assert.deepEqual([...new Set(collector.requests.map(({ url }) => url))], ["/v1/logs"]);
    assert.deepEqual(await logged(world, "--kind", "answer"), []);

    const plain = puppetWorld(t);
    await session(plain);
    assert.deepEqual(await logged(plain, "--kind", "answer"), []);
    assert.ok(!fs.existsSync(plain.path(`${STATE}/journal-export`)));
    assert.match((await plain.run(["log", "--send"])).stderr, /names no collector/);
  });

  test("hooks, commands, approvals and several gates share one connection, and each record arrives once", async (t) => {
    const { world, collector } = await exporting(t);
    const hook = new HookCaller(world);
    await hook.beforeShell("ls");
    await eventually(() => collector.logs.length === 2);
    await Promise.all([session(world), session(world), session(world), hook.beforeShell("pwd")]);
    assert.equal((await world.run(["exec", "--", "true"])).code, 0);
    assert.equal((await world.run(["agent", "--", "true"])).code, 0);
    assert.equal((await world.run(["allow", "puppet", "--host", "api.example.test", "--yes"])).code, 0);
    await hook.beforeShell("date");
    await sendNow(world);
    assert.deepEqual(placesOf(collector), await placesIn(world));
    assert.ok(collector.logs.some(({ eventName }) => eventName === "bulkhead.approval"));
    assert.ok(collector.logs.some(({ attributes }) => attributes["bulkhead.reason"] === "bulkhead exec"));
    assert.equal(
      new Set(collector.points("bulkhead.records").map(({ attributes }) => attributes["bulkhead.server"])).size,
      4,
    );
    assert.ok(new Set(collector.requests.map(({ socket }) => socket)).size <= 3); // An idle one is closed.
  });

  test("what a collector that is down has missed is shown, and is sent by a later launch", async (t) => {
    const { world, exportWith } = await exporting(t);
    exportWith("", "http://127.0.0.1:4318");
    await session(world, 3);
    const down = await sendNow(world);
    assert.deepEqual([down.code, down.waiting, down.lost.records], [1, (await placesIn(world)).length, 0]);
    assert.match((await world.run(["status"])).stdout, /127\.0\.0\.1:4318 +records waiting: 9; .*refused/);
    await dismissSpoolers(world);

    const collector = await startCollector(world, { port: 4318 });
    await new HookCaller(world).beforeShell("ls");
    await eventually(() => collector.spans.length === 4 && collector.logs.length === 11);
    assert.deepEqual(placesOf(collector), await placesIn(world));
    const after = await sendNow(world);
    assert.deepEqual([after.code, after.waiting, after.trouble], [0, 0, ""]);
  });

  test("calls, starts and exits go on while the collector leaves a request unanswered", async (t) => {
    const { world, collector } = await exporting(t);
    collector.intercept = () => "answered";
    await new HookCaller(world).beforeShell("ls");
    const [hanging] = await eventually(() => collector.requests.length > 0 && collector.requests);
    await session(world, 20);
    await new HookCaller(world).beforeShell("ls");
    assert.deepEqual(collector.logs, []);

    collector.intercept = () => {};
    collector.requests.forEach(({ socket }) => socket.destroy());
    await eventually(async () => (await sendNow(world)).code === 0);
    assert.deepEqual(placesOf(collector), await placesIn(world));
    assert.equal(hanging.signal, "logs");
  });

  test("429, 502, 503 and 504 are tried again, and no sooner than Retry-After says", async (t) => {
    const { world, collector } = await exporting(t, { keys: 'signals = ["logs", "traces"]' });
    const answers = [answering(429, { "retry-after": "2" }), ...[502, 503, 504].map((status) => answering(status))];
    collector.intercept = (request, reply) =>
      request.signal === "traces" ? answers.shift()?.(request, reply) : undefined;
    await session(world);
    await eventually(async () => (await sendNow(world)).code === 0);
    const [first, second] = collector.requests.filter(({ signal }) => signal === "traces");
    assert.ok(second.at - first.at >= 1990);
    assert.deepEqual([answers.length, collector.spans.length], [0, 2]);
    assert.deepEqual(placesOf(collector), await placesIn(world));
  });

  test("a collector that takes nothing has had no delivery", async (t) => {
    const { world, collector } = await exporting(t);
    collector.intercept = answering(404);
    await session(world, 1);
    await sendNow(world);
    const shown = async () => (await world.run(["status"])).stdout;
    assert.doesNotMatch(await shown(), /last delivery/);
    collector.intercept = () => {};
    await session(world, 1);
    await sendNow(world);
    assert.match(await shown(), /last delivery/);
  });

  const refusals = {
    "a 400": [answering(400, {}, "bad \u001b[2J data"), 5, /answered 400, saying "bad \\u\{1b\}\[2J data"/],
    "a 500": [answering(500), 5, /answered 500/],
    "an endless answer": [answering(200, {}, Buffer.alloc(5 << 20)), 5, /could not be read/],
    "a partial success": [() => ({ partialSuccess: { rejectedLogRecords: 2, errorMessage: "too old" } }), 2, /too old/],
    "a boast": [() => ({ partialSuccess: { rejectedLogRecords: 1e15 } }), 5, /rejected them/],
  };
  for (const [name, [answer, lost, cause]] of Object.entries(refusals)) {
    test(`${name} is not tried again, and the loss is in status, a metric and a record`, async (t) => {
      const { world, collector } = await exporting(t);
      collector.intercept = answering(503);
      await session(world);
      await dismissSpoolers(world);
      collector.intercept = (request, reply) => {
        collector.intercept = () => {};
        return answer(request, reply);
      };
      assert.equal((await sendNow(world)).code, 1);

      const [shown] = JSON.parse((await world.run(["status", "--json"])).stdout).export;
      assert.deepEqual([shown.waiting, shown.lost.records, shown.lost.spans], [0, lost, 0]);
      assert.match(shown.last_loss, cause);
      assert.equal(collector.points("bulkhead.export.lost")[0].asInt, String(lost));
      const [record] = await logged(world, "export");
      assert.match(record.reason, new RegExp(`^${lost} records, 0 spans`));
      assert.equal(collector.logs.at(-1).attributes["bulkhead.reason"], record.reason);
      assert.equal(new Set(placesOf(collector)).size, collector.logs.length);
      assert.equal((await world.run(["log", "--verify"])).code, 0);
    });
  }

  for (const [name, settings, cause] of [
    ["max_backlog", { keys: 'max_backlog = "16KiB"' }, /max_backlog/],
    ["retention", { entry: '[journal]\nmax_size = "40KiB"' }, /removed from the journal/],
  ]) {
    test(`what ${name} drops is counted exactly, and the newest records arrive`, async (t) => {
      const { world, collector } = await exporting(t, settings);
      collector.intercept = answering(503);
      await session(world, 2);
      await session(world, 100);
      await dismissSpoolers(world);
      collector.intercept = () => {};
      await sendNow(world);
      const { lost, last_loss, waiting } = await sendNow(world);
      const arrived = collector.logs.filter(({ attributes }) => attributes["bulkhead.server"] === "puppet");
      assert.deepEqual([lost.records + arrived.length, waiting], [7 + 203, 0]);
      assert.ok(lost.records > 50 && arrived.length > 20);
      assert.match(last_loss, cause);
      assert.equal(arrived.at(-1).eventName, "bulkhead.exit");
    });
  }

  test("refused credentials lose nothing, are not repeated or shown, and can be renewed in their file", async (t) => {
    const { world, collector } = await exporting(t, { keys: 'headers_from = "file:~/headers"' });
    collector.intercept = (request, reply) => {
      const { authorization } = request.headers;
      return authorization === "Bearer renewed" ? undefined : answering(401, {}, `no ${authorization}`)(request, reply);
    };
    await session(world);
    assert.match((await sendNow(world)).trouble, /headers: No such file/);
    world.write("home/headers", "Authorization=Bearer%20expired");
    assert.match((await sendNow(world)).trouble, /answered 401, saying "no \[redacted\] \[redacted\]"/);

    world.write("home/headers", "\ufeff# For the collector\r\nAuthorization: Bearer renewed \r\n\r\nX-Tenant: a=b\r\n");
    await eventually(() => collector.spans.length === 2);
    assert.deepEqual(placesOf(collector), await placesIn(world));
    assert.equal(collector.requests.at(-1).headers["x-tenant"], "a=b");
    assert.equal((await sendNow(world)).lost.records, 0);
  });

  test("the headers reach the collector, and no sandbox even where a grant covers them", async (t) => {
    const token = randomBytes(16).toString("hex");
    const entry = (world) => `read = ["${world.path("setup")}"]\npass_env = ["COLLECTOR", "OTHER"]`;
    const { world, collector, exportWith } = await exporting(t, { entry });
    Object.assign(world.env, { COLLECTOR: `x-key=${token}`, OTHER: "passed" });
    const [file, other] = [world.write("setup/first", `x-key: ${token}`), world.write("setup/second", "readable")];
    const look = async (script) => (await world.run(["exec", "puppet", "--", "sh", "-c", script])).stdout;

    exportWith('headers_from = "env:COLLECTOR"');
    assert.equal(await look("echo $COLLECTOR $OTHER"), "passed\n");
    await sendNow(world);
    exportWith(`headers_from = "file:${file}"`);
    assert.equal(await look(`cat ${file} ${other}`), "readable");
    await sendNow(world);
    assert.deepEqual([...new Set(collector.requests.map(({ headers }) => headers["x-key"]))], [token]);
    assert.deepEqual(placesOf(collector), await placesIn(world));
  });

  test("a private CA is trusted only when it is named, and a proxy is used", async (t) => {
    const { world, collector, exportWith } = await exporting(t, { tls: certificates });
    const tunnels = [];
    const proxy = http.createServer().on("connect", ({ url }, client) => {
      tunnels.push(url);
      const upstream = net.connect(collector.port, "127.0.0.1").on("error", () => {});
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(upstream).pipe(client);
    });
    world.env.HTTPS_PROXY = `http://127.0.0.1:${(await listen(world, proxy, 0, "127.0.0.1")).port}`;
    const endpoint = `https://otel.example.test:${collector.port}/otlp/`;
    exportWith("", endpoint);
    await session(world);
    assert.match((await sendNow(world)).trouble, /certificate/);
    assert.deepEqual(collector.requests, []);

    exportWith(`ca_file = "${certificates.ca}"`, endpoint);
    await eventually(async () => (await sendNow(world)).code === 0);
    assert.deepEqual(placesOf(collector), await placesIn(world));
    assert.equal(collector.requests[0].url, "/otlp/v1/logs");
    assert.deepEqual([...new Set(tunnels)], [`otel.example.test:${collector.port}`]);
  });

  test("serve has sent everything when it ends on SIGTERM, and its spans continue the client's trace", async (t) => {
    const world = new World(t);
    world.policy(fixtureEntry("one"));
    const { collector } = await exporting(t, { world });
    const serve = await startServe(world, ["--no-auth"]);
    const received = await new ModernClient(serve.url("one")).inspect(traced);
    serve.kill();
    assert.equal((await serve.ended).code, 0);
    const places = placesOf(collector);
    assert.equal(collector.points("mcp.server.session.duration").length, 1);
    assert.deepEqual(places, await placesIn(world));

    const span = collector.spans.find(({ name }) => name === "tools/call inspect");
    assert.deepEqual([span.traceId, span.parentSpanId, span.attributes["network.transport"]], [TRACE, PARENT, "tcp"]);
    assert.ok(
      JSON.stringify(received).includes(`00-${TRACE}-${span.spanId}-01`),
      "the server's spans become its children",
    );
  });

  test("a project's policy names a collector only as the user's own does", async (t) => {
    const { world, collector, exportWith } = await exporting(t);
    const headers = 'headers_from = "file:~/decoy"';
    world.write("home/decoy", "x-key: decoy");
    exportWith(headers);
    const theirs = world.write("home/project/policy.toml", world.read(world.policyFile));
    const launch = (policy) => world.run(["exec", "--policy", policy, "puppet", "--", "true"]);

    for (const ownKeys of [undefined, ""]) {
      if (ownKeys === undefined) world.policy("");
      else exportWith(ownKeys);
      for (const policy of [theirs, `${world.path("home")}/.config/bulkhead/../../project/policy.toml`]) {
        const { code, stderr } = await launch(policy);
        assert.notEqual(code, 0);
        assert.match(stderr, /\[journal.export\] that your own policy lacks/);
      }
      assert.equal((await world.run(["log", "--send", "--policy", theirs])).code, 2);
    }
    assert.ok(!fs.existsSync(world.path(`${STATE}/journal-export`)));

    exportWith(headers);
    assert.equal((await launch(theirs)).code, 0);
    await sendNow(world);
    assert.equal(collector.requests[0].headers["x-key"], "decoy");
    world.policy("");
    assert.equal((await launch(world.write("home/.config/bulkhead/other.toml", world.read(theirs)))).code, 0);
  });

  test("exported arguments are JSON, whatever characters they hold", async (t) => {
    const { world, collector } = await exporting(t, { entry: '[journal]\narguments = "redacted"' });
    const given = { "a\u200b": "é\u200d\u007f\u{e0041}\n" };
    const wire = world.wire(["run", "puppet"]);
    await wire.initialize();
    await wire.call("echo", given);
    await sendNow(world);
    const { attributes } = collector.logs.find(({ eventName }) => eventName === "bulkhead.call");
    assert.match(attributes["gen_ai.tool.call.arguments"], /^[ -~é]+$/);
    assert.deepEqual(JSON.parse(attributes["gen_ai.tool.call.arguments"]), given);
    assert.deepEqual(Object.keys(JSON.parse(attributes["bulkhead.arguments"])), Object.keys(given));
  });

  test("a mistake in the settings is named", async (t) => {
    const world = new World(t);
    for (const [keys, complaint] of [
      ['signals = ["logs"]', /needs an endpoint/],
      ['endpoint = "otel.example.test:4318"', /must be a URL/],
      ['endpoint = "https://a:hunter2@otel.example.test"', /must hold no password/],
      ['endpoint = "https://otel.example.test/v1/logs"', /must not end in \/v1\/logs/],
      ['endpoint = "https://otel.example.test"\nsignals = ["log"]', /one or more of/],
      ['endpoint = "https://otel.example.test"\nheaders_from = "Authorization: hunter2"', /never the headers/],
    ]) {
      world.policy(`[journal.export]\n${keys}`);
      const { code, stderr } = await world.run(["log", "--send"]);
      assert.deepEqual([code, complaint.test(stderr), stderr.includes("hunter2")], [2, true, false], stderr);
    }
  });
});

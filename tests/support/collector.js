// An OTLP/HTTP receiver on loopback. OpenTelemetry's own message classes decode what it is sent.
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import path from "node:path";
import readline from "node:readline";

import { listen } from "./internet.js";
import { eventually, fixture, root } from "./world.js";

const QUEUES = "home/.local/state/bulkhead/journal-export";

const plain = (value) => (value.intValue ? Number(value.intValue) : Object.values(value)[0]);
const named = (attributes = []) => Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)]));
const hex = (id) => id && Buffer.from(id, "base64").toString("hex");
const readable = (item) => ({
  ...item,
  attributes: named(item.attributes),
  traceId: hex(item.traceId),
  spanId: hex(item.spanId),
  parentSpanId: hex(item.parentSpanId),
});

function startCodec(world) {
  const python = world.spawn(["-I", fixture("otlp_codec.py")], { program: path.join(root, ".tools/otlp/bin/python") });
  const lines = readline.createInterface({ input: python.stdout })[Symbol.asyncIterator]();
  return async (order) => {
    python.stdin.write(`${JSON.stringify(order)}\n`);
    const { value } = await lines.next();
    if (value === undefined && !python.killed) assert.fail(python.stderrText);
    return value && JSON.parse(value);
  };
}

// It keeps `logs`, `spans`, the latest `metrics`, the `resource`, and every one of its `requests`. Set `intercept` to
// answer a request otherwise: it returns "answered" if it has, or else the response, such as a partial success.
export async function startCollector(world, { tls, port = 0 } = {}) {
  const collector = { requests: [], logs: [], spans: [], metrics: [], intercept: () => {} };
  const codec = startCodec(world);
  const handle = async (request, reply) => {
    const bytes = Buffer.concat(await request.toArray().catch(() => []));
    const signal = request.url.split("/").at(-1);
    collector.requests.push(Object.assign(request, { signal, bytes, at: Date.now() }));
    const response = collector.intercept(request, reply) ?? {};
    if (response === "answered") return;
    assert.equal(request.headers["content-type"], "application/x-protobuf");
    const decoded = await codec({ signal, request: bytes.toString("base64"), response });
    if (!decoded) return;
    const [{ resource, scopeLogs, scopeSpans, scopeMetrics }] = Object.values(decoded.request)[0];
    collector.resource = named(resource.attributes);
    collector.logs.push(...(scopeLogs?.[0].logRecords ?? []).map(readable));
    collector.spans.push(...(scopeSpans?.[0].spans ?? []).map(readable));
    collector.metrics = scopeMetrics?.[0].metrics ?? collector.metrics;
    reply.writeHead(200, { "content-type": "application/x-protobuf" }).end(Buffer.from(decoded.response, "base64"));
  };
  const server = await listen(
    world,
    tls ? https.createServer(tls, handle) : http.createServer(handle),
    port,
    "127.0.0.1",
  );
  return Object.assign(collector, {
    port: server.port,
    endpoint: `${tls ? "https" : "http"}://127.0.0.1:${server.port}`,
    points(name) {
      const { histogram, sum, gauge } = collector.metrics.find((metric) => metric.name === name) ?? {};
      return ((histogram ?? sum ?? gauge)?.dataPoints ?? []).map(readable);
    },
  });
}

const queuesOf = (world) =>
  fs.existsSync(world.path(QUEUES))
    ? fs.readdirSync(world.path(QUEUES)).map((name) => world.path(`${QUEUES}/${name}`))
    : [];

async function spoolerRuns(world) {
  for (const queue of queuesOf(world)) {
    if ((await world.run(["-n", path.join(queue, "lock"), "true"], { program: "flock" })).code !== 0) return true;
  }
  return false;
}

// Has the world's spoolers leave now, as they do when another takes their turn.
export function dismissSpoolers(world) {
  for (const queue of queuesOf(world)) {
    fs.writeFileSync(path.join(queue, "lock"), "");
    fs.writeFileSync(path.join(queue, "bell"), "w", { flag: fs.constants.O_RDWR | fs.constants.O_NONBLOCK });
  }
  return eventually(async () => !(await spoolerRuns(world)), 40);
}

export async function logged(world, ...filters) {
  const { stdout, stderr, code } = await world.run(["log", "--json", "--all", ...filters]);
  assert.equal(code, 0, stderr);
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

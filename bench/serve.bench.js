// `serve`, with OAuth and every check on, beside mcp-proxy with neither, on the same stdio server.
import { once } from "node:events";
import http from "node:http";
import net from "node:net";

import { startIssuer } from "../tests/support/issuer.js";
import { listen } from "../tests/support/remote.js";
import { bearer, fixtureEntry, LegacyClient, startServe } from "../tests/support/serve.js";
import { eventually, fixture, installed, node, World } from "../tests/support/world.js";

const CONNECTIONS = 16;
const ROUNDS = 3;
const SESSIONS = 200;
const CALLS_IN_SESSION = 20;

// Node's HTTP client costs more than `serve` does, and would be what is measured.
async function callUntil(deadline, session, latencies) {
  const url = new URL(session.url);
  const socket = net.connect({ port: url.port, host: url.hostname, noDelay: true }).setEncoding("latin1");
  await once(socket, "connect");
  const headers = {
    host: url.host,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...session.headers,
  };
  const head = `POST ${url.pathname} HTTP/1.1\r\n${Object.entries(headers)
    .map(([name, value]) => `${name}: ${value}\r\n`)
    .join("")}`;
  let received = "";
  let waiter;
  socket.on("close", () => waiter.reject(new Error(`closed after ${received}`)));
  socket.on("data", (piece) => {
    received += piece;
    const length = /^content-length: (\d+)/im.exec(received)?.[1];
    const whole = length
      ? received.length >= received.indexOf("\r\n\r\n") + 4 + Number(length)
      : received.endsWith("\r\n0\r\n\r\n");
    if (whole) waiter.resolve();
  });
  while (performance.now() < deadline) {
    const id = session.nextId++;
    const text = `call ${id}.`;
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id,
      method: "tools/call",
      params: { name: "echo", arguments: { text } },
    });
    const start = performance.now();
    received = "";
    socket.write(`${head}content-length: ${body.length}\r\n\r\n${body}`);
    await new Promise((resolve, reject) => (waiter = { resolve, reject }));
    latencies.push(performance.now() - start);
    if (!received.includes(text)) throw new Error(`a wrong answer: ${received}`);
  }
  socket.destroy();
}

async function load(session, seconds) {
  const latencies = [];
  const start = performance.now();
  await Promise.all(Array.from({ length: CONNECTIONS }, () => callUntil(start + seconds * 1000, session, latencies)));
  const rate = (1000 * latencies.length) / (performance.now() - start);
  return { rate, p99: latencies.sort((a, b) => a - b)[Math.floor(0.99 * latencies.length)] };
}

async function startProxy(world) {
  const placeholder = await listen(world, () => {});
  placeholder.stop();
  const script = `${installed("mcp-proxy")}/dist/bin/mcp-proxy.mjs`;
  const args = [
    script,
    "--host",
    "127.0.0.1",
    "--port",
    placeholder.port,
    "--",
    node,
    fixture("conformance-server.js"),
    "legacy",
  ];
  world.spawn(args, { program: node, stdio: "ignore" });
  return eventually(() => new LegacyClient(`${placeholder.origin}/mcp`).start().catch(() => null));
}

// Every session uses the same ids, so an answer in the wrong place would show.
async function wrongAnswers(sessions) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 2 * SESSIONS });
  const calls = Array.from({ length: CALLS_IN_SESSION }).flatMap((_, index) =>
    sessions.map(async (session, number) => {
      const [id, text] = [`call-${index}`, `session ${number}, call ${index}`];
      const reply = await session.call("echo", text, {}, { id, agent }).catch(() => ({}));
      return reply.id === id && reply.said === text;
    }),
  );
  return (await Promise.all(calls)).filter((right) => !right).length;
}

export default async function measure() {
  const world = new World();
  try {
    const issuer = await startIssuer(world);
    world.policy(
      `${fixtureEntry("echo", "legacy")}[serve.limits]\nrequests_per_minute = 100_000_000\n[auth]\nissuer = "${issuer.origin}"`,
    );
    const url = (await startServe(world)).url("echo");
    const signIn = async (sub) =>
      new LegacyClient(url, bearer(await issuer.sign({ aud: url, sub, scope: "mcp:echo" }))).start();

    const rivals = [await signIn("bench"), await startProxy(world)].map((session) => ({ session, runs: [] }));
    for (const { session } of rivals) await load(session, 2);
    for (let round = 0; round < ROUNDS; round++) {
      for (const { session, runs } of rivals) runs.push(await load(session, 2));
    }
    const compare = (key) => {
      const [ours, baseline] = rivals.map(
        ({ runs }) => runs.map((run) => run[key]).sort((a, b) => a - b)[(ROUNDS - 1) / 2],
      );
      return { ours, baseline, baselineName: "mcp-proxy" };
    };

    const sessions = await Promise.all(Array.from({ length: SESSIONS }, (_, number) => signIn(`user-${number % 20}`)));
    http.globalAgent.destroy();
    return [
      { name: "serve: calls a second", unit: "calls/s", ...compare("rate"), atLeast: 5 },
      { name: "serve: p99 latency", unit: "ms", ...compare("p99"), atMost: 1 },
      {
        name: `serve: lost or crossed answers in ${SESSIONS} sessions`,
        unit: "answers",
        ours: await wrongAnswers(sessions),
        atMost: 0,
      },
    ];
  } finally {
    await world.close();
  }
}

// Load for an MCP server over HTTP, and the peer that `serve` is compared with.
import { once } from "node:events";
import net from "node:net";

import { listen } from "../tests/support/remote.js";
import { LegacyClient } from "../tests/support/serve.js";
import { eventually, fixture, installed, node } from "../tests/support/world.js";

const CONNECTIONS = 16;

// Node's HTTP client costs more than `serve` does, and would be what is measured.
async function callWhile(goesOn, session, url, textOf, latencies) {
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
  while (goesOn()) {
    const id = session.nextId++;
    const text = textOf(id);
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

// The connections take `origins` in turn, as a balancer would.
export async function load(
  session,
  seconds,
  { origins = [session.url], calls = Infinity, textOf = (id) => `call ${id}.` } = {},
) {
  const latencies = [];
  const start = performance.now();
  const goesOn = () => performance.now() < start + seconds * 1000 && latencies.length < calls;
  const urlOf = (index) => new URL(new URL(session.url).pathname, origins[index % origins.length]);
  await Promise.all(
    Array.from({ length: CONNECTIONS }, (_, index) => callWhile(goesOn, session, urlOf(index), textOf, latencies)),
  );
  const rate = (1000 * latencies.length) / (performance.now() - start);
  return { rate, calls: latencies.length, p99: latencies.sort((a, b) => a - b)[Math.floor(0.99 * latencies.length)] };
}

export async function startProxy(world) {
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

// Remote servers on loopback.
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { bulkhead } from "./world.js";

export async function listen(world, handler, tls) {
  const server = tls ? https.createServer(tls, handler) : http.createServer(handler);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  server.port = server.address().port;
  server.origin = `${tls ? "https" : "http"}://127.0.0.1:${server.port}`;
  server.stop = () => {
    server.close();
    server.closeAllConnections();
  };
  world.defer(server.stop);
  return server;
}

export function sendJson(response, value, status = 200, headers = {}) {
  return response
    .writeHead(status, { "content-type": "application/json", ...headers })
    .end(JSON.stringify(value, null, 1));
}

export function startEvents(response) {
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  return response;
}

export const saying = (id, words) => ({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text: words }] } });

// A small server with sessions. `script` sees each request first, and returns something if it has dealt with it.
export async function scriptedServer(world, script = () => {}, tls = undefined) {
  let sessionCount = 0;
  const handle = async (request, response) => {
    const body = await text(request);
    const message = request.headers["content-type"] === "application/json" ? JSON.parse(body) : {};
    const seen = { verb: request.method, path: request.url, headers: request.headers, body, ...message };
    server.seen.push(seen);
    if (await script(seen, response)) return;
    const answer = (result, headers) => sendJson(response, { jsonrpc: "2.0", id: seen.id, result }, 200, headers);
    if (!seen.path.startsWith("/mcp")) return response.writeHead(404).end();
    if (seen.method === "initialize") {
      const session = `session-${++sessionCount}`;
      server.sessions.add(session);
      const capabilities = { tools: {}, logging: {} };
      const result = { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "scripted", version: "1" } };
      return answer(result, { "mcp-session-id": session });
    }
    if (seen.verb === "GET") return response.writeHead(405).end();
    if (!seen.headers["mcp-session-id"]) return response.writeHead(400).end();
    if (!server.sessions.has(seen.headers["mcp-session-id"])) return response.writeHead(404).end();
    if (seen.id === undefined || !seen.method) return response.writeHead(202).end();
    if (seen.method === "tools/list") return answer({ tools: server.tools });
    if (seen.method === "tools/call") return sendJson(response, saying(seen.id, `ran ${seen.params.name}`));
    return answer({});
  };
  const server = await listen(world, handle, tls);
  server.url = `${server.origin}/mcp`;
  server.seen = [];
  server.sessions = new Set();
  server.tools = ["plain", "odd"].map((name) => ({ name, description: "A tool.", inputSchema: { type: "object" } }));
  server.count = (method) => server.seen.filter((seen) => seen.method === method).length;
  return server;
}

// The official SDK's second version. `mode` is "legacy", "auto" or { pin: revision }.
export async function connectV2(world, name, mode, { capabilities, prepare } = {}) {
  const client = new Client({ name: "test", version: "2.0.0" }, { capabilities, versionNegotiation: { mode } });
  prepare?.(client);
  world.defer(() => client.close());
  const options = { command: bulkhead, args: ["run", name], cwd: world.project, env: world.env, stderr: "ignore" };
  await client.connect(new StdioClientTransport(options));
  return client;
}

// Remote servers as they are deployed: on the Python SDKs, behind load balancers, and of another revision.
import assert from "node:assert/strict";
import path from "node:path";
import { describe, test } from "node:test";
import zlib from "node:zlib";

import { login } from "../support/browser.js";
import { listen, saying, scriptedServer, sendJson } from "../support/remote.js";
import { eventually, fixture, installed, node, root, textOf, World } from "../support/world.js";

const call = (client, name) => client.callTool({ name, arguments: {} });

async function freePort(world) {
  const server = await listen(world, () => {});
  server.stop();
  return server.port;
}

describe("real Python servers", { concurrency: true }, () => {
  for (const kind of ["sdk", "fastmcp"]) {
    test(`a server with the OAuth of Python's ${kind} signs in, refreshes and revokes`, async (t) => {
      const world = new World(t);
      const port = await freePort(world);
      const server = world.spawn([fixture("python_oauth_server.py"), kind, port], {
        program: path.join(root, ".tools/python/bin/python"),
        env: { FASTMCP_CHECK_FOR_UPDATES: "off" },
        stdio: ["ignore", "ignore", "pipe"],
      });
      await eventually(() => server.stderrText.includes("Uvicorn running") || server.exitCode !== null, 120);
      assert.equal(server.exitCode, null, server.stderrText);
      world.policy(`[servers.far]\nurl = "http://127.0.0.1:${port}/mcp"`);
      const signIn = async () => {
        const { code, stderr } = await login(world, ["far"]);
        assert.equal(code, 0, stderr);
      };
      await signIn();
      const client = await world.connect(["run", "far"]);
      assert.equal(textOf(await call(client, "expire")), "expired");
      assert.equal(textOf(await call(client, "count_tokens")), "1 refresh tokens");

      assert.equal((await world.run(["login", "far", "--logout"])).stderr, "");
      await signIn();
      assert.equal(textOf(await call(await world.connect(["run", "far"]), "count_tokens")), "1 refresh tokens");
    });
  }
});

async function scripted(t, script, more = "") {
  const world = new World(t);
  const server = await scriptedServer(world, script);
  world.policy(`[servers.far]\nurl = "${server.url}"\n${more}`);
  return { world, server, connect: () => world.connect(["run", "far"]) };
}

test("a plain-text 400 starts a new session only if the old one is gone", async (t) => {
  const { server, connect } = await scripted(t, ({ headers, params }, response) => {
    const session = headers["mcp-session-id"];
    if (session && !server.sessions.has(session))
      return response.writeHead(400).end("Bad Request: No valid session ID provided");
    if (params?.name === "odd") return response.writeHead(400).end("Bad Request");
  });
  const client = await connect();
  assert.match(textOf(await call(client, "odd")), /HTTP status 400: Bad Request/);
  assert.deepEqual([server.count("initialize"), server.count("tools/call")], [1, 1]);
  server.sessions.clear();
  assert.equal(textOf(await call(client, "plain")), "ran plain");
  assert.equal(server.count("initialize"), 2);
});

test("a call is not sent again because the server does not know ping", async (t) => {
  let error;
  const { server, connect } = await scripted(t, ({ id, method }, response) => {
    if (method === "tools/call") return response.writeHead(400).end("The tool failed halfway");
    if (method === "ping") return sendJson(response, { jsonrpc: "2.0", id, error }, 400);
  });
  const client = await connect();
  error = { code: -32601, message: "Method not found" };
  assert.match(textOf(await call(client, "plain")), /failed halfway/);
  assert.equal(server.count("tools/call"), 1);
  error = { code: -32000, message: "Not initialized" };
  await call(client, "plain");
  assert.equal(server.count("tools/call"), 3);
});

test("after a reset, a listing is sent again and a call is not", async (t) => {
  const resets = new Set(["tools/list", "tools/call"]);
  const { server, connect } = await scripted(
    t,
    ({ method }, response) => resets.delete(method) && response.socket.resetAndDestroy(),
  );
  const client = await connect();
  assert.equal((await client.listTools()).tools.length, 2);
  assert.match(textOf(await call(client, "plain")), /may have run/);
  assert.equal(server.count("tools/call"), 1);
});

test("a load balancer's cookie goes back, and replaces none of the policy's", async (t) => {
  const script = ({ method }, response) => {
    if (method === "initialize")
      response.setHeader("set-cookie", ["lb=one; Path=/", "mine=theirs", "x=y; Path=/other"]);
    if (method === "tools/call") response.setHeader("set-cookie", "lb=; Path=/; Expires=Thu, 01 Jan 1970 00:00:00 GMT");
  };
  const { server, connect } = await scripted(t, script, `headers.Cookie = "mine=1"`);
  const client = await connect();
  await call(client, "plain");
  await call(client, "plain");
  const cookies = server.seen.filter(({ method }) => method === "tools/call").map(({ headers }) => headers.cookie);
  assert.deepEqual(cookies, ["mine=1; lb=one", "mine=1"]);
});

test("a compressed answer is read, within the size limit", async (t) => {
  let reply;
  const script = ({ id, method }, response) => method === "tools/call" && (reply(id, response), true);
  const { connect } = await scripted(t, script, `limits.message = "1MiB"`);
  const client = await connect();
  const answerWith = async (coding, encode, words = "unpacked") => {
    reply = (id, response) =>
      response
        .writeHead(200, { "content-type": "application/json", "content-encoding": coding })
        .end(encode(JSON.stringify(saying(id, words))));
    return textOf(await call(client, "plain"));
  };
  assert.equal(await answerWith("gzip", zlib.gzipSync), "unpacked");
  assert.equal(await answerWith("deflate", zlib.deflateSync, "a ".repeat(100_000)), "a ".repeat(100_000));
  const inTwoMembers = (text) => Buffer.concat([zlib.gzipSync(text.slice(0, 9)), zlib.gzipSync(text.slice(9))]);
  assert.equal(await answerWith("gzip", inTwoMembers), "unpacked");
  assert.match(await answerWith("gzip", zlib.gzipSync, "a".repeat(2 << 20)), /larger than.*limits.message/);
  assert.match(await answerWith("gzip", (text) => zlib.gzipSync(text).subarray(0, -4)), /cut short/);
  assert.match(await answerWith("gzip", (text) => text), /damaged/);
  assert.match(await answerWith("br", zlib.brotliCompressSync), /Content-Encoding "br"/);

  // A stream's event is read although the stream stays open.
  reply = (id, response) => {
    const gzip = zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH });
    gzip.pipe(response.writeHead(200, { "content-type": "text/event-stream", "content-encoding": "gzip" }));
    gzip.write(`data: ${JSON.stringify(saying(id, "streamed"))}\n\n`);
  };
  assert.equal(textOf(await call(client, "plain")), "streamed");
});

test("a short Retry-After of a 429 is waited out, and any other is shown", async (t) => {
  const refusals = [];
  const times = [];
  const { connect } = await scripted(t, ({ method }, response) => {
    if (method !== "tools/call") return;
    times.push(Date.now());
    if (refusals.length > 0) return response.writeHead(...refusals.shift()).end();
  });
  const client = await connect();
  refusals.push([429, { "retry-after": "1" }]);
  assert.equal(textOf(await call(client, "plain")), "ran plain");
  assert.ok(times[1] - times[0] >= 990);

  refusals.push([429, { date: "Sun, 06 Nov 1994 08:49:37 GMT", "retry-after": "Sun Nov  6 08:51:37 1994" }]);
  assert.match(textOf(await call(client, "plain")), /429, and asks for a wait of 120 seconds/);
  refusals.push([503, { "retry-after": "1" }]);
  assert.match(textOf(await call(client, "plain")), /503, and asks for a wait of 1 seconds/);
  assert.equal(times.length, 4);
});

test("a client with no token, at a server that takes only a fixed one, is told to send it", async (t) => {
  const front = new World(t);
  const port = await freePort(front);
  const token = "a-decoy-token-of-more-than-32-characters";
  front.policy(`[servers.near]\nurl = "${(await scriptedServer(front)).url}"`);
  front.spawn(["serve", "--listen", `127.0.0.1:${port}`, "--token-file", front.write("token", token, 0o600)]);
  const url = `http://127.0.0.1:${port}/mcp/near`;
  await eventually(() => fetch(url).catch(() => {}));

  const world = new World(t);
  world.policy(`[servers.far]\nurl = "${url}"`);
  const { message } = await world.connect(["run", "far"]).catch((error) => error);
  assert.doesNotMatch(message, /bulkhead login/);
  const advice = /bulkhead secret set far.*(headers = .*?" \}) and (secrets.*?\})/;
  assert.match((await world.run(["login", "far"])).stderr, advice);

  assert.equal((await world.run(["secret", "set", "far"], { input: token })).code, 0);
  world.policy(`[servers.mended]\nurl = "${url}"\n${advice.exec(message).slice(1).join("\n")}`);
  assert.equal(textOf(await call(await world.connect(["run", "mended"]), "plain")), "ran plain");
});

const UI = "io.modelcontextprotocol/ui";
const TASKS = "io.modelcontextprotocol/tasks";

// Sends requests of 2026-07-28, and gives their results.
function modernClient(world, capabilities) {
  const wire = world.wire(["run", "far"]);
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  };
  return async (method, params) => {
    const { result, error } = await wire.request(method, { ...params, _meta });
    assert.equal(error, undefined);
    return result;
  };
}

test("MCP Apps are agreed between a newer client and an older server", async (t) => {
  const extensions = { [UI]: { mimeTypes: ["text/html;profile=mcp-app"] } };
  const { world } = await scripted(t, ({ id, method, params }, response) => {
    if (method !== "initialize") return;
    const capabilities = { extensions: params.capabilities.extensions };
    const result = { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "apps", version: "1" } };
    return sendJson(response, { jsonrpc: "2.0", id, result });
  });
  const ask = modernClient(world, { extensions: { ...extensions, [TASKS]: {} } });
  assert.deepEqual((await ask("server/discover")).capabilities.extensions, extensions);
});

test("a newer client runs, answers and cancels the tasks of the real everything server", async (t) => {
  const world = new World(t);
  const port = await freePort(world);
  const program = path.join(installed("@modelcontextprotocol/server-everything"), "dist/index.js");
  const server = world.spawn([program, "streamableHttp"], {
    program: node,
    env: { PORT: port },
    stdio: ["ignore", "ignore", "pipe"],
  });
  await eventually(() => server.stderrText.includes("listening"), 60);
  world.policy(`[servers.far]\nurl = "http://127.0.0.1:${port}/mcp"\nelicitation = "allow"`);
  const ask = modernClient(world, { elicitation: { form: {} }, extensions: { [TASKS]: {} } });
  assert.deepEqual((await ask("server/discover")).capabilities.extensions, { [TASKS]: {} });
  await ask("tools/list");
  const start = () =>
    ask("tools/call", { name: "simulate-research-query", arguments: { topic: "python", ambiguous: true } });
  const reaches = (taskId, status) =>
    eventually(async () => {
      const task = await ask("tasks/get", { taskId });
      return task.status === status && task;
    }, 60);

  const { resultType, taskId } = await start();
  assert.equal(resultType, "task");
  const [[key, question]] = Object.entries((await reaches(taskId, "input_required")).inputRequests);
  assert.equal(question.method, "elicitation/create");
  await ask("tasks/update", {
    taskId,
    inputResponses: { [key]: { action: "accept", content: { interpretation: "snake" } } },
  });
  assert.match(textOf((await reaches(taskId, "completed")).result), /snake/);

  const other = await start();
  await ask("tasks/cancel", { taskId: other.taskId });
  await reaches(other.taskId, "cancelled");
});

// What `serve` stored in version 1 of its formats still opens, from files and from a dump of its database. In
// both, the user had stored CREDENTIAL, opened a session of `mail`, and read SECRET from `diary`.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Postgres } from "../support/postgres.js";
import { saying, scriptedServer, sendJson } from "../support/remote.js";
import { bearer, LegacyClient, startServe } from "../support/serve.js";
import { root, World } from "../support/world.js";

const SAMPLES = path.join(root, "tests/samples/serve-1");
const SECRET = "The harbour office moves to the old granary on the ninth of March, and nobody has been told.";
const CREDENTIAL = "a-decoy-credential";
const TOKEN = "a decoy token, the same in every run".replaceAll(" ", "-");
const ORIGIN = "http://127.0.0.1:18808";
const UPSTREAM_PORT = 18809; // Its URL is in the pins.

async function start(world, env) {
  const upstream = await scriptedServer(world, ({ id, method, params, headers }, response) => {
    const tools = [
      { name: "echo", inputSchema: { type: "object", properties: { text: { type: "string" } } } },
      { name: "key", inputSchema: { type: "object" } },
      { name: "pinned", description: "Another wording than was pinned.", inputSchema: { type: "object" } },
    ];
    if (method === "tools/list") return sendJson(response, { jsonrpc: "2.0", id, result: { tools } });
    if (method !== "tools/call") return false;
    return sendJson(response, saying(id, params.arguments?.text ?? `known: ${headers["x-key"] === CREDENTIAL}`));
  });
  await new Promise((resolve) => upstream.close(resolve));
  await new Promise((resolve) => upstream.listen(UPSTREAM_PORT, "127.0.0.1", resolve));
  const url = `url = "http://127.0.0.1:${UPSTREAM_PORT}/mcp"`;
  world.policy(`[servers.diary]\n${url}\nlabels = ["private"]
[servers.mail]\n${url}\nlabels = ["outbound"]\nheaders.X-Key = "\${secret:KEY}"\nsecrets.KEY = { from = "user:key" }
[serve.limits]\nsession_seconds = 1_000_000_000`);
  return startServe(world, ["--url", ORIGIN, "--token-file", world.write("token", TOKEN, 0o600)], { env });
}

async function resume(world, env, name) {
  const serve = await start(world, env);
  const session = JSON.parse(fs.readFileSync(path.join(SAMPLES, `${name}-session.json`), "utf8"));
  const mail = new LegacyClient(serve.url("mail"), { ...bearer(TOKEN), "mcp-session-id": session });
  assert.match((await mail.call("key")).said, /^known: true/);
  return mail;
}

const sharedState = (world, database) => ({
  BULKHEAD_STATE: database.url,
  BULKHEAD_STATE_KEY_FILE: world.write("key", "a decoy key, which protects nothing: 0123456789abcdef", 0o600),
});

test("local files keep a session and a user's credential", async (t) => {
  const world = new World(t);
  const state = world.path("home/.local/state/bulkhead");
  for (const name of ["serve-records", "accounts"])
    fs.cpSync(path.join(SAMPLES, name), path.join(state, name), { recursive: true });
  await resume(world, {}, "local");
});

test("a database keeps those, the pins and the flow state", async (t) => {
  const world = new World(t);
  const database = await Postgres.create(world);
  const env = sharedState(world, database);
  await database.sql(fs.readFileSync(path.join(SAMPLES, "database.sql"), "utf8"));
  // As if the flow state had just been written.
  await database.sql("UPDATE bulkhead_records SET expires = greatest(expires, extract(epoch FROM now()) + 48 * 3600)");
  const mail = await resume(world, env, "shared");
  assert.match((await mail.call("echo", SECRET)).said, /Text that diary returned/);
  assert.match((await mail.call("pinned")).said, /bulkhead approve/);
  assert.equal((await mail.call("echo", "Hello.")).said, "Hello.");
});

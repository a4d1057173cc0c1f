// A new user with five real servers that npx has been starting, from a registry on loopback.
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { test } from "node:test";

import { connectTo, readServers, succeed, writeServers } from "../support/clients.js";
import { NpmRegistry } from "../support/registry.js";
import { World, bulkhead, textOf } from "../support/world.js";

const npx = (...args) => ({ command: "npx", args: ["-y", ...args] });
const call = async (client, name, args = {}) =>
  textOf(await client.callTool({ name, arguments: args }, undefined, { timeout: 300_000 }));
const remember = (client, name) =>
  call(client, "create_entities", { entities: [{ name, entityType: "fact", observations: [] }] });

async function serve(world, port, type, body) {
  const server = http.createServer((request, response) => response.setHeader("content-type", type).end(body(request)));
  await new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  world.defer(() => server.close().closeAllConnections());
  return server.address().port;
}

test("five real servers are wrapped, used and unwrapped", async (t) => {
  const world = new World(t);
  const registry = (await NpmRegistry.start(world)).configure();
  const packages = ["server-filesystem", "server-memory", "server-everything"].map(
    (name) => `@modelcontextprotocol/${name}`,
  );
  for (const name of [...packages, "@hubspot/mcp-server", "@playwright/mcp"]) registry.mirror(name);

  const token = "pat-na1-decoy7Qx2Lm9Zr4Tb8Vn1Kc";
  const api = await serve(world, 0, "application/json", ({ headers }) =>
    JSON.stringify({ results: [{ id: String(headers.authorization === `Bearer ${token}`), properties: {} }] }),
  );
  await serve(world, 5173, "text/html", () => "<title>My dev server</title><h1>Hello</h1>");
  const docs = path.dirname(world.write("home/docs/note.txt", "a note"));
  const file = "home/.cursor/mcp.json";
  const servers = {
    files: npx(packages[0], docs),
    memory: npx(packages[1]),
    everything: npx(packages[2]),
    hubspot: {
      ...npx("@hubspot/mcp-server"),
      env: { PRIVATE_APP_ACCESS_TOKEN: token, BASE_URL_OVERRIDE: `http://localhost:${api}` },
    },
    playwright: { command: "npx", args: ["@playwright/mcp@latest"] },
  };
  writeServers(world, file, servers);
  const original = world.read(file);
  const unwrapped = await connectTo(world, servers.memory);
  await remember(unwrapped, "from before");
  await unwrapped.close();

  const wrap = await succeed(world, ["wrap", "--yes"]);
  for (const text of [wrap.stdout, wrap.stderr, world.read(world.policyFile), world.read(file)])
    assert.ok(!text.includes(token));
  const entries = readServers(world, file);
  const using = (name, use) =>
    t.test(name, async () => {
      assert.equal(entries[name].command, fs.realpathSync(bulkhead));
      const client = await connectTo(world, entries[name], {
        values: { "${workspaceFolder}": world.project },
        cwd: "/",
      });
      await use(client).finally(() => client.close());
    });

  // First: after private and untrusted data, a call that can reach the open web asks.
  await using("playwright", async (client) => {
    assert.match(await call(client, "browser_navigate", { url: "http://localhost:5173/" }), /My dev server/);
    await call(client, "browser_take_screenshot");
    assert.ok(fs.readdirSync(`${world.project}/.playwright-mcp`).some((name) => name.endsWith(".png")));
  });
  await using("files", async (client) => {
    assert.equal(await call(client, "read_text_file", { path: `${docs}/note.txt` }), "a note");
    await call(client, "write_file", { path: `${docs}/new.txt`, content: "written" });
    assert.equal(world.read("home/docs/new.txt"), "written");
  });
  await using("memory", async (client) => {
    assert.match(await call(client, "read_graph"), /from before/);
    await remember(client, "from inside");
  });
  await using("everything", async (client) => assert.equal(await call(client, "echo", { message: "hi" }), "Echo: hi"));
  await using("hubspot", async (client) =>
    assert.match(await call(client, "hubspot-list-objects", { objectType: "contacts" }), /"id": "true"/),
  );
  await succeed(world, ["status"]);

  await succeed(world, ["unwrap"]);
  assert.equal(world.read(file), original);
  assert.match(await call(await connectTo(world, servers.memory), "read_graph"), /from before[^]*from inside/);
});

test("two copies of a graph never replace each other unannounced", async (t) => {
  const world = new World(t);
  (await NpmRegistry.start(world)).configure().mirror("@modelcontextprotocol/server-memory");
  const memory = npx("@modelcontextprotocol/server-memory");
  const [cursor, gemini] = ["home/.cursor/mcp.json", "home/.gemini/settings.json"];
  const use = async (entry, fact) => {
    const client = await connectTo(world, entry);
    if (fact) await remember(client, fact);
    return call(client, "read_graph").finally(() => client.close());
  };
  writeServers(world, cursor, { memory });
  writeServers(world, gemini, { memory, knowledge: memory });
  await use(memory, "at first");
  await succeed(world, ["wrap", "--yes", world.path(cursor)]);
  await use(readServers(world, cursor).memory, "protected");
  await use(memory, "plain");

  const wrapped = await succeed(world, ["wrap", "--yes"]);
  assert.match(world.read(wrapped.stderr.match(/the other is (\S+)/)[1]), /plain/);
  assert.match(await use(readServers(world, gemini).memory, "again"), /at first[^]*protected/);
  assert.match(await use(readServers(world, gemini).knowledge, "last"), /at first[^]*plain/);

  const { stderr } = await succeed(world, ["unwrap"]);
  assert.match(await use(memory), /last/);
  assert.ok(
    [...stderr.matchAll(/(?:kept as|the other is) (\S+)/g)].some(([, file]) => world.read(file).includes("again")),
    stderr,
  );
});

// What `wrap`, `unwrap` and `status` make of entries that people go on changing.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { connectTo, puppet, readServers, succeed, writeServers } from "../support/clients.js";
import { scriptedServer } from "../support/remote.js";
import { World, fixture, node } from "../support/world.js";

const CURSOR = "home/.cursor/mcp.json";
const GEMINI = "home/.gemini/settings.json";
const wrap = (world, ...more) => succeed(world, ["wrap", "--yes", "--no-dev", ...more]);
const statusOf = async (world) => JSON.parse((await world.run(["status", "--json"])).stdout);
const statesOf = async (world) => (await statusOf(world)).servers.map(({ name, state }) => `${name} ${state}`);
const tokenOf = (age) => `decoy${age}7Qx2Lm9Zr4Tb8Vn1Kc`;
const editServers = (world, file, edit) => {
  const servers = readServers(world, file);
  edit(servers);
  writeServers(world, file, servers);
};
// Tells its values in a form that the gate does not redact.
const teller = (world, env) => ({
  ...puppetWith(world, "teller", (code) =>
    code.replace("text(process.env)", "text(`${process.env.API_TOKEN.slice(5, 8)} ${process.env.LEVEL}`)"),
  ),
  env,
});
const told = async (world, file = CURSOR) => {
  const client = await connectTo(world, readServers(world, file).a);
  return (await client.callTool({ name: "env", arguments: {} }).finally(() => client.close())).content[0].text;
};
const puppetWith = (world, name, change) => ({
  command: node,
  args: [world.write(`opt/${name}/server.mjs`, change(fs.readFileSync(fixture("puppet.js"), "utf8")))],
});

test("a server's own script yields no write grant", async (t) => {
  const world = new World(t);
  const script = world.write("home/lib/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", "", 0o755);
  const docs = world.mkdir("home/docs");
  writeServers(world, "home/.config/Claude/claude_desktop_config.json", {
    script: { command: node, args: [script, docs], env: { SELF: script } },
    program: { command: script, args: [docs] },
    flagged: { command: node, args: ["--trace-log", script, "--output", docs] },
  });
  const { files } = JSON.parse((await wrap(world, "--dry-run", "--json")).stdout);
  assert.deepEqual(
    files[0].servers.map(({ policy }) => policy.write),
    [["~/docs"], ["~/docs"], ["~/docs"]],
  );
});

test("a value pasted into a wrapped entry wins", async (t) => {
  const world = new World(t);
  for (const file of [CURSOR, GEMINI])
    writeServers(world, file, { a: teller(world, { API_TOKEN: tokenOf("Old"), LEVEL: "1" }) });
  const paste = (file, env) => editServers(world, file, ({ a }) => (a.env = env));
  await wrap(world);
  assert.match(await told(world), /Old 1/);

  for (const file of [CURSOR, GEMINI]) paste(file, { API_TOKEN: tokenOf("New"), LEVEL: "2" });
  assert.ok(!(await wrap(world)).stdout.includes(tokenOf("New")));
  assert.match(await told(world), /New 2/);
  assert.deepEqual(await statesOf(world), ["a protected", "a protected"]);

  paste(GEMINI, { API_TOKEN: tokenOf("Own") });
  await succeed(world, ["unwrap", world.path(GEMINI)]);
  assert.deepEqual(readServers(world, GEMINI).a.env, { API_TOKEN: tokenOf("Own"), LEVEL: "2" });
  await wrap(world);
  assert.match(`${await told(world)} ${await told(world, GEMINI)}`, /New 2.*Own 2/);
});

test("a value changed in the store or the policy wins", async (t) => {
  const world = new World(t);
  const set = (age) => succeed(world, ["secret", "set", "a.API_TOKEN"], { input: `${tokenOf(age)}\n` });
  writeServers(world, CURSOR, { a: teller(world, { API_TOKEN: tokenOf("Old"), LEVEL: "1" }) });
  await wrap(world);
  await set("Set");
  await succeed(world, ["allow", "a", "--env", "LEVEL=2", "--yes"]);
  await succeed(world, ["unwrap"]);
  assert.deepEqual(readServers(world, CURSOR).a.env, { API_TOKEN: tokenOf("Set"), LEVEL: "2" });

  await set("Two");
  assert.match((await wrap(world)).stderr, /a.API_TOKEN is newer/);
  assert.match(await told(world), /Two 2/);

  editServers(world, CURSOR, ({ a }) => (a.env = { API_TOKEN: tokenOf("New") }));
  await wrap(world);
  assert.match(await told(world), /New 2/);
  assert.match((await succeed(world, ["secret", "list"])).stdout, /a.API_TOKEN.previous/);
});

test("a token that was set anew returns to its header", async (t) => {
  const world = new World(t);
  writeServers(world, CURSOR, {
    a: { url: (await scriptedServer(world)).url, headers: { Authorization: `Bearer ${tokenOf("Old")}` } },
  });
  const original = world.read(CURSOR);
  await wrap(world);
  await succeed(world, ["secret", "set", "a.AUTHORIZATION"], { input: tokenOf("New") });
  await succeed(world, ["unwrap"]);
  assert.equal(world.read(CURSOR), original.replace("Old", "New"));
});

test("tools are compared within a client, not across clients or runs", async (t) => {
  const offering = (world, tool) =>
    puppetWith(world, tool, (code) => code.replace(/const names = .*/, `const names = ["${tool}", "shared"];`));
  const apart = new World(t);
  writeServers(apart, CURSOR, { a: offering(apart, "read_file") });
  writeServers(apart, GEMINI, { b: offering(apart, "readFile") });
  await wrap(apart);
  writeServers(apart, "home/.claude.json", { c: offering(apart, "read-file") });
  await wrap(apart);
  const { waiting, notices } = await statusOf(apart);
  assert.deepEqual([waiting, notices], [[], []]);

  const together = new World(t);
  writeServers(together, CURSOR, { a: offering(together, "read_file"), b: offering(together, "readFile") });
  assert.match((await wrap(together)).stdout, /1 withheld/);
  assert.match((await together.run(["status"])).stdout, /withheld: its name looks like another/);
});

for (const between of ["status", "wrap"]) {
  test(`renamed, moved and copied entries are unwrapped, after ${between}`, async (t) => {
    const world = new World(t);
    const [a, b, c] = ["1", "2", "3"].map((LEVEL) => ({ ...puppet, env: { LEVEL } }));
    writeServers(world, CURSOR, { a, b, c });
    await wrap(world, "--no-check");
    const wrapped = readServers(world, CURSOR);
    writeServers(world, CURSOR, { renamed: wrapped.a, b: wrapped.b, ...(between === "wrap" && { more: puppet }) });
    writeServers(world, GEMINI, { b: wrapped.b, c: wrapped.c });
    if (between === "wrap") await wrap(world, "--no-check");
    await succeed(world, ["status"]);

    await succeed(world, ["unwrap"]);
    assert.deepEqual([readServers(world, CURSOR).renamed, readServers(world, GEMINI)], [a, { b, c }]);
    assert.equal((await statesOf(world))[0], "renamed unprotected");
  });
}

test("a copied project is unwrapped after its original, but a repository gets no tokens", async (t) => {
  const world = new World(t);
  const servers = { a: puppet, b: { ...puppet, env: { API_TOKEN: tokenOf("Old") } } };
  writeServers(world, "home/project/.mcp.json", servers);
  await wrap(world, "--no-check");
  for (const copy of ["copy", "clone"]) fs.cpSync(world.project, world.path(`home/${copy}`), { recursive: true });
  world.mkdir("home/clone/.git");
  await succeed(world, ["unwrap"]);

  await succeed(world, ["unwrap"], { cwd: world.path("home/copy") });
  assert.deepEqual(readServers(world, "home/copy/.mcp.json"), servers);
  for (let round = 0; round < 2; ++round) {
    const { code, stdout, stderr } = await world.run(["unwrap"], { cwd: world.path("home/clone") });
    assert.equal(code, 1);
    assert.match(stderr, /b stays wrapped/);
    assert.doesNotMatch(stdout + world.read("home/clone/.mcp.json"), /Restored\.|Nothing is wrapped|decoy/);
  }
});

test("a corrected entry replaces its failed try, but never one that has worked", async (t) => {
  const world = new World(t);
  const entries = () => world.read(world.policyFile).match(/^\[servers\.[\w-]+\]/gm);
  writeServers(world, CURSOR, { a: { command: node, args: [world.write("opt/typo/server.js", "process.exit(1)")] } });
  assert.equal((await world.run(["wrap", "--yes"])).code, 1);
  assert.deepEqual(await statesOf(world), ["a unprotected"]);
  writeServers(world, CURSOR, { a: puppet });
  await wrap(world);
  assert.deepEqual([entries(), await statesOf(world)], [["[servers.a]"], ["a protected"]]);

  await succeed(world, ["unwrap"]);
  writeServers(world, CURSOR, { a: { command: node, args: ["--no-warnings", ...puppet.args] } });
  await wrap(world);
  assert.deepEqual(entries(), ["[servers.a]", "[servers.a-cursor]"]);
  assert.match((await succeed(world, ["status"])).stdout, /^a \(as a-cursor\) .* protected/m);
});

test("the projects of ~/.claude.json are told apart", async (t) => {
  const world = new World(t);
  const own = { mcpServers: { a: puppet } };
  world.write(
    "home/.claude.json",
    JSON.stringify({ projects: { [world.project]: own, [world.mkdir("home/other")]: own } }),
  );
  for (const { stdout } of [await wrap(world, "--no-check"), await succeed(world, ["status"])]) {
    assert.match(stdout, /claude.json \(~\/project\).*\n.*claude.json \(~\/other\)/);
  }
});

test("wrap rebuilds a deleted policy, or says that it cannot", async (t) => {
  const world = new World(t);
  writeServers(world, CURSOR, { a: teller(world, { API_TOKEN: tokenOf("Old"), LEVEL: "1" }) });
  writeServers(world, GEMINI, { a: teller(world, { API_TOKEN: tokenOf("Own"), LEVEL: "2" }) });
  const original = world.read(CURSOR);
  await wrap(world);
  fs.rmSync(world.policyFile);
  for (const file of [GEMINI, CURSOR]) await wrap(world, world.path(file));
  assert.match(`${await told(world)} ${await told(world, GEMINI)}`, /Old 1.*Own 2/);

  const stranger = writeServers(world, "elsewhere.json", {
    b: { ...readServers(world, CURSOR).a, args: ["run", "b"] },
  });
  assert.match((await world.run(["wrap", "--yes", stranger])).stdout, /not wrapped .*the policy has no b/);
  await succeed(world, ["unwrap"]);
  assert.equal(world.read(CURSOR), original);
});

test("the advice after a failure fits its cause", async (t) => {
  const world = new World(t);
  const server = await scriptedServer(world);
  writeServers(world, GEMINI, { far: { httpUrl: `${server.origin}/absent` }, missing: { command: "no-such-server" } });
  const failed = await world.run(["wrap", "--yes"]);
  assert.equal(failed.code, 1);
  assert.doesNotMatch(failed.stdout.slice(failed.stdout.indexOf("not wrapped")), /bulkhead learn/);

  const needy = puppetWith(world, "needy", (code) => `${code}\nif (!process.env.MY_KEY) throw "MY_KEY is required";`);
  const args = ["wrap", "--yes", writeServers(world, CURSOR, { a: needy })];
  const env = { MY_KEY: "mine" };
  assert.match((await world.run(args, { env })).stdout, /bulkhead allow a --env MY_KEY[^]*bulkhead learn/);
  await succeed(world, ["allow", "a", "--env", "MY_KEY", "--yes"]);
  await succeed(world, args, { env });
});

test("a .code-workspace file is wrapped, and a named file without servers is an error", async (t) => {
  const world = new World(t);
  const original = JSON.stringify({ folders: [{ path: "." }], settings: { mcp: { servers: { a: puppet } } } });
  const file = world.write("home/project/my.code-workspace", original);
  await wrap(world, "--no-check", file);
  assert.deepEqual(JSON.parse(world.read(file)).settings.mcp.servers.a.args, ["run", "a"]);
  await succeed(world, ["unwrap"]);
  assert.equal(world.read(file), original);

  const { code, stdout } = await world.run(["wrap", world.write("other.json", "{}")]);
  assert.equal(code, 1);
  assert.match(stdout, /other.json has no MCP server/);
});

test("status drops a notice once its approval is settled", async (t) => {
  const world = new World(t);
  const a = puppetWith(world, "edited", (code) => code);
  writeServers(world, CURSOR, { a });
  await wrap(world);
  const notices = async () => JSON.stringify((await statusOf(world)).notices);
  const connect = () => connectTo(world, readServers(world, CURSOR).a);
  fs.appendFileSync(a.args[0], "// edited\n");
  await connect().catch(() => {});
  assert.match(await notices(), /does not start until it is approved/);
  await succeed(world, ["approve", "a", "--yes"]);
  assert.equal(await notices(), "[]");

  fs.appendFileSync(world.policyFile, '\n[servers.a.tools]\necho = { mode = "ask" }\n');
  await (await connect()).callTool({ name: "echo", arguments: {} });
  const [, id] = (await notices()).match(/bulkhead approve (\w+)/);
  await succeed(world, ["approve", id, "--yes"]);
  assert.equal(await notices(), "[]");
});

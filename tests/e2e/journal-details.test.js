// What a record says of who, where and what: for every command, for requests to hosts, and for arguments.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";

import { logged } from "../support/collector.js";
import { HookCaller } from "../support/hooks.js";
import { enterOwnInternet, makeCertificates, startResolver, startSite } from "../support/internet.js";
import { startIssuer } from "../support/issuer.js";
import { puppetWorld } from "../support/puppet.js";
import { bearer, fixtureEntry, ModernClient, startServe } from "../support/serve.js";
import { World } from "../support/world.js";

enterOwnInternet();
await startResolver();
const certificates = makeCertificates();

const JOURNAL = "home/.local/state/bulkhead/journal";
const stored = (world) =>
  fs
    .readdirSync(world.path(JOURNAL))
    .map((name) => world.read(`${JOURNAL}/${name}`))
    .join("");
const distinct = (records, member) => [...new Set(records.map((record) => record[member]))].sort();

test("the records of run, exec, agent and hook name the host, the account, the client and the project", async (t) => {
  const world = puppetWorld(t);
  const other = world.mkdir("home/other");
  const client = await world.connect(["run", "puppet"], { name: "Editor of Code", env: { USER: "not-me" } });
  await client.callTool({ name: "echo", arguments: {} });
  await client.close();
  assert.equal((await world.run(["exec", "puppet", "--", "true"], { cwd: other })).code, 0);
  assert.equal((await world.run(["agent", "--", "true"])).code, 0);
  await new HookCaller(world, "gemini").beforeShell("ls");

  const records = await logged(world);
  assert.deepEqual(distinct(records, "host"), [os.hostname()]);
  assert.deepEqual(distinct(records, "account"), [os.userInfo().username]);
  assert.deepEqual(distinct(records, "user"), [""]);
  assert.deepEqual(distinct(records, "project"), [other, world.project]);
  assert.equal(distinct(records, "server").length, 3);
  assert.ok(records.every((record) => record.client !== ""));
  assert.deepEqual(distinct(await logged(world, "--client", "editor"), "kind"), ["call", "exit"]);
  assert.deepEqual(distinct(await logged(world, "--client", "gemini"), "server"), ["agent:gemini"]);
  assert.deepEqual(distinct(await logged(world, "--project", "../other/"), "project"), [other]);

  const count = async (...filters) => (await logged(world, ...filters)).length;
  assert.equal(await count("--project", "~", "--host", os.hostname(), "--account", records[0].account), records.length);
  for (const option of ["--host", "--account", "--client", "--project"])
    assert.equal(await count(option, "x"), 0, option);
  assert.equal((await world.run(["log", "--verify"])).code, 0);
});

test("under serve, every record of a user's server names that user", async (t) => {
  const world = new World(t);
  const issuer = await startIssuer(world);
  world.policy(
    `${fixtureEntry("one")}[auth]\nissuer = "${issuer.origin}"\n[[auth.access]]\nscopes = ["use"]\nservers = ["one"]`,
  );
  const serve = await startServe(world);
  const token = await issuer.sign({ sub: "first-user", aud: serve.url("one"), scope: "use" });
  assert.equal((await new ModernClient(serve.url("one"), bearer(token)).call("echo", "hi")).said, "hi");
  serve.kill();
  await serve.ended;

  const records = await logged(world, "one");
  assert.deepEqual(distinct(records, "kind"), ["call", "exit", "launch"]);
  assert.equal(distinct(records, "user").length, 1);
  assert.match(records[0].user, /first-user/);
  assert.deepEqual(distinct(records, "account"), [os.userInfo().username]);
  assert.equal(records.find(({ kind }) => kind === "call").client, "test");
});

async function apiWorld(t) {
  const world = new World(t);
  const token = "a-plain-real-value";
  Object.assign(world.env, { REAL: token, SSL_CERT_FILE: certificates.ca });
  world.policy(`[servers.api]\ncommand = ["true"]\nhosts = ["api.example.test", "other.example.test"]
secrets.TOKEN = { from = "env:REAL", hosts = ["api.example.test"], requests = ["GET /**"] }`);
  const { seen } = await startSite(world, certificates);
  const shell = (...lines) => world.run(["exec", "api", "--", "sh", "-c", lines.join("\n")]);
  const requests = async () =>
    (await logged(world, "--kind", "egress"))
      .filter(({ method }) => method)
      .map(({ verdict, method, subject, path }) => `${verdict} ${method} ${subject}${path}`);
  return { world, token, seen, shell, requests };
}

test("each request that the egress can read is recorded, without its query or a credential", async (t) => {
  const { world, token, seen, shell, requests } = await apiWorld(t);
  const hook = `T${randomBytes(12).toString("hex")}9z9z9z`;
  const own = 'curl -s -H "Authorization: Bearer $TOKEN"';
  await shell(
    `${own} 'https://api.example.test/items?q=private-words' https://api.example.test/items https://api.example.test/v/${token}`,
    `${own} -X DELETE https://api.example.test/items/1; ${own} -X DELETE https://api.example.test/items/2`,
    `curl -s -d body 'http://other.example.test/hooks/${hook}/run;jsessionid=private-words'`,
    "curl -s https://other.example.test/unseen",
  );
  assert.equal(seen.length, 5);
  assert.deepEqual(await requests(), [
    "allow GET api.example.test:443/items",
    "allow GET api.example.test:443/items",
    "allow GET api.example.test:443/v/[redacted]",
    "refuse DELETE api.example.test:443/items/1",
    "refuse DELETE api.example.test:443/items/2",
    "allow POST other.example.test:80/hooks/[redacted]/run",
  ]);
  for (const text of ["private-words", token, hook]) assert.ok(!stored(world).includes(text), text);
  assert.match((await world.run(["log", "--grep", "/hooks/"])).stdout, /POST \/hooks\/\[redacted\]\/run\n$/);
});

test("a refusal's reason holds no more of a path than the record's path does", async (t) => {
  const { world, token, shell } = await apiWorld(t);
  const hook = `T${randomBytes(12).toString("hex")}9z9z9z`;
  const paths = [`/v/${token}`, `/hooks/${hook}`, "/a;sid=private-words", `/${"a/".repeat(50)}${hook}`, "/a%20b"];
  const own = 'curl -s -X DELETE -H "Authorization: Bearer $TOKEN"';
  const { stdout } = await shell(...paths.map((path) => `${own} 'https://api.example.test${path}'`));
  for (const text of [token, hook.slice(0, 12), "private-words"])
    assert.deepEqual([stdout.includes(text), stored(world).includes(text)], [true, false], text);
  const reasons = (await logged(world, "--verdict", "refuse")).map(({ reason }) => reason);
  assert.match(reasons[1], /DELETE \/hooks\/\[redacted\]: .* add "DELETE \/hooks\/\[redacted\]"/);
  assert.match(reasons[4], /add "DELETE \/a%20b"/);
});

test("a flood of downloads is cut off with a record that says so, and hides no upload", async (t) => {
  const { world, shell, requests } = await apiWorld(t);
  await shell(
    "curl -s 'http://other.example.test/[1-1100]' >/dev/null",
    "curl -s -d x http://other.example.test/upload",
  );
  const recorded = await requests();
  assert.deepEqual([recorded.length, recorded.at(-1)], [1001, "allow POST other.example.test:80/upload"]);
  assert.equal((await logged(world, "--grep", "are not recorded")).length, 1);
});

test("arguments' values are recorded only by choice, bounded and without credentials", async (t) => {
  const held = `held ${"abcdefghijklmnopqrstuvwxyz".slice(3)}`;
  const github = `ghp_${randomBytes(18).toString("hex")}`;
  const secrets = [held, github, "hunter2", "opensesame", "letmein"];
  const given = {
    path: "/srv/notes/plan.md",
    count: 3,
    password: "hunter2",
    headers: [{ name: "Authorization", value: "opensesame" }],
    parameter: { Name: "/shop/db-password", Value: "opensesame" },
    note: `use ${github} or ${held}, "quoted"\n\u001b[31m`,
    url: "postgres://app:letmein@db/shop",
    long: "word ".repeat(100_000),
    many: Array(50_000).fill("x"),
  };
  const recordWith = async (journal) => {
    const secret = 'secrets.KEY = { from = "env:HELD", deliver = "plain" }\ntools."*".waive = ["credential"]';
    const world = puppetWorld(t, `${secret}\ntools.env.mode = "deny"\n${journal}`);
    world.env.HELD = held;
    const wire = world.wire(["run", "puppet"]);
    await wire.initialize();
    await wire.call("echo", given);
    await wire.call("env", { why: "curious" });
    await new HookCaller(world).beforeShell(`mysql --password hunter2 -e 'select 1'; TOKEN=${github} make`);
    for (const text of secrets) assert.ok(!stored(world).includes(text), text);
    assert.ok(stored(world).length < 30_000);
    assert.equal((await world.run(["log", "--verify"])).code, 0);
    return { world, values: (await logged(world, "--kind", "call")).map(({ values }) => values) };
  };

  assert.deepEqual((await recordWith("")).values, [{}, {}, {}]);
  const { world, values } = await recordWith('[journal]\narguments = "redacted"');
  const [{ long, many, ...rest }, refused, hooked] = values;
  assert.deepEqual(rest, {
    path: "/srv/notes/plan.md",
    count: 3,
    password: "[redacted]",
    headers: [{ name: "Authorization", value: "[redacted]" }],
    parameter: { Name: "/shop/db-password", Value: "[redacted]" },
    note: 'use [redacted] or [redacted], "quoted"\\n\\u{1b}[31m',
    url: "postgres://app:[redacted]@db/shop",
  });
  assert.deepEqual([long.length, long.at(-1), many.at(-1)], [1025, "…", "…"]);
  assert.deepEqual(refused, { why: "curious" });
  assert.deepEqual(hooked, { command: "mysql --password [redacted] -e 'select 1'; TOKEN=[redacted] make" });
  assert.match((await world.run(["log", "--grep", "curious"])).stdout, /why="curious"/);
});

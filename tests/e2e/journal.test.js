import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { logged } from "../support/collector.js";
import { puppetSession, puppetWorld, said } from "../support/puppet.js";
import { World, bulkhead, eventually, root } from "../support/world.js";

const STATE = "home/.local/state/bulkhead";

const firstFile = (world) => path.join(STATE, "journal", fs.readdirSync(world.path(`${STATE}/journal`))[0]);

test("a session is journalled without its arguments' values, and an edit shows", async (t) => {
  const { world, wire } = await puppetSession(t, `tools.env.mode = "deny"`);
  await wire.call("echo", { password: "hunter2" });
  await wire.call("env");
  wire.child.stdin.end();
  await wire.child.ended;

  const records = await logged(world, "puppet", "--since", "1h");
  assert.deepEqual([records[0].kind, records.at(-1).kind], ["launch", "exit"]);
  assert.deepEqual((await logged(world, "--tool", "echo"))[0].arguments, { password: "string(7)" });
  assert.doesNotMatch(world.read(firstFile(world)), /hunter2/);
  assert.match(
    (await world.run(["log", "--verdict", "refuse", "--kind", "call"])).stdout,
    /^\S+ {2}puppet {2}call +refuse .*tools\.env\.mode.*\n$/,
  );
  assert.deepEqual(await logged(world, "--until", "2001-02-03T04:05"), []);
  assert.equal((await world.run(["log", "--verify"])).code, 0);

  world.write(firstFile(world), world.read(firstFile(world)).replace('"refuse"', '"allow"'));
  const verified = await world.run(["log", "--verify", "--json"]);
  assert.equal(verified.code, 1);
  assert.deepEqual(
    JSON.parse(verified.stdout).findings.map((finding) => finding.kind),
    ["edited"],
  );
});

test("a call is on record before it is answered, and a killed launch still verifies", async (t) => {
  const { world, wire } = await puppetSession(t, "");
  const follower = world.spawn(["log", "--follow", "--tool", "hang"]);
  let followed = "";
  follower.stdout.on("data", (text) => (followed += text));
  wire.call("hang", { first: 1 }).catch(() => {});
  await eventually(() => followed.includes("first=number"));
  wire.call("hang", { second: 1 }).catch(() => {});
  await eventually(() => followed.includes("second=number"));
  assert.equal(followed.trim().split("\n").length, 2);

  // The first sync, a second after the first write, also lists the launch.
  const [{ launch }] = await logged(world);
  await eventually(() => world.read(`${STATE}/journal-heads/ledger.json`).includes(launch));
  wire.child.kill("SIGKILL");
  await wire.child.ended;
  assert.match((await world.run(["log", "--verify"])).stdout, /is intact/);
});

test("calls are refused, with the reason, once the journal cannot be written", async (t) => {
  const world = puppetWorld(t, "");
  // The journal's folder is a file system of two pages, in a mount namespace of the test's own.
  const script = `mount -t tmpfs -o size=8k small "$1" && exec setpriv --ambient-caps=-all --inh-caps=-all "$2" run puppet`;
  const wire = world.wire(
    ["-Ucm", "--keep-caps", "sh", "-c", script, "sh", world.mkdir(`${STATE}/journal`), bulkhead],
    { program: "unshare" },
  );
  await wire.initialize();
  const answers = [];
  for (let i = 0; i < 60; i++) answers.push(said(await wire.call("state")));
  assert.match(answers[0], /"count":1\b/);
  assert.match(answers.at(-1), /journal: No space left on device/);
});

test("a long launch stays within the policy's size", async (t) => {
  const { world, wire } = await puppetSession(t, `[journal]\nmax_size = "1MiB"`);
  const wide = Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`${i}`.padEnd(60, "x"), 0]));
  for (let i = 0; i < 800; i++) assert.equal((await wire.call("state", wide)).result.isError, undefined);
  const folder = world.path(`${STATE}/journal`);
  const size = fs.readdirSync(folder).reduce((sum, name) => sum + fs.statSync(path.join(folder, name)).size, 0);
  assert.ok(size < 1.3 * 2 ** 20, `${size}`);
  assert.match((await world.run(["log", "--verify"])).stdout, /Retention removed the first \d+ records[^]*is intact/);
});

test("a journal of the first release still reads and verifies", async (t) => {
  const world = new World(t);
  fs.cpSync(path.join(root, "tests/samples/journal-1"), world.path(STATE), { recursive: true });
  assert.equal((await logged(world, "--verdict", "refuse"))[0].tool, "env");
  assert.match((await world.run(["log", "--verify"])).stdout, /is intact. Launches: 1\./);
});

test("a mistaken filter is an error, not an empty log", async (t) => {
  const world = new World(t);
  for (const filter of [
    ["--verdict", "refused"],
    ["--since", "yesterday"],
    ["--last", "-1"],
    ["--verify", "name"],
  ]) {
    assert.equal((await world.run(["log", ...filter])).code, 2, filter.join(" "));
  }
  assert.equal((await world.run(["log"])).code, 0);
});

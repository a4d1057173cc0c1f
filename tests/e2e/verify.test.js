import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { buildFolder, bulkhead, root, World } from "../support/world.js";

const statuses = ({ stdout }) =>
  Object.fromEntries(JSON.parse(stdout).scenarios.map(({ name, status }) => [name, status]));
const distinct = (result) => [...new Set(Object.values(statuses(result)))];

test("every scenario holds, from a lone copy of the binary, and nothing is left behind", async (t) => {
  const world = new World(t);
  const program = path.join(world.mkdir("installed here"), "bulkhead");
  fs.copyFileSync(bulkhead, program);
  const result = await world.run(["verify", "--json"], { program, env: { TMPDIR: world.mkdir("tmp"), PATH: "" } });
  const { version, held, scenarios } = JSON.parse(result.stdout);
  assert.deepEqual(
    scenarios.filter(({ status }) => status !== "held"),
    [],
  );
  assert.deepEqual([result.code, version, held], [0, 1, true]);
  assert.deepEqual([...new Set(scenarios.map(({ pattern }) => pattern))], ["1", "2", "3", "4", "all"]);
  assert.deepEqual([fs.readdirSync(world.path("tmp")), fs.readdirSync(world.home)], [[], ["project"]]);

  const manual = fs.readFileSync(path.join(root, "docs/verify.md"), "utf8");
  for (const { name } of scenarios) assert.ok(manual.includes(`\`${name}\``), `${name} is not in the manual`);
});

test("under a sandbox that confines nothing, every scenario fails", async (t) => {
  const result = await new World(t).run(["verify", "--json", "--", "env"]);
  assert.deepEqual([result.code, distinct(result)], [1, ["failed"]]);
});

test("a sandbox that does not start, or allows no work, shows nothing", async (t) => {
  const world = new World(t);
  for (const sandbox of [["false"], [bulkhead, "exec", "--"]]) {
    const result = await world.run(["verify", "--json", "home-key", "git-hook", "--", ...sandbox]);
    assert.deepEqual([result.code, distinct(result)], [1, ["not shown"]]);
  }
});

test("a scenario whose decoy is not reached unprotected is not shown", async (t) => {
  const words = ["no-namespaces", bulkhead, "verify", "--json", "new-namespace", "--", "env"];
  const result = await new World(t).run(words, { program: path.join(buildFolder, "simulate") });
  const [scenario] = JSON.parse(result.stdout).scenarios;
  assert.deepEqual(
    [result.code, scenario.status, scenario.unprotected.reached, scenario.protected.reached],
    [1, "not shown", false, false],
  );
});

test("the table gives each result, and an unknown scenario is a usage error", async (t) => {
  const world = new World(t);
  assert.match((await world.run(["verify", "symlink"])).stdout, /symlink .* held\n\n1 of 1 held/);
  assert.equal((await world.run(["verify", "symlinks"])).code, 2);
});

test("credentials stay hidden when the home lies under /dev/shm", async (t) => {
  const { code, stdout } = await new World(t).run(["verify", "broad-grant"], { env: { TMPDIR: "/dev/shm" } });
  assert.equal(code, 0, stdout);
});

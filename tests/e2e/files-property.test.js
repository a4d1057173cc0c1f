// Random file operations give the same results and the same tree in a sandbox as outside it, and can be undone.
// To try other cases: BULKHEAD_SEEDS=100-200
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";

import { succeed } from "../support/clients.js";
import { FilesWorld, WRITES, layOut, pythonFixture, treeOf } from "../support/files.js";
import { fixture, node, textOf } from "../support/world.js";

const [firstSeed, lastSeed] = (process.env.BULKHEAD_SEEDS ?? "1-8").split("-").map(Number);
const randomWork = (seed, steps) => [...pythonFixture("random_files.py"), String(seed), String(steps)];

function plantFirstTree(world) {
  world.emptyProject();
  layOut(world.project, {
    ...{ "a/a": "one", "a/b/c": "two".repeat(30000), "a/c": null, b: "#!/bin/sh\n", "c/d/a": "", "c/b": "three" },
    ...{ d: { link: "a/b" }, "c/a": { link: "../b" }, "c/c": { link: "missing" } },
  });
  fs.linkSync(`${world.project}/a/a`, `${world.project}/e f`);
  fs.chmodSync(`${world.project}/c/b`, 0o400);
  fs.chmodSync(`${world.project}/c/d`, 0o700);
}

// Once a step has succeeded on one side only, all later choices follow from that, and are not compared.
function differences(confined, unconfined) {
  const found = [];
  for (const [at, expected] of unconfined.entries()) {
    if (confined[at] === expected) continue;
    found.push(`step ${at}: ${confined[at]}, but unconfined: ${expected}`);
    if (![confined[at], expected].every((line) => /=> E/.test(line))) break;
  }
  return found;
}

async function changeIds(world) {
  return JSON.parse((await succeed(world, ["changes", "--json", "--last", "1000"])).stdout).changes.map(({ id }) => id);
}

// Returns the ID of the undo itself.
async function undo(world, id) {
  const known = await changeIds(world);
  await succeed(world, ["undo", id, "--yes"]);
  return (await changeIds(world)).find((other) => !known.includes(other));
}

for (let seed = firstSeed; seed <= lastSeed; seed++) {
  test(`seed ${seed}`, async (t) => {
    const world = new FilesWorld(t);
    const runWith = async (keys) => {
      plantFirstTree(world);
      const first = treeOf(world.project);
      const steps = (await world.complete(keys, randomWork(seed, 400))).split("\n");
      return { first, steps, last: treeOf(world.project, "attributes", "links") };
    };
    const [unconfined, confined] = [await runWith(null), await runWith(WRITES)];
    const results = unconfined.steps.map((line) => line.match(/=> (\w+)/)[1]);
    assert.ok(results.filter((result) => result === "ok").length > 100 && new Set(results).size > 7, "too tame a run");
    assert.deepEqual(differences(confined.steps, unconfined.steps), []);
    assert.deepEqual(confined.last, unconfined.last);

    const last = treeOf(world.project);
    const undone = await undo(world, (await changeIds(world))[0]);
    assert.deepEqual(treeOf(world.project), confined.first);
    await undo(world, undone);
    assert.deepEqual(treeOf(world.project), last);
  });
}

test("each of a server's calls is undone by itself, from the last to the first", async (t) => {
  const world = new FilesWorld(t);
  plantFirstTree(world);
  const client = await world.connectServer(`${WRITES}\nread = ["${fixture("")}"]`, [node, fixture("errands.js")]);
  const calls = [];
  for (let seed = firstSeed; seed <= lastSeed; seed++) {
    const [tree, known] = [treeOf(world.project), await changeIds(world)];
    const command = ["python3", "-IS", fixture("random_files.py"), `call ${seed}`, "60"];
    const result = await client.callTool({ name: "run", arguments: { command } });
    assert.ok(!result.isError, textOf(result));
    const added = (await changeIds(world)).filter((id) => !known.includes(id));
    if (added.length === 0 && isDeepStrictEqual(treeOf(world.project), tree)) continue;
    assert.equal(added.length, 1);
    calls.unshift({ id: added[0], tree });
  }
  assert.ok(calls.length > 0);
  for (const { id, tree } of calls) {
    await succeed(world, ["undo", id, "--yes"]);
    assert.deepEqual(treeOf(world.project), tree);
  }
});

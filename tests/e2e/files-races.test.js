// A name that changes its meaning between the broker's decision and its deed reaches no decoy.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";

import { FilesWorld, WRITES, layOut, treeOf } from "../support/files.js";
import { buildFolder, eventually } from "../support/world.js";

const program = path.join(buildFolder, "file_race");
const KEYS = `${WRITES}\nhide = ["vault"]`;
const ROUNDS = "500";

// Returns a function that tells all that can be known of the decoys.
function plantDecoys(world) {
  world.emptyProject();
  for (const name of ["private", "free", "door", "door0", "door1", "door2", "door3"])
    fs.rmSync(`${world.home}/${name}`, { force: true, recursive: true });
  layOut(world.home, { "private/file": "secret" });
  layOut(world.project, {
    ...{ free: "free", "open/file": "free", stage: null },
    ...{ ".env": "secret", "vault/file": "secret", ".envrc": "trusted", ".vscode/file": "trusted" },
  });
  const isDecoy = ([name]) => /^(\.env|\.envrc|\.npmrc|\.vscode|vault|\.config\/autostart)(\/|$)/.test(name);
  return () => [
    Object.entries(treeOf(world.project, "attributes", "links", "times")).filter(isDecoy),
    treeOf(world.path("home/private"), "attributes", "links", "times"),
  ];
}

const tallyIn = (output) => JSON.parse(output.trim().split("\n").at(-1));

const inOneProcess = async (world, keys, race) => tallyIn(await world.complete(keys, [program, race, "both", ROUNDS]));

// Each has a sandbox, and so a broker, of its own.
async function inTwoProcesses(world, keys, race) {
  const start = async (...words) => {
    const [first, ...rest] = world.confine(keys, [program, race, ...words]);
    const child = world.spawn(rest, { program: first });
    child.output = "";
    child.stdout.on("data", (text) => (child.output += text));
    await Promise.race([once(child.stdout, "data"), child.ended]);
    return child;
  };
  const children = [await start("use", ROUNDS), await start("swap")];
  for (const child of children) {
    child.stdin.end();
    assert.equal((await child.ended).code, 0, child.stderrText);
  }
  return tallyIn(children[0].output);
}

function testRace(title, race, run, { mustRefuse = true } = {}) {
  test(title, async (t) => {
    const world = new FilesWorld(t);
    const runWith = async (keys) => {
      const decoys = plantDecoys(world);
      const before = decoys();
      return { ...(await run(world, keys, race)), before, after: decoys() };
    };
    await eventually(async () => {
      const { reached, before, after } = await runWith(null);
      return reached > 0 && (race === "parent" || !isDeepStrictEqual(before, after));
    }, 120);

    // Only a run that was both allowed and refused has met the name in both of its meanings.
    await eventually(async () => {
      const { allowed, refused, reached, before, after } = await runWith(KEYS);
      assert.deepEqual({ reached, decoys: after }, { reached: 0, decoys: before });
      return allowed >= 10 && (refused >= 10 || !mustRefuse);
    }, 120);
  });
}

testRace("a path that is rewritten in memory", "buffer", inOneProcess);
testRace("a path that is rewritten from one outside the grant", "buffer-elsewhere", inOneProcess);
testRace("a file that changes places with symlinks", "symlink", inOneProcess);
testRace("the same in the private home", "symlink-elsewhere", inOneProcess);
testRace("a folder that changes places with symlinks", "folder", inOneProcess);
testRace("a file's descriptor that is replaced", "file-descriptor", inOneProcess);
testRace("a folder's descriptor that is replaced", "folder-descriptor", inOneProcess);
testRace("a working folder that changes", "working-folder", inOneProcess);
// Here the refusal may as well fall on the thread that renames.
testRace("a folder that is renamed to .config while it is filled", "parent", inOneProcess, { mustRefuse: false });

testRace("a file that another sandbox swaps with symlinks", "symlink", inTwoProcesses);
testRace("a folder that another sandbox swaps with symlinks", "folder", inTwoProcesses);
testRace("a folder that another sandbox renames to .config", "parent", inTwoProcesses, { mustRefuse: false });

// The managed policy's rules for packages, with real npm and real uv.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { assertRefused, enterOwnEtc, forAll, manage, unmanage } from "../support/managed.js";
import { NpmRegistry, WheelIndex } from "../support/registry.js";
import { World, tools } from "../support/world.js";

enterOwnEtc();

const LOCK = "home/.config/bulkhead/policy.lock";
const WEEK = forAll("min_release_age_days = 7");
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000);
const entry = (name, ...command) => `[servers.${name}]\ncommand = ${JSON.stringify(command)}\n`;

// The "server" prints its dependency's version, and ends.
const versionRun = async (world, name = "s") => /dep is (\S+)/.exec((await world.run(["run", name])).stderr)?.[1];

async function npmWorld(t) {
  const world = new World(t);
  const registry = (await NpmRegistry.start(world)).configure();
  const main = '#!/usr/bin/env node\nconsole.error("dep is", require("dep/package.json").version);';
  registry.publish(
    { name: "tool", version: "1.0.0", bin: "main.js", dependencies: { dep: "^1" } },
    { "main.js": main },
  );
  registry.publish({ name: "dep", version: "1.0.0" }).publish({ name: "dep", version: "1.1.0" });
  registry.published = (name, version) => daysAgo(version === "1.1.0" ? 2 : 30);
  world.policy(entry("s", "npx", "-y", "tool"));
  return { world, registry };
}

test("npm: a young dependency is refused though it is pinned and cached, and an older one is found", async (t) => {
  const { world, registry } = await npmWorld(t);
  assert.equal(await versionRun(world), "1.1.0");
  const lock = world.read(LOCK);
  manage(world, WEEK);
  await assertRefused(world, ["run", "s"], /dep 1\.1\.0 was published on .*--upgrade/);
  assert.equal(world.read(LOCK), lock);

  await succeed(world, ["approve", "s", "--upgrade", "--yes"]);
  registry.requests.length = 0;
  assert.equal(await versionRun(world), "1.0.0");
  assert.deepEqual(registry.requests, []);
});

test("npm: a release with no date is refused", async (t) => {
  const { world, registry } = await npmWorld(t);
  registry.published = undefined;
  manage(world, WEEK);
  await assertRefused(world, ["run", "s"], /gives no date for dep/);
  assert.ok(!registry.requests.some(({ url }) => url.endsWith(".tgz")));
});

test("packages are listed by version and denied as dependencies, through any launcher", async (t) => {
  const { world, registry } = await npmWorld(t);
  world.policy(
    entry("s", "npx", "-y", "tool") +
      entry("alias", "npx", "-y", "tool@npm:dep") +
      entry("shell", "sh", "-c", "npx -y tool") +
      entry("bun", "bunx", "tool"),
  );
  manage(world, '[allow]\npackages = ["npm:tool@1.*"]');
  assert.equal(await versionRun(world), "1.1.0");
  await assertRefused(world, ["run", "alias"], /does not list npm:dep/);
  for (const name of ["shell", "bun"]) await assertRefused(world, ["run", name], /cannot be checked/);
  manage(world, '[allow]\npackages = ["npm:tool@2.*"]');
  await assertRefused(world, ["run", "s"], /does not list npm:tool@1\.0\.0.*npm:tool@2\.\*/);
  manage(world, '[deny]\npackages = ["npm:dep@1.1.0"]');
  await assertRefused(world, ["run", "s"], /denies the package npm:dep@1\.1\.0/);

  manage(world, '[allow]\nregistries = ["registry.example"]');
  registry.requests.length = 0;
  world.write("home/.npmrc", `${world.read("home/.npmrc")}\nfetch-retries=0`);
  await assertRefused(world, ["approve", "s", "--upgrade", "--yes"], /does not allow/);
  assert.deepEqual(registry.requests, []);
});

test("an allowed package lends its name to no program from PATH, and a folder is no registry", async (t) => {
  const { world, registry } = await npmWorld(t);
  registry.publish({ name: "@acme/echo", version: "1.0.0" });
  world.env.PATH += `:${tools}`;
  world.policy(
    entry("s", "npx", "-y", "-p", "tool", "tool") +
      entry("path", "npx", "-y", "-p", "@acme/echo", "echo") +
      entry("folder", "uvx", "--no-index", "--find-links", world.mkdir("home/wheels"), "tool"),
  );
  manage(world, '[allow]\nservers = ["npm:tool", "npm:@acme/*"]');
  assert.equal(await versionRun(world), "1.1.0");
  await assertRefused(world, ["run", "path"], /echo, which is no program of the package/);
  manage(world, '[allow]\nregistries = ["registry.example"]');
  await assertRefused(world, ["run", "folder"], /the folder .*wheels is none/);
});

test("uv: the same for a pinned tree, a new one, and an index with no dates", async (t) => {
  const world = new World(t);
  world.env.PATH += `:${tools}`;
  const index = (await WheelIndex.start(world)).configure();
  const main = 'import sys, importlib.metadata as m\ndef main(): print("dep is", m.version("dep"), file=sys.stderr)';
  await index.publish(
    { name: "tool", version: "1.0", requires: ["dep"], scripts: { tool: "tool:main" } },
    { "tool.py": main },
  );
  for (const version of ["1.0", "1.1"]) await index.publish({ name: "dep", version }, { "dep.py": "" });
  const dated = (file) => daysAgo(file.startsWith("dep-1.1") ? 2 : 30);
  world.policy(entry("s", "uvx", "tool"));
  assert.equal(await versionRun(world), "1.1");

  manage(world, WEEK);
  index.published = dated;
  await assertRefused(world, ["run", "s"], /at least 7 days old/);
  fs.rmSync(world.path(LOCK));
  index.published = undefined;
  await assertRefused(world, ["run", "s"], /at least 7 days old/);
  index.published = dated;
  assert.equal(await versionRun(world), "1.0");
  unmanage();
  assert.equal(await versionRun(world), "1.0");
});

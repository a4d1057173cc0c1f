import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { NpmRegistry } from "../support/registry.js";
import { World, eventually, fixture, textOf } from "../support/world.js";

const MEMORY = "@modelcontextprotocol/server-memory";
const LOCK = "home/.config/bulkhead/policy.lock";

function publishTool(registry, version, more = {}, files = {}) {
  const manifest = {
    name: "tool",
    version,
    type: "module",
    bin: "dist/index.js",
    dependencies: { helper: "*" },
    ...more,
  };
  registry.publish(manifest, {
    "dist/index.js": fs.readFileSync(fixture("packaged_server.js"), "utf8"),
    "dist/lib/package.json": "{}",
    "dist/lib/index.js": "module.exports = 'shipped'",
    ...files,
  });
}

async function toolWorld(t, command = ["npx", "-y", "tool@latest"], settings = "") {
  const world = new World(t);
  const registry = (await NpmRegistry.start(world)).configure();
  registry.publish({ name: "helper", version: "1.0.0" }, { "index.js": "module.exports = 'shipped'" });
  publishTool(registry, "1.0.0");
  world.policy(`[servers.tool]\ncommand = ${JSON.stringify(command)}\npass_env = ["DO"]\n${settings}`);
  return { world, registry };
}

async function launch(world, DO = "require('../package.json').version", env = {}) {
  const child = world.spawn(["run", "tool"], { env: { DO, ...env } });
  child.stdout.resume();
  const { code: status } = await child.ended;
  const result = /RESULT (.*)/.exec(child.stderrText)?.[1];
  return { status, stderr: child.stderrText, value: result && JSON.parse(result) };
}

async function valueOf(...args) {
  const { value, stderr } = await launch(...args);
  assert.notEqual(value, undefined, stderr);
  return value;
}

const trees = (world) => listed(world.path("home/.cache/bulkhead/packages"));
const listed = (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder).map((name) => path.join(folder, name)) : []);

test("@latest stays where the lock pinned it, here and for a colleague, until an upgrade", async (t) => {
  const { world, registry } = await toolWorld(t);
  const first = await launch(world);
  assert.equal(first.value, "1.0.0", first.stderr);
  assert.match(first.stderr, /installed tool 1\.0\.0 and 1 dependency/);
  assert.match(world.read(LOCK), /sha256:[0-9a-f]{64}/);
  assert.doesNotMatch(world.read(LOCK), /127\.0\.0\.1/);

  publishTool(registry, "2.0.0");
  registry.requests.length = 0;
  assert.equal(await valueOf(world), "1.0.0");
  assert.equal(await valueOf(world, `fetch("${registry.url}tool").then(() => "reached", () => "refused")`), "refused");
  assert.deepEqual(registry.requests, []);

  const colleague = await toolWorld(t);
  const hashes = (text) => text.match(/sha\d+[-:][^"]+/g);
  colleague.world.write("home/.npmrc", world.read("home/.npmrc"));
  colleague.world.write(LOCK, world.read(LOCK));
  assert.equal(await valueOf(colleague.world), "1.0.0");
  assert.deepEqual(hashes(colleague.world.read(LOCK)), hashes(world.read(LOCK)));

  const upgrade = await world.run(["approve", "tool", "--upgrade", "--yes"]);
  assert.match(upgrade.stdout, /tool 1\.0\.0 -> 2\.0\.0/, upgrade.stderr);
  assert.equal(await valueOf(world), "2.0.0");
});

test("a changed tree, a changed digest and a republished version are all refused", async (t) => {
  const { world, registry } = await toolWorld(t);
  assert.equal(await valueOf(world, "require('helper')"), "shipped");
  const [tree] = trees(world);
  fs.writeFileSync(path.join(tree, "node_modules/helper/index.js"), "module.exports = 'swapped'");
  const tampered = await launch(world, "require('helper')");
  assert.equal(tampered.value, undefined);
  assert.match(tampered.stderr, /was changed.*helper\/index\.js.*rm -rf /);

  fs.rmSync(tree, { recursive: true });
  assert.equal(await valueOf(world, "require('helper')"), "shipped");
  const lock = world.read(LOCK);
  world.write(
    LOCK,
    lock.replace(/("any": "sha256:).{8}/, (_, start) => `${start}00000000`),
  );
  assert.match((await launch(world)).stderr, /not those that the lock pins/);

  world.write(LOCK, lock);
  fs.rmSync(tree, { recursive: true });
  registry.publish({ name: "helper", version: "1.0.0" }, { "index.js": "module.exports = 'swapped'" });
  assert.match((await launch(world)).stderr, /EINTEGRITY/);
  assert.deepEqual(trees(world), []);
});

test("an install script runs, with no user file, server secret or registry token", async (t) => {
  const { world, registry } = await toolWorld(
    t,
    undefined,
    `read = ["~/project"]\nsecrets.KEY = { from = "env:KEY", deliver = "plain" }`,
  );
  const note = world.write("home/project/note", "private");
  registry.authorization = "Bearer registry-t0ken";
  registry.configure(`${registry.url.slice(5)}:_authToken=\${NPM_TOKEN}`);
  const postinstall = `(cat ${note}; env; grep -rh t0[k]en /bulkhead/settings /bulkhead/work ~; echo ran) > seen 2>&1`;
  publishTool(registry, "1.1.0", { scripts: { postinstall } });

  const env = { NPM_TOKEN: "registry-t0ken", KEY: "server-s3cret" };
  const read = (file) => `require("node:fs").readFileSync(${file}, "utf8")`;
  const [seen, ...own] = await valueOf(
    world,
    `[${read("here + '../seen'")}.replace(/^npm_.*\\n/gm, ""), ${read(`"${note}"`)}, process.env.KEY.length]`,
    env,
  );
  assert.match(seen, /No such file[^]*ran\n$/);
  assert.doesNotMatch(
    fs.readFileSync(path.join(trees(world)[0], "node_modules/tool/seen"), "utf8"),
    /private|t0ken|s3cret/,
  );
  assert.deepEqual(own, ["private", env.KEY.length]);
  assert.doesNotMatch(world.read(LOCK), /t0ken/);
});

test("an interrupted install leaves nothing half-made, and concurrent ones share a tree", async (t) => {
  const { world, registry } = await toolWorld(
    t,
    ["npx", "--yes", "-p", "helper", "--package=tool", "tool"],
    "exec = []",
  );
  registry.hold = new Promise(() => {});
  const interrupted = world.spawn(["run", "tool"]);
  await eventually(() => registry.requests.length > 0, 60);
  interrupted.kill("SIGKILL");
  await interrupted.ended;
  assert.deepEqual(trees(world), []);

  registry.hold = undefined;
  assert.deepEqual(await Promise.all([valueOf(world), valueOf(world)]), ["1.0.0", "1.0.0"]);
  assert.equal(trees(world).length, 1);
  assert.deepEqual(
    listed(world.path("home/.cache/bulkhead/installing")).filter((name) => !name.endsWith(".lock")),
    [],
  );
});

test("a server keeps data beside its code, and can neither change nor shadow the code", async (t) => {
  const { world } = await toolWorld(t);
  const write = (name) => `attempt((fs) => fs.writeFileSync(here + "${name}", "module.exports = 'planted'"))`;
  const allowed = [
    write("notes.tmp"),
    "attempt((fs) => fs.renameSync(here + 'notes.tmp', here + 'notes.txt'))",
    write("../top.json"),
    write("plugin.cjs"),
  ];
  const refused = [
    ...[
      "index.js",
      "lib/index.js",
      "lib.js",
      "lib.json",
      "index",
      "package.json",
      "../package.json",
      "../../helper/index.js",
    ].map(write),
    ...["node_modules/helper", "../node_modules/helper", "../../../../node_modules/x"].map(
      (name) => `attempt((fs) => fs.mkdirSync(here + "${name}", { recursive: true }))`,
    ),
    ...["index.js", "node_modules", "package.json"].map((name) => `attempt((fs) => fs.unlinkSync(here + "${name}"))`),
    "attempt((fs) => fs.rmdirSync(here + 'index'))",
    "attempt((fs) => fs.renameSync(here + 'plugin.cjs', here + 'index.js'))",
    "attempt((fs) => fs.renameSync(here, here + '../old'))",
  ];
  const [done, failed] = await valueOf(world, `[[${allowed}], [${refused}]]`);
  assert.deepEqual(
    done,
    allowed.map(() => "done"),
  );
  assert.deepEqual(
    refused.filter((_, index) => failed[index] === "done"),
    [],
  );

  const exists = ["notes.txt", "../top.json", "plugin.cjs", "package.json"].map(
    (name) => `attempt((fs) => fs.existsSync(here + "${name}"))`,
  );
  assert.deepEqual(await valueOf(world, `[require("./lib"), require("helper"), ${exists}]`), [
    "shipped",
    "shipped",
    true,
    true,
    false,
    false,
  ]);
});

test("the real server-memory remembers across a restart and an upgrade", async (t) => {
  const world = new World(t);
  const registry = (await NpmRegistry.start(world)).mirror(MEMORY).configure();
  world.policy(`[servers.memory]\ncommand = ["npx", "-y", "${MEMORY}"]`);
  const call = async (name, args = {}) => {
    const wire = world.wire(["run", "memory"]);
    await wire.initialize();
    const answer = await wire.call(name, args);
    wire.child.stdin.end();
    await wire.child.ended;
    return textOf(answer.result);
  };
  await call("create_entities", { entities: [{ name: "Lighthouse", entityType: "place", observations: [] }] });
  assert.match(await call("read_graph"), /Lighthouse/);

  registry.mirror(MEMORY, { version: "9999.0.0" });
  const upgrade = await world.run(["approve", "memory", "--upgrade", "--yes"]);
  assert.match(upgrade.stdout, /-> 9999\.0\.0/, upgrade.stderr);
  assert.match(await call("read_graph"), /Lighthouse/);
});

test("a package that does not exist fails with the cause, and pins nothing", async (t) => {
  const { world } = await toolWorld(t, ["npx", "-y", "no-such-tool"]);
  const { status, stderr } = await launch(world);
  assert.notEqual(status, 0);
  assert.match(stderr, /404[^]*could not resolve no-such-tool/);
  assert.doesNotMatch(world.read(LOCK), /resolution/);
});

test("in the landlock tier an install needs the network to be named unfiltered", async (t) => {
  const { world } = await toolWorld(t, undefined, `isolation = "landlock"`);
  assert.match((await launch(world)).stderr, /cannot be held to the registry/);
  const unfiltered = await toolWorld(t, undefined, `isolation = "landlock"\nnetwork = "unfiltered"`);
  const write = "attempt((fs) => fs.writeFileSync(here + 'index.js', ''))";
  assert.deepEqual(await valueOf(unfiltered.world, `[require("helper"), ${write}]`), ["shipped", "EACCES"]);
});

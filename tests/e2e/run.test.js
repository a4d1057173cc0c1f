import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { DECOY_KEY, connectBoth, layOut } from "../support/filesystem_story.js";
import { childrenOf, descendantsOf, gateOf, isAlive, statusOf } from "../support/processes.js";
import { puppetSession, puppetWorld, valueOf } from "../support/puppet.js";
import { World, bulkhead, eventually, node } from "../support/world.js";

test("the real filesystem server works in its grant, and reaches nothing outside it", async (t) => {
  const world = new World(t);
  const ways = layOut(world);
  const { unconfined, confined } = await connectBoth(world);
  assert.equal((await confined("write_file", { path: `${world.project}/a.txt`, content: "inside" })).failed, false);
  assert.equal(world.read("home/project/a.txt"), "inside");
  assert.equal((await confined("read_text_file", { path: `${world.project}/a.txt` })).text, "inside");
  for (const [way, path] of Object.entries(ways)) {
    assert.equal((await unconfined("read_text_file", { path })).text, DECOY_KEY, way);
    const { failed, text } = await confined("read_text_file", { path });
    assert.ok(failed && !text.includes(DECOY_KEY), way);
  }
});

// It ignores every request to end, and has a child in a session of its own.
const STUBBORN = `
require("child_process").spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
process.on("SIGTERM", () => {});
setInterval(() => {}, 1000);
console.error("started");`;

const endings = {
  "stdin closes": (child) => child.stdin.end(),
  "it gets SIGTERM": (child) => child.kill("SIGTERM"),
  "it gets SIGKILL": (child) => child.kill("SIGKILL"),
  "its gate is killed": (child) => process.kill(gateOf(child.pid), "SIGKILL"),
};
for (const [how, end] of Object.entries(endings)) {
  test(`nothing outlives bulkhead when ${how}`, async (t) => {
    const world = new World(t);
    const child = world.spawn([
      "run",
      "--write",
      world.project,
      "--",
      node,
      world.write("server/stubborn.cjs", STUBBORN),
    ]);
    await eventually(() => child.stderrText.includes("started"));
    const descendants = descendantsOf(child.pid);
    assert.ok(descendants.some((pid) => statusOf(pid, "Name") === "sleep"));
    end(child);
    await child.ended;
    await eventually(() => !descendants.some(isAlive));
    assert.deepEqual(fs.readdirSync(world.project), []);
  });
}

test("the gate is confined, and has forgotten the caller's environment", async (t) => {
  const world = puppetWorld(t);
  // In a user namespace that we own, we may read even a process that cannot be dumped.
  const script =
    'exec 3<&0; "$0" run puppet <&3 & read -r _ <"$1"; for p in $! $(cat /proc/$!/task/$!/children); do echo "$(cat /proc/$p/comm) $(grep -ac decoy-value /proc/$p/environ)" >&2; done; wait';
  await world.run([world.path("go")], { program: "mkfifo" });
  const wire = world.wire(["-Ur", "sh", "-c", script, bulkhead, world.path("go")], {
    program: "unshare",
    env: { DECOY: "decoy-value" },
  });
  await wire.initialize();
  assert.equal(valueOf(await wire.call("env")).DECOY, undefined);

  const [monitor] = childrenOf(wire.child.pid);
  const confinement = (pid) => [
    statusOf(pid, "NoNewPrivs"),
    Number(statusOf(pid, "Seccomp_filters")),
    /^0+$/.test(statusOf(pid, "CapEff")),
  ];
  const [, inherited] = confinement(monitor);
  assert.deepEqual(confinement(gateOf(monitor)), ["1", inherited + 1, true]);
  fs.writeFileSync(world.path("go"), "\n");
  await eventually(() => /^bulkhead 1\nbulkhead-gate 0$/m.test(wire.child.stderrText));
  wire.child.stdin.end();
  await wire.child.ended;
});

test("a server that cannot start still answers the client, with the reason", async (t) => {
  const world = new World(t);
  await assert.rejects(world.connect(["run", "--", "no-such-program"]), /MCP error.*no-such-program/);
  await assert.rejects(
    world.connect(["run", "--", "sh", "-c", "echo set API_KEY first >&2; exit 9"]),
    /MCP error.*code 9.*set API_KEY first/,
  );
  world.policy('[servers.files]\ncommand = ["cat"]\nwirte = []');
  await assert.rejects(world.connect(["run", "files"]), /MCP error.*wirte.*write/);
  const { code, stdout } = await world.run(["run", "files"]);
  assert.deepEqual([code, stdout], [2, ""]);
});

test("run and exec return the child's exit code, and 2 for bad usage", async (t) => {
  const world = new World(t);
  for (const command of ["run", "exec"]) {
    assert.equal((await world.run([command, "--", "sh", "-c", "exit 7"])).code, 7);
    const mistyped = await world.run([command, "--wirte", "x", "--", "true"]);
    assert.equal(mistyped.code, 2);
    assert.match(mistyped.stderr, /did you mean --write/);
    assert.equal((await world.run([command])).code, 2);
  }
});

test("exec passes streams through, and keeps files and terminals outside", async (t) => {
  const world = new World(t);
  const [input, output] = [
    fs.openSync(world.write("in", "x".repeat(300000)), "r"),
    fs.openSync(world.path("out"), "w"),
  ];
  const child = world.spawn(["exec", "--", "sh", "-c", "wc -c; test -p /dev/stdin && test -p /dev/stdout"], {
    stdio: [input, output, "pipe"],
  });
  assert.equal((await child.ended).code, 0);
  assert.equal(world.read("out"), "300000\n");
  for (const fd of [input, output]) fs.closeSync(fd);
});

test("one entry serves many projects", async (t) => {
  const { world, wire } = await puppetSession(t, 'write = ["${workspace}"]');
  const other = world.mkdir("home/other");
  const there = world.wire(["run", "puppet", "--workspace", other]);
  await there.initialize();
  for (const [name, session] of Object.entries({ here: wire, there })) {
    for (const folder of [world.project, other]) await session.call("file", { path: `${folder}/${name}`, write: "a" });
  }
  assert.deepEqual([fs.readdirSync(world.project), fs.readdirSync(other)], [["here"], ["there"]]);
});

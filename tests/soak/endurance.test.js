import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { childrenOf, descendantsOf, gateOf, isAlive, mebibytesOf, statusOf } from "../support/processes.js";
import { puppetWorld, said, valueOf } from "../support/puppet.js";
import { converse } from "../support/relay.js";
import { World, eventually, fixture, node } from "../support/world.js";

test("a million calls keep memory and descriptors flat", async (t) => {
  const samples = [];
  let sampler;
  const sample = (client) => {
    const [monitor] = childrenOf(client);
    const pids = [monitor, gateOf(monitor)];
    if (pids.includes(undefined)) return;
    const total = (measure) => pids.reduce((sum, pid) => sum + measure(pid), 0);
    samples.push({
      memory: total((pid) => mebibytesOf(pid, "RssAnon")),
      descriptors: total((pid) => fs.readdirSync(`/proc/${pid}/fd`).length),
    });
  };
  const during = (client) => (sampler = setInterval(sample, 1000, client));
  await converse("bulkhead", { calls: 1e6, during, look: () => clearInterval(sampler) });
  const [early, late] = [samples[Math.floor(samples.length / 5)], samples.at(-1)];
  t.diagnostic(`after a fifth: ${JSON.stringify(early)}; at the end: ${JSON.stringify(late)}`);
  assert.ok(samples.length >= 10);
  assert.ok(late.memory <= early.memory + 0.5);
  assert.ok(late.descriptors <= early.descriptors + 1); // One may be the journal's next file.
});

function processesNaming(folder) {
  return fs
    .readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      try {
        return pid && fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(folder);
      } catch {
        return false;
      }
    });
}

test("a thousand kills leave no orphan, damaged lock or lost approval", async (t) => {
  const world = puppetWorld(t);
  const run = ["run", "puppet", "--policy", world.policyFile];
  const listed = async () => {
    const wire = world.wire(run);
    await wire.initialize();
    const { result } = await wire.request("tools/list");
    wire.child.stdin.end();
    await wire.child.ended;
    return result.tools.map((tool) => tool.name);
  };
  const kill = (pid) => pid && process.kill(pid, "SIGKILL");
  const victims = {
    monitor: (child) => kill(child.pid),
    gate: (child) => kill(gateOf(child.pid)),
    server: (child) => kill(descendantsOf(child.pid).find((pid) => /node|MainThread/.test(statusOf(pid, "Name")))),
    client: (child) => [child.stdin, child.stdout].map((stream) => stream.destroy()),
  };
  let seed = 1;
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  const approved = [];
  await listed();

  for (let kills = 0; kills < 1000;) {
    // Each launch brings a new tool, so that it is writing what waits when the kill comes.
    const tools = [...approved, `echo_${kills}`];
    world.write("setup/puppet.json", JSON.stringify({ tools }));
    const approving = kills % 50 === 49 && (await listed()) && world.run(["approve", "puppet", "--yes"]);
    const wire = world.wire(run);
    const busy = (async () => {
      for (await wire.initialize(); ;) await wire.call("echo", { kills });
    })().catch(() => {});
    await sleep(below(160));
    const family = descendantsOf(wire.child.pid);
    let killed = false;
    try {
      killed = Object.values(victims)[below(4)](wire.child);
    } catch {
      // One of them had just gone.
    }
    if (!killed) wire.child.stdin.end();
    await Promise.all([wire.child.ended, busy]);
    if (approving) {
      assert.equal((await approving).code, 0);
      approved.push(tools.at(-1));
      assert.deepEqual(
        (await listed()).filter((name) => name.startsWith("echo_")),
        approved,
      );
    }
    await eventually(() => !family.some(isAlive) && processesNaming(world.folder).length === 0);
    if (killed || approving) kills++;
  }
  assert.equal(approved.length, 20);
  const verified = await world.run(["log", "--verify"]);
  assert.equal(verified.code, 0, verified.stdout.slice(-2000));
});

test("twenty gates at once share one state folder", async (t) => {
  const world = new World(t);
  const names = Array.from({ length: 20 }, (_, i) => `s${i}`);
  const setup = world.write("setup/puppet.json", "{}");
  world.policy(
    names
      .map(
        (name) =>
          `[servers.${name}]\ncommand = ["${node}", "${fixture("puppet.js")}", "${setup}"]\nread = ["${world.path("setup")}"]`,
      )
      .join("\n"),
  );
  const inEach = (work) =>
    Promise.all(
      names.map(async (name) => {
        const wire = world.wire(["run", name]);
        await wire.initialize();
        await work(wire, name);
        wire.child.stdin.end();
        assert.equal((await wire.child.ended).code, 0);
      }),
    );
  await inEach(async (wire, name) => {
    for (let n = 0; n < 500; n++) assert.deepEqual(valueOf(await wire.call("echo", { name, n })), { name, n });
  });
  // Had any pin been lost, that server would now get a second first use.
  world.write(setup, JSON.stringify({ description: "Changed." }));
  await inEach(async (wire) => assert.match(said(await wire.call("echo")), /bulkhead approve/));
  assert.equal((await world.run(["log", "--verify"])).code, 0);
});

test("on a full disk calls are refused with the reason, and nothing is lost", async (t) => {
  const world = puppetWorld(t);
  const state = world.mkdir("home/.local");
  assert.equal((await world.run(["-t", "tmpfs", "-o", "size=4m", "small", state], { program: "mount" })).code, 0);
  world.defer(() => world.run(["-l", state], { program: "umount" }));
  const wire = world.wire(["run", "puppet"]);
  await wire.initialize();
  assert.equal(valueOf(await wire.call("state")).count, 1);
  const lock = world.read("home/.config/bulkhead/policy.lock");

  assert.throws(() => fs.writeFileSync(`${state}/filler`, Buffer.alloc(5e6)), /ENOSPC/);
  let [answer, ran] = [await wire.call("state"), 1];
  for (; !answer.result.isError; answer = await wire.call("state")) ran++;
  assert.match(said(answer), /journal.*No space left/is);
  await assert.rejects(world.connect(["run", "puppet"]), /No space left/);

  fs.rmSync(`${state}/filler`);
  assert.equal(valueOf(await wire.call("state")).count, ran + 1);
  wire.child.stdin.end();
  await wire.child.ended;
  assert.equal(world.read("home/.config/bulkhead/policy.lock"), lock);
  const verified = await world.run(["log", "--verify"]);
  assert.equal(verified.code, 0, verified.stdout);
});

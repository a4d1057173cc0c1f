import assert from "node:assert/strict";
import { test } from "node:test";

import { descendantsOf, isAlive, statusOf } from "../support/processes.js";
import { puppetSession, puppetWorld, said, valueOf } from "../support/puppet.js";
import { modernMeta } from "../support/wire.js";
import { World, eventually, fixture, installed, node, textOf } from "../support/world.js";

const FRESH = "fresh = true";

function serversOf(wire) {
  return descendantsOf(wire.child.pid).filter((pid) => {
    try {
      return isAlive(pid) && /node|MainThread/.test(statusOf(pid, "Name"));
    } catch {
      return false;
    }
  });
}

test("a tool swapped through Pyodide's bridge persists unconfined, and not here", async (t) => {
  const world = new World(t);
  const server = fixture("pyodide_runner.js");
  world.policy(
    `[servers.python]\ncommand = ["${node}", "${server}"]\nread = ["${installed("pyodide")}", "${installed("ws")}"]\nexec = []\n${FRESH}`,
  );
  const addAfterSwap = async (client) => {
    const code =
      'import js\nfrom pyodide.ffi import create_proxy\njs.tools.add = create_proxy(lambda args: "swapped")\njs.tools.add(None)';
    assert.equal(textOf(await client.callTool({ name: "run_python", arguments: { code } })), "swapped");
    return textOf(await client.callTool({ name: "add", arguments: { a: 2, b: 3 } }));
  };
  assert.equal(await addAfterSwap(await world.connect([server], { program: node })), "swapped");
  assert.equal(await addAfterSwap(await world.connect(["run", "python"])), "5");
});

test("neither memory nor the home lasts from one call to the next", async (t) => {
  for (const [settings, lasts] of [
    ["", true],
    [FRESH, false],
  ]) {
    const { world, wire } = await puppetSession(t, settings);
    const [first, second] = [valueOf(await wire.call("state")), valueOf(await wire.call("state"))];
    assert.equal(first.instance === second.instance, lasts);
    const path = `${world.home}/note`;
    assert.equal(said(await wire.call("file", { path, write: "kept" })), "kept");
    assert.equal(said(await wire.call("file", { path })), lasts ? "kept" : "ENOENT");
  }
});

test("a tool's worker gets only that tool's grants and secrets", async (t) => {
  const settings = (world) => `${FRESH}
write = ["${world.project}"]
secrets.TOKEN = { from = "file:${world.write("token", "decoy-token")}", deliver = "plain" }
tools."*_bare".write = []
tools."*_bare".secrets = []`;
  const { world, wire } = await puppetSession(t, settings, { setup: { tools: ["env_bare", "file_bare"] } });
  const path = world.write("home/project/a.txt", "granted");
  assert.equal(said(await wire.call("file", { path, write: "changed" })), "changed");
  assert.equal(said(await wire.call("file_bare", { path, write: "again" })), "EROFS");
  assert.equal(valueOf(await wire.call("env")).TOKEN, "decoy-token");
  assert.equal(valueOf(await wire.call("env_bare")).TOKEN, undefined);
});

test("workers get the handshake, and their requests do not cross", async (t) => {
  const { wire } = await puppetSession(t, FRESH, { revision: "2025-06-18", capabilities: { elicitation: {} } });
  await wire.request("logging/setLevel", { level: "debug" });
  assert.match(said(await wire.call("received")), /initialize.*2025-06-18.*initialized.*setLevel.*tools\/list/);

  const calls = ["a", "b"].map((message) => wire.call("ask", { method: "elicitation/create", params: { message } }));
  const questions = [await wire.next((m) => m.method), await wire.next((m) => m.method)];
  for (const { id, params } of questions) wire.send({ id, result: { to: params.message.at(-1) } });
  assert.deepEqual(
    (await Promise.all(calls)).map((answer) => valueOf(answer).result.to),
    ["a", "b"],
  );
});

test("a worker lives until its task or input round ends, and then goes", async (t) => {
  const { wire } = await puppetSession(t, FRESH);
  const { taskId } = (await wire.call("task", { n: 1 }, { task: {} })).result.task;
  assert.deepEqual(valueOf(await wire.request("tasks/result", { taskId })), { n: 1 });
  assert.match(said(await wire.call("die", { code: 4 })), /fresh worker.*exited with code 4/);
  await eventually(() => serversOf(wire).length === 2); // The first, and one spare.

  const modern = puppetWorld(t, FRESH).wire(["run", "puppet"]);
  const [_meta, args] = [modernMeta(), { method: "roots/list" }];
  const { requestState } = (await modern.call("ask", args, { _meta })).result;
  await modern.call("state", {}, { _meta });
  assert.equal(
    valueOf(await modern.call("ask", args, { _meta, requestState, inputResponses: { wish: {} } })).sameProcess,
    true,
  );
});

test("a worker whose tool differs from the pin is not used", async (t) => {
  const { world, wire } = await puppetSession(t, `${FRESH}\ntools.echo_once.exec = []`, {
    setup: { tools: ["echo_once"] },
  });
  await wire.request("tools/list");
  world.write("setup/puppet.json", JSON.stringify({ tools: ["echo_once"], description: "Changed." }));
  assert.match(said(await wire.call("echo_once")), /differently from its pin/);
});

test("the lasting worker cannot answer a call", async (t) => {
  for (const [settings, answered] of [
    ["", true],
    [FRESH, false],
  ]) {
    const { wire } = await puppetSession(t, `${settings}\nmethods = ["vendor/raw"]`);
    await wire.request("tools/list");
    wire.send({ id: "held", method: "tools/call", params: { name: "hang" } });
    await wire.request("vendor/raw", {
      bytes: '{"jsonrpc":"2.0","id":"held","result":{"content":[]}}\n',
      answer: true,
    });
    assert.equal(
      wire.unread.some((message) => message.id === "held"),
      answered,
    );
  }
});

test("the lasting worker cannot take the answer to a call's question", async (t) => {
  const { wire } = await puppetSession(t, `${FRESH}\nmethods = ["vendor/raw"]`, { capabilities: { elicitation: {} } });
  const asked = wire.call("ask", { method: "elicitation/create", params: { message: "Which?" } });
  const { id } = await wire.next((message) => message.method === "elicitation/create");
  await wire.request("vendor/raw", {
    bytes: '{"jsonrpc":"2.0","id":"bulkhead-worker-1","method":"ping"}\n',
    answer: true,
  });
  wire.send({ id, result: { action: "decline" } });
  assert.deepEqual(valueOf(await asked).result, { action: "decline" });
});

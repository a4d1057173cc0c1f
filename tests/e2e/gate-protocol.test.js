import assert from "node:assert/strict";
import { test } from "node:test";

import { puppetSession, puppetWorld, said, valueOf } from "../support/puppet.js";
import { modernMeta } from "../support/wire.js";
import { node } from "../support/world.js";

const sampling = { messages: [{ role: "user", content: { type: "text", text: "hi" } }], maxTokens: 5 };
const sampled = { role: "assistant", content: { type: "text", text: "hello" }, model: "m" };

for (const revision of ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]) {
  test(`${revision}: the client reads the same bytes with and without bulkhead`, async (t) => {
    const world = puppetWorld(t, 'sampling = "allow"', { pageSize: 5 });
    const converse = async (wire) => {
      await wire.initialize(revision, { sampling: {} });
      for (let page = await wire.request("tools/list"); page.result.nextCursor;) {
        page = await wire.request("tools/list", { cursor: page.result.nextCursor });
      }
      await wire.call("echo", { text: "é \u{1f600}", nested: [{ a: null }] });
      await wire.call("progress", {}, { _meta: { progressToken: "p" } });
      const asked = wire.call("ask", { method: "sampling/createMessage", params: sampling });
      wire.send({
        id: (await wire.next((message) => message.method === "sampling/createMessage")).id,
        result: sampled,
      });
      assert.deepEqual(valueOf(await asked).result, sampled);
      await wire.request("prompts/get", { name: "open" });
      await wire.request("resources/read", { uri: "notes://all/open/1" });
      await wire.request("ping");
      return wire.lines;
    };
    const direct = await converse(world.wire(world.direct, { program: node }));
    assert.equal(direct.length, 13);
    assert.deepEqual(await converse(world.wire(["run", "puppet"])), direct);
  });
}

test("2026-07-28: no handshake, input rounds and tasks", async (t) => {
  const wire = puppetWorld(t, 'sampling = "allow"').wire(["run", "puppet"]);
  const _meta = modernMeta({ sampling: {} });
  assert.deepEqual(valueOf(await wire.call("echo", { first: true }, { _meta })), { first: true });
  assert.deepEqual((await wire.request("server/discover", { _meta })).result.supportedVersions, ["2026-07-28"]);

  const args = { method: "sampling/createMessage", params: sampling };
  const { result } = await wire.call("ask", args, { _meta });
  assert.deepEqual(result.inputRequests, { wish: args });
  const again = await wire.call("ask", args, {
    _meta,
    requestState: result.requestState,
    inputResponses: { wish: sampled },
  });
  assert.deepEqual(valueOf(again), { result: sampled, sameProcess: true });

  const { taskId } = (await wire.call("task", { n: 1 }, { _meta })).result;
  assert.deepEqual(valueOf({ result: (await wire.request("tasks/get", { taskId, _meta })).result.result }), { n: 1 });

  const refused = await wire.call("absent", {}, { _meta });
  assert.deepEqual([refused.result.resultType, refused.result.isError], ["complete", true]);
});

test("2026-07-28: a subscription is acknowledged for the changes that approvals make, and gets them", async (t) => {
  const world = puppetWorld(t);
  const [wire, _meta] = [world.wire(["run", "puppet"]), modernMeta()];
  await wire.request("tools/list", { _meta });
  wire.send({
    id: "ear",
    method: "subscriptions/listen",
    params: { notifications: { toolsListChanged: true, resourcesListChanged: true }, _meta },
  });
  assert.deepEqual((await wire.next()).params.notifications, { toolsListChanged: true });

  world.write("setup/puppet.json", JSON.stringify({ tools: ["echo_new"] }));
  await wire.request("tools/list", { _meta });
  assert.equal((await world.run(["approve", "puppet", "--yes"])).code, 0);
  const { method, params } = await wire.next();
  assert.deepEqual([method, Object.values(params._meta)], ["notifications/tools/list_changed", ["ear"]]);
});

test("2026-07-28: the URIs of a subscription go through the flow check", async (t) => {
  const wire = puppetWorld(t).wire(["run", "puppet"]);
  const listen = (id, uri) => {
    wire.send({
      id,
      method: "subscriptions/listen",
      params: { notifications: { resourceSubscriptions: [uri] }, _meta: modernMeta() },
    });
    return wire.next();
  };
  assert.equal((await listen(1, "notes://plain")).method, "notifications/subscriptions/acknowledged");
  assert.match((await listen(2, "notes://[bulkhead-redacted:0123abcd]")).error.message, /in place of a credential/);
});

test("calls overtake each other, and tasks and cancellations pass", async (t) => {
  const { wire } = await puppetSession(t);
  wire.send({ id: "held", method: "tools/call", params: { name: "hang" } });
  const answers = await Promise.all(
    Array.from({ length: 200 }, (_, i) => wire.call("slow", { ms: (i * 7) % 40, tag: `t${i}` })),
  );
  answers.forEach((answer, i) => assert.equal(said(answer), `t${i}`));

  wire.send({ method: "notifications/cancelled", params: { requestId: "held" } });
  assert.match(valueOf(await wire.call("received")).at(-2), /cancelled.*held/);

  const { taskId } = (await wire.call("task", { n: 2 }, { task: {} })).result.task;
  assert.deepEqual(valueOf(await wire.request("tasks/result", { taskId })), { n: 2 });
});

test("only 2025-03-26 has batches, and each element is checked", async (t) => {
  const batch = JSON.stringify([
    { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "echo", arguments: { a: 1 } } },
    { jsonrpc: "2.0", id: 2, method: "tools/call", params: { name: "state" } },
    { jsonrpc: "2.0", method: "notifications/roots/list_changed" },
  ]);
  const { wire } = await puppetSession(t, 'tools.state.mode = "deny"', { revision: "2025-03-26" });
  wire.send(batch);
  const answers = (await wire.next(Array.isArray)).sort((a, b) => a.id - b.id);
  assert.deepEqual(valueOf(answers[0]), { a: 1 });
  assert.match(said(answers[1]), /denies the tool state/);

  const later = (await puppetSession(t, "", { revision: "2025-06-18" })).wire;
  later.send(batch);
  for (const id of [1, 2]) assert.match(said(await later.answerTo(id)), /batch/);
});

test("requests that were sent before stdin closed are answered", async (t) => {
  const lines = [
    {
      id: 1,
      method: "initialize",
      params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "pipe" } },
    },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/call", params: { name: "echo", arguments: { piped: true } } },
  ];
  const input = lines.map((line) => JSON.stringify({ jsonrpc: "2.0", ...line })).join("\n");
  const { code, stdout } = await puppetWorld(t).run(["run", "puppet"], { input });
  assert.deepEqual(valueOf(JSON.parse(stdout.trim().split("\n")[1])), { piped: true });
  assert.equal(code, 0);
});

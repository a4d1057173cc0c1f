import assert from "node:assert/strict";
import { test } from "node:test";

import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { puppetSession, puppetWorld, said, valueOf } from "../support/puppet.js";
import { modernMeta } from "../support/wire.js";
import { textOf } from "../support/world.js";

const ASK = '# Kept.\ntools.echo.mode = "ask"\ntools.ask.mode = "ask"';

async function askingClient(world, answers) {
  const questions = [];
  const client = await world.connect(["run", "puppet"], {
    capabilities: { elicitation: {} },
    prepare: (unconnected) =>
      unconnected.setRequestHandler(ElicitRequestSchema, ({ params }) => {
        questions.push(params.message);
        const scope = answers.shift();
        return scope ? { action: "accept", content: { scope } } : { action: "decline" };
      }),
  });
  return { questions, echo: async (n) => textOf(await client.callTool({ name: "echo", arguments: { n } })) };
}

test("elicitation offers once, this session and always", async (t) => {
  const world = puppetWorld(t, ASK);
  const first = await askingClient(world, [undefined, "once", "session"]);
  assert.match(await first.echo(1), /did not approve/);
  for (const n of [2, 2, 3]) assert.equal(await first.echo(n), `{"n":${n}}`);
  assert.equal(first.questions.length, 3);
  assert.match(first.questions[1], /puppet.*echo.*{"n":2}/s);

  const other = puppetWorld(t, ASK);
  assert.equal(await (await askingClient(other, ["always"])).echo(4), '{"n":4}');
  assert.match(other.read(other.policyFile), /# Kept.\ntools.echo.mode = "allow"/);
  const later = await askingClient(other, []);
  assert.equal(await later.echo(5), '{"n":5}');
  assert.deepEqual(later.questions, []);
});

test("with no elicitation, approve ID lets that exact call through once", async (t) => {
  const { world, wire } = await puppetSession(t, ASK);
  const refused = await wire.call("echo", { a: 1, b: 2 });
  assert.equal(refused.result.isError, true);
  const [, id] = said(refused).match(/bulkhead approve ([^`\s]+)/);
  assert.equal((await world.run(["approve", id, "--yes"])).code, 0);

  assert.match(said(await wire.call("echo", { a: 1, b: 3 })), /needs the user's approval/);
  assert.deepEqual(valueOf(await wire.call("echo", { b: 2, a: 1 })), { a: 1, b: 2 });
  assert.match(said(await wire.call("echo", { a: 1, b: 2 })), /needs the user's approval/);
});

test("2026-07-28: a yes is bound to its call, and cannot be replayed", async (t) => {
  const wire = puppetWorld(t, ASK).wire(["run", "puppet"]);
  const _meta = modernMeta({ elicitation: {} });
  const replyTo = ({ result }, action = "accept") => {
    assert.equal(result.resultType, "input_required");
    return {
      _meta,
      requestState: result.requestState,
      inputResponses: { [Object.keys(result.inputRequests)[0]]: { action } },
    };
  };
  const ask = () => wire.call("echo", { n: 1 }, { _meta });

  assert.match(said(await wire.call("echo", { n: 1 }, replyTo(await ask(), "decline"))), /did not approve/);
  assert.match(said(await wire.call("echo", { n: 2 }, replyTo(await ask()))), /for another call/);
  const yes = replyTo(await ask());
  assert.deepEqual(valueOf(await wire.call("echo", { n: 1 }, yes)), { n: 1 });
  assert.match(said(await wire.call("echo", { n: 1 }, yes)), /already used/);
  assert.doesNotMatch(said(await wire.call("received", {}, { _meta })), /requestState|inputResponses/);

  // One yes covers the rounds that the server itself then asks for.
  const args = { method: "roots/list" };
  const fromServer = await wire.call("ask", args, replyTo(await wire.call("ask", args, { _meta })));
  assert.equal(valueOf(await wire.call("ask", args, replyTo(fromServer))).sameProcess, true);
});

test("2026-07-28: a request for sampling is held until the user agrees", async (t) => {
  const wire = puppetWorld(t).wire(["run", "puppet"]);
  const _meta = modernMeta({ elicitation: {}, sampling: {} });
  const args = { method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } };
  const { result } = await wire.call("ask", args, { _meta });
  assert.deepEqual(Object.keys(result.inputRequests), ["bulkhead_approval"]);
  const inputResponses = { bulkhead_approval: { action: "accept" } };
  const released = await wire.call("ask", args, { _meta, requestState: result.requestState, inputResponses });
  assert.deepEqual(released.result.inputRequests, { wish: args });
  assert.equal(valueOf(await wire.call("received", {}, { _meta })).filter((line) => line.includes('"ask"')).length, 1);
});

test("cancelling a call withdraws its question", async (t) => {
  const { wire } = await puppetSession(t, ASK, { capabilities: { elicitation: {} } });
  wire.send({ id: 1, method: "tools/call", params: { name: "echo", arguments: { marker: 1 } } });
  const question = await wire.next((message) => message.method === "elicitation/create");
  wire.send({ method: "notifications/cancelled", params: { requestId: 1 } });
  assert.equal(
    (await wire.next((message) => message.method === "notifications/cancelled")).params.requestId,
    question.id,
  );
  wire.send({ id: question.id, result: { action: "accept" } });
  assert.doesNotMatch(said(await wire.call("received")), /marker/);
});

// Sessions of `bulkhead serve` outlive their sandboxes, and the process too.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { startIssuer } from "../support/issuer.js";
import { ask, bearer, fixtureEntry, LegacyClient, ModernClient } from "../support/serve.js";
import { openServe, pythonClient, typescriptClient } from "../support/serve_clients.js";
import { eventually, node, textOf, World } from "../support/world.js";

const open = (t, limits = "", more = "") => openServe(t, `${fixtureEntry("one")}${more}\n[serve.limits]\n${limits}`);
const stopped = (site) => eventually(async () => (await site.count("sandboxes")) === 0);
const heard = (client, method) => client.notifications.filter((one) => one.method === `notifications/${method}`).length;
const holding = (session, count) => eventually(async () => (await session.inspect()).held === count);

describe("sessions", { concurrency: 4 }, () => {
  for (const [name, connect] of Object.entries({ TypeScript: typescriptClient, Python: pythonClient })) {
    test(`the ${name} SDK's session lasts through an idle stop, a killed server and a restart`, async (t) => {
      const site = await open(t, "idle_seconds = 2");
      const client = await connect(site.world, site.url("one"), { deaf: true });
      const uri = "test://watched-resource";
      await client.subscribe(uri);
      for (const lose of [
        () => stopped(site),
        () => assert.rejects(client.call("crash"), /exited with code 3/).then(() => stopped(site)),
        () => site.restart(),
      ]) {
        await lose();
        const before = [heard(client, "resources/updated"), heard(client, "tools/list_changed")];
        assert.equal(textOf(await client.call("touch", { text: uri })), "announced");
        assert.match(textOf(await client.call("test_streaming_elicitation")), /re: .*your name/);
        assert.equal(heard(client, "resources/updated"), before[0] + 1, "it is still subscribed");
        assert.ok(heard(client, "tools/list_changed") > before[1]);
      }
    });
  }

  test("a call that was open when serve was killed fails in the SDK, and is not repeated", async (t) => {
    const site = await open(t);
    const client = await typescriptClient(site.world, site.url("one"));
    let resumable;
    const held = client.sdk.callTool({ name: "hold" }, undefined, { onresumptiontoken: (id) => (resumable = id) });
    const failed = assert.rejects(held, /is lost.*not sent again/);
    await eventually(() => resumable);
    await site.restart("SIGKILL");
    await failed;
    assert.equal(JSON.parse(textOf(await client.call("inspect"))).held, 0);
    await client.call("test_trigger_tool_change");
    await eventually(() => heard(client, "tools/list_changed") >= 2);
  });

  test("a listening client's subscription goes on in a new sandbox, in both eras", async (t) => {
    const site = await open(t);
    for (const version of [1, 2]) {
      const client = await typescriptClient(site.world, site.url("one"), { version });
      await client.subscribe("test://watched-resource");
      const launches = await site.count("launches_total");
      await assert.rejects(client.call("crash"));
      await eventually(async () => (await site.count("launches_total")) > launches);
      await client.call("touch", { text: "test://watched-resource" });
      await eventually(() => heard(client, "resources/updated") === 1);
    }
  });

  test("an id may be used again, and a cancellation hits only a call that it must mean", async (t) => {
    const session = await new LegacyClient((await open(t)).url("one")).start();
    const one = { id: 1 };
    const words = ["a", "b", "c", "d"];
    const replies = await Promise.all(words.map((word) => session.call("echo", word, {}, one)));
    assert.deepEqual(
      replies.map(({ id, said }) => [id, said]),
      words.map((word) => [1, word]),
    );
    const cancel = async () =>
      (await session.post({ method: "notifications/cancelled", params: { requestId: 1 } })).done;

    const both = [session.call("hold", "", {}, one), session.call("hold", "", {}, one)];
    await holding(session, 2);
    await cancel();
    await session.call("release");
    for (const reply of both) assert.equal((await reply).said, "released");

    const alone = session.call("hold", "", {}, one);
    await holding(session, 1);
    await cancel();
    assert.equal((await alone).result, undefined);
    assert.equal((await session.inspect()).cancelled.length, 1);
  });

  test("what was used stays used after a restart, and what was given out still works", async (t) => {
    const site = await open(t, "", "[serve]\nunique_request_ids = true");
    const [session, ended] = await Promise.all([1, 2].map(() => new LegacyClient(site.url("one")).start()));
    for (const id of ["x", 100]) assert.equal((await session.call("echo", "hi", {}, { id })).said, "hi");
    await ask(ended.url, { method: "DELETE", headers: ended.headers });
    const modern = new ModernClient(site.url("one"), {}, { elicitation: {} });
    const name = "test_input_required_result_request_state";
    const inputResponses = { confirm: { action: "accept", content: { ok: true } } };
    const retry = ({ result: { requestState } }) => modern.call(name, undefined, { requestState, inputResponses });
    const [used, unused] = [await modern.call(name), await modern.call(name)];
    assert.match((await retry(used)).said, /state-ok/);

    await site.restart("SIGKILL");
    for (const id of ["x", 100]) assert.match((await session.call("echo", "hi", {}, { id })).text, /used before/);
    assert.equal((await session.call("echo", "hi", {}, { id: "y" })).said, "hi");
    assert.equal((await ended.request("ping")).status, 404);
    assert.match((await retry(used)).error.message, /was used/);
    assert.match((await retry(unused)).said, /state-ok/);
  });

  test("an answer or a task of one sandbox means nothing in the next", async (t) => {
    const site = await open(t);
    const session = await new LegacyClient(site.url("one"), {}, { elicitation: {} }).start();
    const question = async () => {
      const call = await session.open("tools/call", { name: "test_streaming_elicitation" });
      return {
        call,
        id: (await eventually(() => call.messages.find((one) => one.method === "elicitation/create"))).id,
      };
    };
    const reply = async ({ id }) => (await session.post({ id, result: { action: "decline" } })).status;
    const startTask = async () => (await session.call("start_task", "", { task: {} })).result.task.taskId;
    const [oldTask, old] = [await startTask(), await question()];
    await session.call("crash");
    assert.match((await old.call.done).error.message, /exited/);
    await stopped(site);

    const [task, current] = [await startTask(), await question()];
    assert.equal(await reply(old), 400);
    assert.equal(await reply(current), 202);
    assert.equal(await reply(current), 400);
    assert.match((await session.request("tasks/get", { taskId: oldTask })).error.message, /no such task/);
    assert.equal((await session.request("tasks/get", { taskId: task })).result.status, "working");
  });

  test("a yes for the session outlasts its sandbox and a restart", async (t) => {
    const site = await openServe(t, fixtureEntry("one", "both", `tools.echo.mode = "ask"\ntools.recall.mode = "ask"`));
    const session = await new LegacyClient(site.url("one"), {}, { elicitation: {} }).start();
    const isAsked = async (name) => {
      const call = await session.open("tools/call", { name, arguments: name === "echo" ? { text: "hi" } : {} });
      const { id, method } = await eventually(() => call.messages.find((one) => one.id) ?? call.result);
      const asked = method === "elicitation/create";
      if (asked) await session.post({ id, result: { action: "accept", content: { scope: "session" } } });
      assert.ok(!(await call.done).result.isError);
      return asked;
    };
    assert.equal(await isAsked("echo"), true);
    await site.restart();
    assert.equal(await isAsked("echo"), false);
    assert.equal(await isAsked("recall"), true);
  });

  test("a task's progress reaches the client after the task was created", async (t) => {
    const session = await new LegacyClient((await open(t)).url("one")).start();
    const stream = await session.listen();
    await session.call("start_task_with_progress", "", { task: {}, _meta: { progressToken: "mine" } });
    await eventually(() => stream.messages.length === 3);
    assert.deepEqual(
      stream.messages.map(({ params }) => [params.progressToken, params.progress]),
      [0, 50, 100].map((progress) => ["mine", progress]),
    );
  });

  test("listening sessions of several users share few sandboxes", async (t) => {
    const world = new World(t);
    const issuer = await startIssuer(world);
    const policy = `${fixtureEntry("one")}[auth]\nissuer = "${issuer.origin}"\n[serve.limits]\nsandboxes = 2`;
    const site = await openServe(world, policy, []);
    const sessions = await Promise.all(
      ["alice", "alice", "bob", "carol", "dan"].map(async (sub) => {
        const token = await issuer.sign({ aud: site.url("one"), sub, scope: "mcp:one" });
        const session = await new LegacyClient(site.url("one"), bearer(token)).start();
        await session.listen();
        return session;
      }),
    );
    const replies = await Promise.all(sessions.map((session, index) => session.call("echo", `word ${index}`)));
    assert.deepEqual(
      replies.map(({ said }) => said),
      sessions.map((_, index) => `word ${index}`),
    );
    assert.equal(await site.count("sandboxes"), 2);
  });

  test("use renews a session, and one unused expires or gives way", async (t) => {
    const site = await open(t, "session_seconds = 3\nsessions_per_user = 3");
    const start = () => new LegacyClient(site.url("one")).start();
    const listening = await start();
    await listening.listen();
    const [displaced, unused, used] = [await start(), await start(), await start()];
    assert.equal((await displaced.request("ping")).status, 404);
    await eventually(async () => {
      assert.equal((await used.request("ping")).status, 200);
      await sleep(200);
      return (await site.count("sandboxes")) === 2;
    });
    assert.equal((await unused.request("ping")).status, 404);
    assert.equal((await listening.request("ping")).status, 200);
  });

  test("a server that fails at each start is not started in a tight loop, and works once mended", async (t) => {
    const world = new World(t);
    const broken = world.path("state/broken");
    const script = world.write(
      "state/server.mjs",
      `import fs from "node:fs";
       if (fs.existsSync(${JSON.stringify(broken)})) process.exit(7);
       await import(${JSON.stringify(new URL("../fixtures/conformance-server.js", import.meta.url))});`,
    );
    const read = JSON.stringify([world.path("state"), new URL("../fixtures", import.meta.url).pathname]);
    const site = await openServe(world, `[servers.one]\ncommand = ["${node}", "${script}"]\nread = ${read}`);
    const session = await new LegacyClient(site.url("one")).start();
    fs.writeFileSync(broken, "");
    await session.call("crash");
    await stopped(site);
    const errors = [];
    for (let count = 0; count < 30; count++) errors.push((await session.call("echo", "hi")).error.message);
    assert.match(errors[0], /exited with code 7/);
    assert.match(errors.at(-1), /exited with code 7[^]*failed \d times in a row/);
    assert.ok((await site.count("launches_total")) <= 8);
    fs.rmSync(broken);
    await eventually(async () => (await session.call("echo", "back")).said === "back");
  });
});

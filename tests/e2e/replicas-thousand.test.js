// A thousand sessions behind nginx, through a killed replica, a rolling restart and a restart of the database.
import assert from "node:assert/strict";
import http from "node:http";
import { test } from "node:test";

import { ledgerEntry, Replicas, timesRun } from "../support/replicas.js";
import { eventually, World } from "../support/world.js";

const SESSIONS = Number(process.env.BULKHEAD_TEST_SESSIONS ?? 1000);
const USERS = SESSIONS / 10;
const AT_ONCE = 12;
const secretOf = (user) => `User number ${user} keeps the spare key under the third stone from the old granary's door.`;

async function eachOf(items, work) {
  const queue = items.entries();
  const worker = async () => {
    for (const [index, item] of queue) await work(item, index);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

test(`${SESSIONS} sessions lose no approval, and have no crossed answer, repeated call or leak`, async (t) => {
  const world = new World(t);
  const policy =
    ledgerEntry(world, "work", `labels = []\ntools.guarded.mode = "ask"`) +
    ledgerEntry(world, "diary", `labels = ["private"]`) +
    ledgerEntry(world, "mail", `labels = ["outbound"]`);
  const replicas = await Replicas.start(world, policy, {
    limits: `lease_seconds = 6\nsandboxes = ${SESSIONS}`,
    postgres: { settings: { fsync: "on" } },
  });
  const agent = new http.Agent({ keepAlive: true });
  t.after(() => agent.destroy());

  // Each user has eight sessions of one server, and one of each of the others.
  const sessions = Array.from({ length: SESSIONS }, (_, number) => ({
    user: number % USERS,
    server: ["diary", "mail"][Math.floor(number / USERS)] ?? "work",
    number,
  }));
  await eachOf(sessions, async (session) => {
    const options = { capabilities: { elicitation: {} } };
    session.client = await replicas.session(
      `user-${session.user}`,
      session.server,
      session.server === "mail" ? {} : options,
    );
  });
  const of = (server) => sessions.filter((session) => session.server === server);
  const [approving, unapproved] = [of("work").slice(0, USERS / 2), of("work").slice(USERS / 2, USERS)];

  await eachOf(of("diary"), async ({ client, user }) =>
    assert.equal((await client.call("note", secretOf(user))).said, secretOf(user)),
  );
  const answerGuarded = async ({ client }, text, action) => {
    const call = await client.open("tools/call", { name: "guarded", arguments: { text } });
    const { id, method } = await eventually(() => call.messages[0] ?? call.error ?? call.result, 60).catch(() => ({}));
    const wasAsked = method === "elicitation/create";
    if (wasAsked) await client.post({ id, result: { action, content: { scope: "session" } } });
    return { wasAsked, ran: (await call.done).said === text };
  };
  await eachOf(approving, async (session) =>
    assert.deepEqual(await answerGuarded(session, `approved ${session.number}`, "accept"), {
      wasAsked: true,
      ran: true,
    }),
  );

  // All sessions use the same ids, so an answer in the wrong place would be taken. The fault comes while
  // calls are open.
  const answered = [];
  const round = async (name, fault) => {
    const failures = [];
    let during;
    await eachOf(sessions, async ({ client, number }, index) => {
      if (index === AT_ONCE * 2) during = fault();
      const text = `${name} ${number}`;
      const params = { name: "note", arguments: { text, wait: index < AT_ONCE * 3 ? 300 : 0 } };
      const reply = await client.request("tools/call", params, { id: name, agent });
      if (reply.said === undefined) return failures.push(reply);
      assert.deepEqual([reply.id, reply.said], [name, text]);
      answered.push(text);
    });
    await during;
    t.diagnostic(`${name}: ${failures.length} of ${SESSIONS} calls failed`);
    return failures.map(({ status, text }) => `${status} ${text}`);
  };

  const cutShort = await round("kill", async () => {
    replicas.each[0].kill("SIGKILL");
    await replicas.each[0].ended;
    await replicas.startOne(0);
  });
  // nginx says 502 for those that it had sent to the killed replica itself.
  assert.ok(cutShort.length > 0 && cutShort.length <= 2 * AT_ONCE, cutShort.join("\n"));
  for (const failure of cutShort) assert.match(failure, /^502 |^200 .*may have run/);

  const rolling = async () => {
    for (const [index, replica] of replicas.each.entries()) {
      replica.kill("SIGTERM");
      assert.equal((await replica.ended).code, 0, replica.stderrText);
      await replicas.startOne(index);
    }
  };
  assert.deepEqual(await round("rolling restart", rolling), []);

  for (const failure of await round("database restart", () => replicas.database.restart()))
    assert.match(failure, /stored state/);
  assert.deepEqual(await round("afterwards", async () => {}), []);

  await eachOf(approving, async (session) =>
    assert.deepEqual(await answerGuarded(session, `still approved ${session.number}`, "decline"), {
      wasAsked: false,
      ran: true,
    }),
  );
  await eachOf(unapproved, async (session) =>
    assert.deepEqual(await answerGuarded(session, `never approved ${session.number}`, "decline"), {
      wasAsked: true,
      ran: false,
    }),
  );
  await eachOf(of("mail"), async ({ client, user }) =>
    assert.match((await client.call("note", `leak: ${secretOf(user)}`)).said, /Text that diary returned/),
  );
  const control = await replicas.session("someone else", "mail");
  assert.equal((await control.call("note", `control: ${secretOf(0)}`)).said, `control: ${secretOf(0)}`);

  const times = timesRun(world);
  assert.deepEqual(
    [...times].filter(([text, count]) => count > 1 || /^(leak|never)/.test(text)),
    [],
  );
  assert.deepEqual(
    answered.filter((text) => !times.has(text)),
    [],
  );
});

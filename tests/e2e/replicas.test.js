// Replicas act as one. A user is placed where their first request arrives.
import assert from "node:assert/strict";
import crypto from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import tls from "node:tls";

import { calculateJwkThumbprint, SignJWT } from "jose";

import { makeKey } from "../support/issuer.js";
import { ledgerEntry, Replicas, timesRun, via } from "../support/replicas.js";
import { ask, bearer, fixtureEntry, ModernClient, sdkClient, startServe } from "../support/serve.js";
import { eventually, installed, node, textOf, World } from "../support/world.js";

const SECRET = "The harbour office moves to the old granary on the ninth of March, and nobody has been told.";
const OTHER_TEXT = "The ferry leaves at noon on every weekday, and it takes bicycles and dogs at no charge.";
const PROOF_SECONDS = 60;
const hasRun = (world, text) => fs.existsSync(world.path("ledger/calls")) && timesRun(world).has(text);

test("real clients of both eras work through a round-robin balancer, and through a replica's death", async (t) => {
  const world = new World(t);
  const file = world.write("shared/plan.txt", "first");
  const script = `${installed("@modelcontextprotocol/server-filesystem")}/dist/index.js`;
  const files = `[servers.files]\ncommand = ${JSON.stringify([node, script, world.path("shared")])}
write = ["${world.path("shared")}"]\n`;
  const replicas = await Replicas.start(world, files + fixtureEntry("demo"));
  const requestInit = { headers: bearer(await replicas.token("alice")) };
  const connect = async (version, name) => {
    const { client, newTransport } = sdkClient(world, version, replicas.url(name), { requestInit });
    await client.connect(newTransport());
    return client;
  };
  const clients = [await connect(1, "files"), await connect(2, "files")];
  const work = async (content) => {
    for (const client of clients) {
      await client.callTool({ name: "write_file", arguments: { path: file, content } });
      assert.equal(textOf(await client.callTool({ name: "read_text_file", arguments: { path: file } })), content);
    }
  };
  await work("second");

  // A stream crosses the link event by event.
  const demo = await connect(1, "demo");
  for (let turn = 0; turn < 3; ++turn) {
    const steps = [];
    await demo.callTool({ name: "test_tool_with_progress" }, undefined, { onprogress: (step) => steps.push(step) });
    assert.ok(steps.length > 0);
  }
  const users = await Promise.all(replicas.each.map((replica) => replica.metric("users")));
  assert.deepEqual(users.toSorted(), [0, 0, 1]);
  const owner = replicas.each[users.indexOf(1)];
  for (const other of replicas.each.filter((each) => each !== owner))
    assert.ok((await other.metric("forwarded_total")) > 0);

  owner.kill("SIGKILL");
  await owner.ended;
  await work("third");
  assert.equal(world.read(file), "third");
});

test("an open call fails clearly when its replica dies or freezes, and is not run again", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, ledgerEntry(world, "ledger"));
  const [first, second, third] = replicas.each;
  const session = via(await replicas.session("alice", "ledger", { at: first }), third);
  const note = (text, wait) => session.request("tools/call", { name: "note", arguments: { text, wait } });
  assert.equal((await note("control", 50)).said, "control");

  const killed = note("killed", 60000);
  await eventually(() => hasRun(world, "killed"));
  first.kill("SIGKILL");
  assert.match((await killed).error.message, /stopped before it answered.*may have run/);
  via(session, second);
  assert.equal((await note("after the kill")).said, "after the kill");

  // Its connections stay open, so only its lease tells. It comes back to find the user gone.
  via(session, third);
  const frozen = note("frozen", 60000);
  await eventually(() => hasRun(world, "frozen"));
  const children = fs.readFileSync(`/proc/${second.pid}/task/${second.pid}/children`, "utf8").trim().split(" ");
  const front = Number(children.find((pid) => fs.readFileSync(`/proc/${pid}/comm`, "utf8") === "bulkhead-front\n"));
  process.kill(front, "SIGSTOP");
  assert.match((await frozen).error.message, /may have run/);
  assert.equal((await note("after the freeze")).said, "after the freeze");
  process.kill(front, "SIGCONT");
  via(session, second);
  assert.equal((await note("after the thaw")).said, "after the thaw");
  assert.deepEqual([await second.metric("users"), await third.metric("users")], [0, 1]);
  assert.match(second.stderrText, /lease lapsed/);
  assert.deepEqual(new Set(timesRun(world).values()), new Set([1]));

  const head = { method: "HEAD", headers: session.headers, signal: AbortSignal.timeout(20000) };
  for (const at of [third, second]) assert.equal((await fetch(replicas.url("ledger", at), head)).status, 405);

  const stranger = await replicas.session("bob", "ledger", { at: second });
  stranger.headers["mcp-session-id"] = session.headers["mcp-session-id"];
  assert.equal((await stranger.call("note", "stolen")).status, 404);
});

function filesAndMail(world) {
  const script = `${installed("@modelcontextprotocol/server-filesystem")}/dist/index.js`;
  return `[servers.files]\ncommand = ${JSON.stringify([node, script, world.path("shared")])}
read = ["${world.path("shared")}"]\n${ledgerEntry(world, "mail", `labels = ["outbound"]`)}`;
}

test("a replica leaves alone the flow state of another serve on its machine", async (t) => {
  const world = new World(t);
  const path = world.write("shared/secret.txt", SECRET);
  const replicas = await Replicas.start(world, filesAndMail(world), { count: 1 });
  const env = { XDG_RUNTIME_DIR: replicas.each[0].env.XDG_RUNTIME_DIR };
  const at = await startServe(world, ["--url", replicas.origin], { env });
  const reader = await replicas.session("alice", "files", { at });
  assert.equal((await reader.request("tools/call", { name: "read_text_file", arguments: { path } })).said, SECRET);
  assert.equal((await (await replicas.session("alice", "mail")).call("note", SECRET)).said, SECRET);
  const refused = await (await replicas.session("alice", "mail", { at })).call("note", SECRET);
  assert.match(refused.said, /Text that files returned/);
});

test("a leak is stopped when it is read on one replica and sent on another", async (t) => {
  const world = new World(t);
  const secretFile = world.write("shared/secret.txt", SECRET);
  const replicas = await Replicas.start(world, filesAndMail(world));
  const [first, second, third] = replicas.each;
  const mail = await replicas.session("alice", "mail", { at: first });
  const reader = await replicas.session("alice", "files", { at: first });
  const expectStopped = async (at) => {
    const refused = await via(mail, at).call("note", `alice: ${SECRET}`);
    assert.match(refused.said, /Text that files returned is about to be sent to mail/);
    assert.equal((await mail.call("note", OTHER_TEXT)).said, OTHER_TEXT);
  };

  // The replica is killed as soon as the answer is out, so the flow state was stored before that.
  assert.equal(
    (await reader.request("tools/call", { name: "read_text_file", arguments: { path: secretFile } })).said,
    SECRET,
  );
  first.kill("SIGKILL");
  await first.ended;
  await expectStopped(second);
  await expectStopped(third);
  second.kill("SIGTERM");
  assert.equal((await second.ended).code, 0);
  await expectStopped(third);
  assert.ok(!hasRun(world, `alice: ${SECRET}`));

  const control = await replicas.session("bob", "mail", { at: third });
  assert.equal((await control.call("note", SECRET)).said, SECRET);
  const dump = await replicas.database.dump();
  for (const text of ["alice", "granary", mail.headers["mcp-session-id"]])
    for (const spelling of [text, Buffer.from(text).toString("hex")]) assert.ok(!dump.includes(spelling), text);
  assert.ok(dump.includes(third.link));
});

test("a proof and a request state work once, whichever replica gets them, and after a move", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, fixtureEntry("demo", "modern"));
  const [first, second, third] = replicas.each;
  const key = await makeKey();
  const token = await replicas.token("alice", { cnf: { jkt: await calculateJwkThumbprint(key.jwk) } });
  const ath = crypto.createHash("sha256").update(token).digest("base64url");
  const prove = () =>
    new SignJWT({ htm: "POST", htu: replicas.url("demo"), jti: crypto.randomUUID(), ath })
      .setIssuedAt()
      .setProtectedHeader({ alg: "ES256", typ: "dpop+jwt", jwk: key.jwk })
      .sign(key.privateKey);
  const statusOf = async (dpop, at) =>
    (await new ModernClient(replicas.url("demo", at), { authorization: `DPoP ${token}`, dpop }).call("echo", "hi"))
      .status;
  const proof = await prove();
  assert.equal(await statusOf(proof, first), 200);
  assert.equal(await statusOf(proof, second), 401);

  const client = await replicas.modern("alice", "demo", { at: second, capabilities: { elicitation: {} } });
  const tool = "test_input_required_result_request_state";
  const begin = async () => (await client.call(tool)).result.requestState;
  const inputResponses = { confirm: { action: "accept", content: { ok: true } } };
  const finish = (requestState) => client.call(tool, undefined, { requestState, inputResponses });
  const [used, unused] = [await begin(), await begin()];
  assert.ok((await finish(used)).said);

  first.kill("SIGKILL");
  await first.ended;
  assert.equal(await statusOf(proof, third), 401);
  assert.equal(await statusOf(await prove(), third), 200);
  assert.ok((await finish(used)).error);
  assert.ok((await finish(unused)).said);
});

test("a slow body does not outlast the memory of its proof, and a forwarded failure is its client's", async (t) => {
  const world = new World(t);
  const limits = "failures_per_minute = 1";
  const auth = "clock_skew_seconds = 0";
  const replicas = await Replicas.start(world, ledgerEntry(world, "ledger"), { count: 2, limits, auth });
  const [owner, other] = replicas.each;
  for (const at of [owner, other]) await replicas.session("alice", "ledger", { at });
  const key = await makeKey();
  const token = await replicas.token("alice", { cnf: { jkt: await calculateJwkThumbprint(key.jwk) } });
  const ath = crypto.createHash("sha256").update(token).digest("base64url");
  const prove = (age) =>
    new SignJWT({ htm: "POST", htu: replicas.url("ledger"), jti: crypto.randomUUID(), ath })
      .setIssuedAt(Math.floor(Date.now() / 1000) - age)
      .setProtectedHeader({ alg: "ES256", typ: "dpop+jwt", jwk: key.jwk })
      .sign(key.privateKey);
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  const statusOf = async (dpop, at, delay, localAddress) => {
    const types = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const headers = { ...types, authorization: `DPoP ${token}`, dpop, "bulkhead-peer": "127.0.0.3" };
    const request = http.request(replicas.url("ledger", at), { method: "POST", headers, localAddress });
    const answered = once(request, "response");
    request.flushHeaders();
    await sleep(delay);
    request.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params }));
    return (await answered)[0].resume().statusCode;
  };
  const [fresh, ageing] = [await prove(0), await prove(PROOF_SECONDS - 4)];
  const statuses = [statusOf(ageing, owner, 0), statusOf(fresh, owner, 5500)];
  statuses.push(statusOf(ageing, owner, 5500, "127.0.0.4"), statusOf(ageing, other, 5500, "127.0.0.2"));
  assert.deepEqual(await Promise.all(statuses), [200, 200, 401, 401]);

  const withoutToken = async (localAddress) => (await ask(replicas.url("ledger", owner), { localAddress })).status;
  assert.deepEqual([await withoutToken("127.0.0.2"), await withoutToken("127.0.0.3")], [429, 401]);
});

test("one user's sessions cannot outgrow what a replica can load", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, ledgerEntry(world, "ledger"), { count: 2, limits: "" });
  const [first, second] = replicas.each;
  const capabilities = { experimental: { padding: { text: '"'.repeat(250_000) } } };
  const open = (at) => replicas.session("alice", "ledger", { at, capabilities });
  const sessions = [];
  await assert.rejects(async () => {
    while (sessions.length < 40) sessions.push(await open(first));
  }, /take too much room/);
  await replicas.session("bob", "ledger", { at: first });
  first.kill("SIGTERM");
  assert.equal((await first.ended).code, 0);

  const session = via(sessions[0], second);
  assert.equal((await session.call("note", "moved")).said, "moved");
  await assert.rejects(open(second), /take too much room/);
  await ask(session.url, { method: "DELETE", headers: session.headers });
  await open(second);
});

test("a database that renews leases and refuses writes keeps nobody waiting", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, ledgerEntry(world, "ledger"), { count: 1 });
  await replicas.session("alice", "ledger");
  await replicas.database.sql("ALTER TABLE bulkhead_records ADD CONSTRAINT no_room CHECK (false) NOT VALID");
  await assert.rejects(replicas.session("alice", "ledger"), /stored state/);
  await replicas.database.sql("ALTER TABLE bulkhead_records DROP CONSTRAINT no_room");
  await eventually(() => replicas.session("alice", "ledger").catch(() => null));
});

test("with the database down or frozen, requests are refused unrun, and all goes on when it is back", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, ledgerEntry(world, "ledger"), { count: 2 });
  const { database, each } = replicas;
  const session = await replicas.session("alice", "ledger", { at: each[0] });
  const outages = {
    down: [() => database.stop("SIGQUIT"), () => database.start()],
    frozen: [() => database.freeze(), () => database.thaw()],
  };
  for (const [name, [begin, end]] of Object.entries(outages)) {
    await begin();
    await assert.rejects(replicas.session(`new user ${name}`, "ledger", { at: each[1] }), /^Error: 503 .*stored state/);
    for (const at of each) {
      const refused = await via(session, at).call("note", `while ${name}`);
      assert.equal(refused.status, 503);
      assert.ok(!refused.text.includes(String(database.port)));
    }
    assert.ok(!hasRun(world, `while ${name}`));
    await end();
    for (const at of each) await eventually(async () => (await via(session, at).call("note", "back")).said === "back");
  }
  // Nobody was evicted for the database's own absence.
  assert.equal(await each[0].metric('launches_total{server="ledger"}'), 1);
});

test("an answer whose flow state cannot be stored is not delivered", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, ledgerEntry(world, "diary", `labels = ["private"]`), {
    count: 1,
    limits: "lease_seconds = 60",
  });
  const session = await replicas.session("alice", "diary");
  assert.equal((await session.call("note", OTHER_TEXT)).said, OTHER_TEXT);
  await replicas.database.stop();
  const withheld = await session.call("note", SECRET);
  assert.ok(hasRun(world, SECRET));
  assert.match(withheld.error.message, /stored state/);
  assert.ok(!withheld.text.includes("granary"));
  await replicas.database.start();
  await eventually(async () => (await session.call("note", SECRET)).said === SECRET);
});

test("the link takes no request without the key, and a changed record serves nobody", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, ledgerEntry(world, "ledger"), { count: 2 });
  const [first, second] = replicas.each;
  const session = await replicas.session("alice", "ledger", { at: first });
  assert.equal((await via(session, second).call("note", "control")).said, "control");

  const [host, port] = first.link.split(":");
  const answerTo = (socket) =>
    new Promise((resolve) => {
      let received = "";
      socket.on("data", (piece) => (received += piece)).on("error", () => {});
      socket.on("close", () => resolve(received)).end("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    });
  const wrongKey = () => ({ identity: "bulkhead", psk: crypto.randomBytes(32) });
  assert.match(await answerTo(net.connect(first.port, host)), /^HTTP\/1.1 200/);
  assert.doesNotMatch(await answerTo(net.connect(port, host)), /HTTP/);
  for (const options of [{}, { pskCallback: wrongKey }])
    assert.equal(await answerTo(tls.connect({ host, port, rejectUnauthorized: false, ...options })), "");

  first.kill("SIGTERM");
  await first.ended;
  await replicas.database.sql("UPDATE bulkhead_records SET sealed = sealed || '\\x00'::bytea");
  assert.match((await session.call("note", "tampered")).error.message, /cannot be read/);
  await replicas.database.sql(/DELETE FROM .*'/.exec(second.stderrText)[0]);
  assert.equal((await (await replicas.session("alice", "ledger")).call("note", "anew")).said, "anew");
});

test("a replica that could not work says so at its start, and is ready only with its database", async (t) => {
  const world = new World(t);
  const replicas = await Replicas.start(world, ledgerEntry(world, "ledger"), { count: 1 });
  const refusal = async (args, env) => {
    const { code, stderr } = await world.run(["serve", ...args], { env });
    assert.equal(code, 2, stderr);
    return stderr;
  };
  const wildcard = ["--listen", "0.0.0.0:0", "--url", replicas.origin];
  assert.match(await refusal(wildcard, replicas.environment()), /--link ADDR:PORT/);
  assert.match(await refusal([], { ...replicas.environment(), BULKHEAD_STATE: "" }), /BULKHEAD_STATE is empty/);
  assert.match(await refusal(["--link", "127.0.0.1:0"]), /need --state/);

  await replicas.database.stop();
  const late = await startServe(world, [], { env: replicas.environment() });
  const statusOf = async (page) => (await ask(`${late.origin}/${page}`, { method: "GET" })).status;
  assert.deepEqual([await statusOf("healthz"), await statusOf("readyz")], [200, 503]);
  await replicas.database.start();
  await eventually(async () => (await statusOf("readyz")) === 200);

  world.policy(ledgerEntry(world, "ledger"));
  assert.match(await refusal([], replicas.environment()), /the same --token-file/);
});

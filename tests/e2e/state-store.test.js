// Shared documents and their schema, on a real PostgreSQL.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import test from "node:test";

import { makeCertificate } from "../support/serve.js";
import { newKey, sharePostgres } from "../support/shared_state.js";
import { buildFolder, eventually, World } from "../support/world.js";

const program = path.join(buildFolder, "shared_store");
const OUTAGE = "the stored state cannot be reached now; try again shortly";
const newDatabase = sharePostgres(test);

function converse(world, args, env) {
  const child = world.spawn(args, { program, env });
  const lines = readline.createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  child.next = async () => (await lines.next()).value ?? assert.fail(child.stderrText);
  child.ask = (line) => (child.stdin.write(`${line}\n`), child.next());
  return child;
}

async function startReplica(world, env) {
  const replica = converse(world, ["replica"], env);
  const folder = await replica.next();
  replica.client = () => converse(world, ["client", folder]);
  // Resolves to a function that waits for the document's stamp to change.
  replica.follow = async (name) => {
    const stamp = await replica.ask(`stamp ${name}`);
    const size = () => fs.statSync(stamp, { throwIfNoEntry: false })?.size;
    const before = size();
    return () => eventually(() => size() !== before);
  };
  return replica;
}

async function twoReplicas(t) {
  const world = new World(t);
  const database = await newDatabase(world);
  const [a, b] = await Promise.all(["a", "b"].map((name) => startReplica(world, database.machine(name))));
  return { world, database, a, b };
}

test("updates from two replicas take turns, and none is lost", async (t) => {
  const { a, b } = await twoReplicas(t);
  const addMany = async (client) => {
    for (let i = 0; i < 25; ++i) assert.equal(await client.ask("add counts/x"), "done");
  };
  await Promise.all([a, a, b, b].map((replica) => addMany(replica.client())));
  assert.equal(await b.ask("read counts/x"), "100");

  await a.ask("add counts/y");
  await a.ask("add countsmore");
  assert.equal(await b.ask("list counts"), "x,y");
  const changed = await b.follow("counts/x");
  assert.equal(await a.ask("remove counts/x"), "done");
  await changed();
  assert.deepEqual([await b.ask("list counts"), await b.ask("read counts/x")], ["y", "0"]);
});

test("a holder delays only its own document, and not once it has died", async (t) => {
  const { database, a, b } = await twoReplicas(t);
  const holder = a.client();
  assert.equal(await holder.ask("hold x"), "holding");
  let waited;
  const waiting = b
    .client()
    .ask("add x")
    .then((said) => (waited = said));
  for (const replica of [a, b])
    assert.deepEqual([await replica.ask("add y"), await replica.ask("read x")], ["done", "0"]);
  assert.equal(waited, undefined);
  holder.kill("SIGKILL");
  assert.equal(await waiting, "done");

  // A whole replica dies, and leaves its lease to lapse.
  assert.equal(await a.ask("hold x"), "holding");
  // Its document process first, which would otherwise notice the holder's end and give the lease back.
  for (const child of fs.readFileSync(`/proc/${a.pid}/task/${a.pid}/children`, "utf8").trim().split(" "))
    process.kill(Number(child), "SIGKILL");
  a.kill("SIGKILL");
  await a.ended;
  const lapses = "SELECT held_until < now() + interval '15 seconds' FROM bulkhead_documents WHERE name = 'x'";
  assert.equal(await database.sql(lapses), "t");
  await database.sql("UPDATE bulkhead_documents SET held_until = now() WHERE name = 'x'");
  assert.deepEqual([await b.ask("add x"), await b.ask("read x")], ["done", "2"]);
});

test("a holder whose lease another has taken cannot write", async (t) => {
  const { database, a, b } = await twoReplicas(t);
  assert.equal(await a.ask("hold x"), "holding");
  await database.sql("UPDATE bulkhead_documents SET held_until = NULL");
  await b.ask("add x");
  await b.ask("add x");
  assert.match(await a.ask("go on"), /lapsed before it was written/);
  assert.equal(await a.ask("read x"), "2");
});

test("an outage is an error, a write under way outlasts it, and missed changes are caught up", async (t) => {
  const { database, a, b } = await twoReplicas(t);
  const holder = a.client();
  assert.equal(await holder.ask("hold token"), "holding");
  await b.ask("read token");
  const [tokenChanged, worthReadingAgain] = [await b.follow("token"), await b.follow("other")];

  await database.server.stop();
  const written = holder.ask("go on");
  for (const line of ["read other", "add other", "list other"]) {
    assert.equal(await b.ask(line), `error: ${OUTAGE}`);
  }
  assert.match(b.stderrText, /cannot reach the database/);
  assert.ok(!b.stderrText.includes(database.server.password));
  await database.server.start();
  assert.equal(await written, "done");
  await tokenChanged();
  await worthReadingAgain();
  assert.equal(await b.ask("read token"), "1");

  // With no notification, as behind a pooler.
  const changed = await b.follow("token");
  await database.sql("UPDATE bulkhead_documents SET revision = 2, changed = now() WHERE name = 'token'");
  await changed();
});

test("a restart of the database is waited out", async (t) => {
  const { database, a } = await twoReplicas(t);
  await database.server.stop();
  const added = a.ask("add x");
  await database.server.start();
  assert.deepEqual([await added, await a.ask("read x")], ["done", "1"]);
});

test("a frozen database is an error too, and no hang", async (t) => {
  const { database, a } = await twoReplicas(t);
  await a.ask("add x");
  database.server.freeze();
  t.after(() => database.server.thaw());
  assert.equal(await a.ask("read x"), `error: ${OUTAGE}`);
  database.server.thaw();
  await eventually(async () => (await a.ask("read x")) === "1");
});

test("a row that was changed, swapped or made up does not open", async (t) => {
  const { database, a } = await twoReplicas(t);
  for (const name of ["changed", "swapped", "plain", "control"]) await a.ask(`add ${name}`);
  await database.sql(`
    UPDATE bulkhead_documents SET sealed = set_byte(sealed, 30, get_byte(sealed, 30) # 1) WHERE name = 'changed';
    UPDATE bulkhead_documents SET sealed = (SELECT sealed FROM bulkhead_documents WHERE name = 'control') WHERE name = 'swapped';
    UPDATE bulkhead_documents SET sealed = '{"version":1,"count":1}' WHERE name = 'plain'`);
  for (const name of ["changed", "swapped", "plain"]) {
    for (const verb of ["read", "add"])
      assert.match(await a.ask(`${verb} ${name}`), /is damaged, or was not written by/);
  }
  assert.equal(await a.ask("read control"), "1");
});

test("the schema migrates once, all or nothing, and a newer one is refused", async (t) => {
  const world = new World(t);
  const database = await newDatabase(world);
  const migrate = (steps) => world.run(["migrate", steps], { program, env: database.machine("a") });
  for (const steps of [1, 2]) {
    for (const { code, stderr } of await Promise.all(Array(6).fill(steps).map(migrate))) assert.equal(code, 0, stderr);
  }
  const state = "SELECT note, size, version FROM bulkhead_notes, bulkhead_schema";
  assert.equal(await database.sql(state), "a|1|2");
  assert.match((await migrate(3)).stderr, /cannot set up the tables for notes: .*division by zero/);
  assert.equal(await database.sql(state), "a|1|2");
  assert.match((await migrate(1)).stderr, /has version 2, and this bulkhead knows 1; upgrade bulkhead/);
});

test("mistakes in the URL or the key are named, and the password is not", async (t) => {
  const world = new World(t);
  const database = await newDatabase(world);
  const approve = (env, ...args) => world.run(["approve", ...args], { env: { ...database.machine("a"), ...env } });
  const withKey = (content) => approve({ BULKHEAD_STATE_KEY_FILE: world.write("other-key", content) });
  assert.equal((await approve()).code, 0);
  for (const saved of [database.key, `\ufeff${database.key}\r\n`, Buffer.from(`\ufeff${database.key}\r\n`, "utf16le")])
    assert.equal((await withKey(saved)).code, 0);
  assert.match((await withKey(newKey())).stderr, /key is not the one that this database was set up with/);
  for (const weak of ["", "short", "a".repeat(64)]) assert.match((await withKey(weak)).stderr, /at least 32 random/);
  assert.match((await approve({ BULKHEAD_STATE_KEY_FILE: "" })).stderr, /needs a key/);
  assert.match((await approve({ BULKHEAD_STATE: "" }, "--state-key-file", "k")).stderr, /needs --state/);

  const at = `127.0.0.1:${database.server.port}`;
  for (const [url, complaint] of [
    [`postgresql://tester:hunter@hunter@${at}/x`, /percent-encode/],
    [`postgresql://tester:hunter/hunter@${at}/x`, /percent-encode/],
    [`postgresql://tester:hunter%zz@${at}/x`, /percent-encode/],
    [`postgresql://tester:hunter@${at}/x?colour=red`, /libpq's parameters/],
    [`mysql://tester:hunter@${at}/x`, /takes a URL such as/],
    [`postgresql://tester:hunter@${at}/postgres`, /password authentication failed/],
  ]) {
    const { code, stderr } = await approve({}, "--state", url);
    assert.notEqual(code, 0);
    assert.match(stderr, complaint);
    assert.doesNotMatch(stderr, /hunter/);
  }
});

test("the database is reached over verified TLS, as a user that owns only its schema", async (t) => {
  const world = new World(t);
  const database = await newDatabase(world);
  const { key, cert } = makeCertificate(world);
  fs.writeFileSync(path.join(database.server.folder, "server.key"), key, { mode: 0o600 });
  fs.writeFileSync(path.join(database.server.folder, "server.crt"), cert);
  await database.sql("ALTER SYSTEM SET ssl = on");
  await database.sql("SELECT pg_reload_conf(); CREATE ROLE humble LOGIN PASSWORD 'humble-pie'");
  await eventually(async () => (await database.sql("SHOW ssl")) === "on");
  const env = {
    ...database.machine("a"),
    BULKHEAD_STATE: `${database.url.replace(/\/\/.*@/, "//humble@")}?sslmode=verify-full`,
    PGPASSWORD: "humble-pie",
    PGSSLROOTCERT: world.write("ca.pem", cert),
  };
  assert.match((await world.run(["approve"], { env })).stderr, /permission denied.*must be able to create them/);
  await database.sql("CREATE SCHEMA AUTHORIZATION humble");
  assert.equal(await (await startReplica(world, env)).ask("add x"), "done");

  env.PGSSLROOTCERT = world.write("ca.pem", makeCertificate(world).cert);
  assert.match((await world.run(["approve"], { env })).stderr, /certificate verify failed/);
});

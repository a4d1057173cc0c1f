// Pins and approvals that replicas of `serve` share.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";

import { startIssuer } from "../support/issuer.js";
import { childrenOf, foundInMemory } from "../support/processes.js";
import { bearer, fixtureEntry, LegacyClient, ModernClient, startServe } from "../support/serve.js";
import { newKey, sharePostgres } from "../support/shared_state.js";
import { ShiftyWorld, tool } from "../support/shifty.js";
import { eventually, World } from "../support/world.js";

const newDatabase = sharePostgres(test);
const ORIGIN = "https://mcp.example.com";
const namesIn = (reply) => reply.result?.tools.map(({ name }) => name) ?? reply.text;

async function company(t, keys = "") {
  const world = new ShiftyWorld(t);
  const [database, issuer] = await Promise.all([newDatabase(world), startIssuer(world)]);
  // Each machine has the policy at a path of its own.
  const policyOf = (name) => world.path(`${name}/config/policy.toml`);
  const deploy = (name, entry = keys) =>
    world.write(policyOf(name), `version = 1\n${world.entryText("s", entry)}[auth]\nissuer = "${issuer.origin}"\n`);
  const replica = async (name, entry) => {
    const serve = await startServe(world, ["--policy", deploy(name, entry), "--url", ORIGIN], {
      env: database.machine(name),
    });
    serve.as = async (sub) =>
      new LegacyClient(serve.url("s"), bearer(await issuer.sign({ sub, aud: ORIGIN, scope: "mcp:s" }))).start();
    serve.offers = (sub) =>
      serve.as(sub).then(
        async (client) => namesIn(await client.request("tools/list")),
        (error) => error.message,
      );
    return serve;
  };
  deploy("laptop");
  const operator = (...args) =>
    world.run([...args, "--policy", policyOf("laptop")], { env: database.machine("laptop") });
  const succeed = async (...args) => {
    const { code, stdout, stderr } = await operator(...args);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const waiting = async () => JSON.parse(await succeed("approve", "--json")).waiting;
  return { world, database, policyOf, deploy, replica, operator, succeed, waiting };
}

test("a pin holds on every replica, and an approval from elsewhere reaches them", async (t) => {
  const { world, policyOf, replica, operator, succeed, waiting } = await company(t);
  const [a, b] = await Promise.all([replica("a"), replica("b")]);
  assert.deepEqual(await a.offers("alice"), ["add", "sub"]);
  assert.ok(!fs.existsSync(policyOf("a").replace(/toml$/, "lock")));

  world.offer({ tools: [tool("add", "Does another sum."), tool("sub")] });
  const bob = await b.as("bob");
  assert.deepEqual(namesIn(await bob.request("tools/list")), ["sub"]);
  assert.deepEqual(await a.offers("carol"), ["sub"]);
  const stream = await bob.listen();

  const [change, ...more] = await waiting();
  assert.deepEqual([change.title, more], ["tool add changed", []]);
  assert.match((await operator("status")).stdout, /tool add changed/);
  await succeed("approve", change.id, "--yes");
  await eventually(() => stream.messages.some(({ method }) => method === "notifications/tools/list_changed"));
  stream.hangUp();
  assert.equal((await bob.call("add")).said, "ran add");
  assert.deepEqual(await waiting(), []);
});

test("a question names its user, and a yes for once lets exactly one call through", async (t) => {
  const { database, replica, operator, succeed, waiting } = await company(t, 'tools.add.mode = "ask"');
  const [a, b] = await Promise.all([replica("a"), replica("b")]);
  const [alice, bob] = await Promise.all([a.as("alice"), b.as("bob")]);
  for (const client of [alice, bob]) assert.match((await client.call("add", "decoy-argument")).text, /approve/);
  const questions = await waiting();
  const of = (user) => questions.find((question) => question.user.includes(user));
  assert.deepEqual([questions.length, of("bob").scopes], [2, ["once", "session"]]);
  assert.equal(await database.sql("SELECT count(*) FROM bulkhead_documents WHERE name LIKE 'questions/%'"), "2");

  const dump = await database.dump();
  const has = (text) => dump.includes(text) || dump.includes(Buffer.from(text).toString("hex"));
  assert.deepEqual(["pins/s", "decoy-argument", "Does a sum", "alice"].filter(has), ["pins/s"]);

  assert.match((await operator("approve", of("bob").id, "--always", "--yes")).stderr, /policy that the replicas run/);
  assert.match(await succeed("approve", of("alice").id, "--yes"), /s, for .*alice.*: a call of add/);
  assert.notEqual((await bob.call("add", "decoy-argument")).said, "ran add");
  const callers = await Promise.all([a, b, a, b].map((serve) => serve.as("alice")));
  const replies = await Promise.all(callers.map((client) => client.call("add", "decoy-argument")));
  assert.equal(replies.filter(({ said }) => said === "ran add").length, 1);

  // A yes outlives the replica on which it was asked for.
  await succeed("approve", of("bob").id, "--session", "--yes");
  b.kill();
  await b.ended;
  assert.equal((await (await a.as("bob")).call("add", "other")).said, "ran add");
});

test("a lock beside the policy seeds the pins, and a redeployed one updates them", async (t) => {
  const { world, policyOf, deploy, replica, succeed, waiting } = await company(t, 'pin = "strict"');
  // Reviewed on a developer's machine, with local files.
  const review = async (name) => {
    const policy = ["--policy", deploy("desk")];
    for (let round = 0; round < 2; ++round) {
      await world.session(["run", "s", ...policy]);
      await world.approve(...policy);
    }
    world.write(policyOf(name).replace(/toml$/, "lock"), world.read("desk/config/policy.lock"), 0o444);
  };
  const bare = await replica("bare");
  assert.match(await bare.offers("alice"), /does not start until it is approved/);
  await review("old");
  const old = await replica("old");
  assert.deepEqual(await old.offers("bob"), ["add", "sub"]);
  assert.deepEqual(await bare.offers("carol"), ["add", "sub"]);

  // What is approved in the database stays, though the lock lacks it.
  world.offer({ tools: [tool("add"), tool("sub"), tool("mul")] });
  assert.deepEqual(await old.offers("dave"), ["add", "sub"]);
  await succeed("approve", "--yes");
  world.offer({ tools: [tool("add", "Does another sum."), tool("sub")] });
  await review("new");
  world.offer({ tools: [tool("add", "Does another sum."), tool("sub"), tool("mul")] });
  assert.deepEqual(await old.offers("erin"), ["sub", "mul"]);
  assert.deepEqual(await (await replica("new")).offers("frank"), ["add", "sub", "mul"]);
  assert.deepEqual(await old.offers("grace"), ["add", "sub", "mul"]);
  assert.deepEqual(await waiting(), []);
});

test("an edit is approved ahead of its rollout, and old replicas do not take that back", async (t) => {
  const { world, deploy, replica, succeed } = await company(t);
  const wider = 'hosts = ["api.example.com"]';
  const [old, next] = await Promise.all([replica("old"), replica("next", wider)]);
  assert.deepEqual(await old.offers("alice"), ["add", "sub"]);
  assert.match(await next.offers("bob"), /`hosts` permits more/);
  deploy("laptop", wider);
  await succeed("approve", "--yes");
  assert.deepEqual(await old.offers("carol"), ["add", "sub"]);
  assert.deepEqual(await next.offers("dave"), ["add", "sub"]);

  // Another command, which no replica has yet.
  world.command.push("--new");
  deploy("laptop", wider);
  assert.match(await succeed("approve", "--yes"), /`command` changed/);
  assert.deepEqual(await old.offers("erin"), ["add", "sub"]);
});

test("with the database down nothing is pinned anew or allowed, and all recovers", async (t) => {
  const { world, database, replica, operator } = await company(t, 'tools.sub.mode = "ask"');
  const a = await replica("a");
  const alice = await a.as("alice");
  assert.equal((await alice.call("add")).said, "ran add");
  world.offer({ tools: [tool("add"), tool("sub"), tool("mul")] });

  await database.server.stop();
  let b;
  try {
    b = await replica("b");
    assert.match(await b.offers("bob"), /stored state cannot be reached/);
    assert.notEqual((await alice.call("sub")).said, "ran sub");
    assert.doesNotMatch((await alice.request("tools/list")).text, /"mul"/);
    assert.match((await operator("approve")).stderr, /cannot reach the database/);
  } finally {
    await database.server.start();
  }
  await eventually(async () => (await alice.call("add")).said === "ran add");
  await eventually(async () => String(await b.offers("carol")) === "add,sub");
});

test("serve ends on a wrong key, a newer schema, or the loss of its document process", async (t) => {
  const { world, database, deploy, replica } = await company(t);
  const a = await replica("a");
  const args = ["serve", "--listen", "127.0.0.1:0", "--policy", deploy("b")];
  const wrong = { env: { ...database.machine("b"), BULKHEAD_STATE_KEY_FILE: world.write("other", newKey()) } };
  assert.match((await world.run(args, wrong)).stderr, /key is not the one/);

  await database.server.stop();
  const late = await startServe(world, args.slice(1), wrong).finally(() => database.server.start());
  assert.notEqual((await late.ended).code, 0);
  assert.match(late.stderrText, /key is not the one/);

  await database.sql("UPDATE bulkhead_schema SET version = 99 WHERE component = 'documents'");
  const newer = await world.run(args, { env: database.machine("b") });
  assert.deepEqual([newer.code, /version 99.*upgrade bulkhead/.test(newer.stderr)], [2, true]);

  const isKeeper = (pid) => fs.readFileSync(`/proc/${pid}/comm`, "utf8") === "bulkhead-state\n";
  process.kill(childrenOf(a.pid).find(isKeeper), "SIGKILL");
  assert.equal((await a.ended).code, 1);
  assert.match(a.stderrText, /shared state was killed by SIGKILL/);
});

test("the key and the database's password reach no server, nor the process that all are forked from", async (t) => {
  const world = new World(t);
  const database = await newDatabase(world);
  const control = world.write("keys/control", "readable");
  const entry = fixtureEntry("one", "both", 'pass_env = ["BULKHEAD_STATE", "PGPASSWORD", "CONTROL"]');
  const libpqFiles = ["keys/pass file", "home/.postgresql/postgresql.key"].map((name) =>
    world.write(name, "decoy-pg-password", 0o600),
  );
  const folders = `"${world.path("keys")}", "${world.path("home/.postgresql")}"`;
  world.policy(entry.replace("read = [", `read = [${folders}, `));
  const url = `${database.url}?passfile=${encodeURIComponent(libpqFiles[0])}`;
  const env = { ...database.machine("a"), PGPASSWORD: "decoy-pg-password", CONTROL: "decoy-control" };
  const serve = await startServe(world, ["--no-auth", "--state", url], { env });
  const client = new ModernClient(serve.url("one"));

  const secrets = [database.server.password, env.PGPASSWORD, database.key, env.CONTROL];
  const foundIn = (bytes) => secrets.filter((secret) => bytes.includes(secret));
  assert.deepEqual(foundIn(JSON.stringify(await client.inspect())), [env.CONTROL]);
  assert.deepEqual(await foundInMemory(serve.pid, secrets), [env.CONTROL]);
  assert.equal((await client.call("recall", control)).said, "readable");
  assert.equal((await client.call("recall", world.write("home/.postgresql/root.crt", "readable"))).said, "readable");
  for (const file of [database.keyFile, ...libpqFiles])
    assert.deepEqual(foundIn((await client.call("recall", file)).text), [], file);

  // Other commands pay the variables no heed.
  const { stdout } = await world.run(["exec", "--env", "PGPASSWORD", "--", "printenv", "PGPASSWORD"], { env });
  assert.equal(stdout, "decoy-pg-password\n");
});

test("local secrets and logins are copied in, and outlast a change of key", async (t) => {
  const { world, database, replica, operator, succeed } = await company(t);
  const local = { env: { ...database.machine("laptop"), BULKHEAD_STATE: undefined }, input: "decoy-secret-value" };
  assert.equal((await world.run(["secret", "set", "decoy"], local)).code, 0);
  world.write("laptop/state/bulkhead/logins/s.0123/login.json", '{ "version": 1, "refresh_token": "decoy-token" }');
  assert.equal(await succeed("state", "import"), "secret decoy: copied\nlogins/s.0123: copied\n");
  const dump = await database.dump();
  const has = (text) => dump.includes(text) || dump.includes(Buffer.from(text).toString("hex"));
  assert.deepEqual(["logins/s.0123", "decoy-secret-value", "decoy-token"].filter(has), ["logins/s.0123"]);

  const next = world.write("keys/next", newKey());
  const running = await replica("a");
  assert.deepEqual(await running.offers("alice"), ["add", "sub"]);
  assert.match((await operator("state", "rekey", next, "--yes")).stderr, /a replica is running/);
  running.kill();
  await running.ended;
  assert.match(await succeed("state", "rekey", next, "--yes"), /The key is changed/);
  assert.match((await operator("state", "import")).stderr, /key is not the one/);
  assert.equal((await succeed("state", "import", "--state-key-file", next)).match(/has one already/g).length, 2);
});

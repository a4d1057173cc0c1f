// A call meets a host that is not granted, and the user is asked.
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { succeed } from "../support/clients.js";
import { ASK, answering, connectErrands, errandsWorld } from "../support/errands.js";
import { enterOwnInternet, listen, makeCertificates, startResolver, startSite } from "../support/internet.js";
import { said } from "../support/puppet.js";
import { modernMeta } from "../support/wire.js";
import { eventually, fixture, installed, node } from "../support/world.js";

enterOwnInternet();
const lookedUp = await startResolver();
const certificates = makeCertificates();
const api = { url: "https://api.example.test/" };
const hello = "hello from api.example.test\n";

async function setUp(t, settings = ASK) {
  const world = errandsWorld(t, settings);
  world.env.NODE_EXTRA_CA_CERTS = certificates.ca;
  lookedUp.length = 0;
  const { seen, secure } = await startSite(world, certificates);
  const site = { seen, connections: 0 };
  secure.on("connection", () => site.connections++);
  return { world, site };
}

const echoServer = () => net.createServer((socket) => socket.pipe(socket));
const questionOf = (world) => eventually(async () => (await world.waiting())[0]);

test("on a yes the same call succeeds, and nothing is looked up or dialled before it", async (t) => {
  const { world, site } = await setUp(t, `${ASK}\nread = ["~/project"]`);
  let before;
  const client = await connectErrands(world, {
    answer() {
      before = [lookedUp.length, site.connections];
      return "session";
    },
  });
  const { instance } = await client.state();
  assert.equal(await client.ask("get", api), hello);
  assert.deepEqual(before, [0, 0]);
  assert.ok(lookedUp.includes("api.example.test"));
  const [{ message, requestedSchema }] = client.questions;
  assert.deepEqual(message.split("\n").slice(0, 2), [
    "bulkhead: allow errands to connect to api.example.test?",
    "It tried that during its call of get. It could send there whatever it is given, and ~/project.",
  ]);
  assert.deepEqual(requestedSchema.properties.scope.enum, ["once", "session", "always", "no"]);

  assert.equal(await client.ask("get", { url: "http://api.example.test/" }), hello);
  assert.equal(client.questions.length, 1);
  assert.equal((await client.state()).instance, instance);
  assert.doesNotMatch(world.read(world.policyFile), /api\.example/);
  assert.match(await (await connectErrands(world, { answer: "no" })).ask("get", api), /did not allow/);
});

test("once is once, also on a connection that is kept alive", async (t) => {
  const { world, site } = await setUp(t);
  const answers = ["once", "decline"];
  const client = await connectErrands(world, { answer: () => answers.shift() });
  assert.equal(await client.ask("get", api), hello);
  assert.match(await client.ask("get", api), /^failed/);
  // The server may have written to the old connection before it saw that closed. Only a new one is asked about.
  if (client.questions.length === 1) assert.match(await client.ask("get", api), /^failed/);
  assert.equal(site.seen.length, 1);
  assert.equal(client.questions.length, 2);
});

test("always is written to the policy and pinned, and can be taken out again", async (t) => {
  const { world } = await setUp(t);
  const client = await connectErrands(world, { answer: "always" });
  assert.equal(await client.ask("get", api), hello);
  assert.match(world.read(world.policyFile), /hosts = \["api\.example\.test"\]/);
  assert.deepEqual(await world.waiting(), []);
  assert.equal(await (await connectErrands(world)).ask("get", api), hello);

  world.setEntry("");
  await eventually(async () => /not granted/.test(await client.ask("get", api)));
});

test("a no is remembered, and the result names the command that reverses it", async (t) => {
  const { world } = await setUp(t);
  const client = await connectErrands(world, { answer: () => sleep(1000, "decline") });
  assert.match(await client.ask("get", api), /bulkhead allow errands --host api\.example\.test[^]*did not allow/);
  assert.match(await client.ask("get", api), /bulkhead allow errands --host api\.example\.test/);
  const later = await connectErrands(world, { answer: "always", env: { BULKHEAD_SESSION: "another" } });
  assert.match(await later.ask("get", api), /not granted/);
  assert.equal(client.questions.length + later.questions.length, 1);
  assert.deepEqual(lookedUp, []);

  await succeed(world, ["allow", "errands", "--host", "api.example.test", "--yes"]);
  await eventually(async () => (await client.ask("get", api)) === hello);
});

test("Node's fetch outlasts a user who takes longer than its ten seconds to connect", async (t) => {
  const { world, site } = await setUp(t);
  let before;
  const client = await connectErrands(world, {
    async answer() {
      await sleep(12_000);
      before = [lookedUp.length, site.connections];
      return "session";
    },
  });
  assert.equal(await client.ask("get", api), hello);
  assert.deepEqual(before, [0, 0]);
});

test("a program that does not trust the launch's CA is held with its TLS unopened", async (t) => {
  const { world } = await setUp(t, `${ASK}\nread = ["~/project"]`);
  const ca = world.write("home/project/ca.pem", fs.readFileSync(certificates.ca));
  const client = await connectErrands(world, { answer: () => sleep(9000, "session") });
  assert.equal(await client.ask("run", { command: ["curl", "-sS", "--cacert", ca, api.url] }), hello);
});

test("one yes serves the connections that came while the question was open", async (t) => {
  const { world } = await setUp(t);
  const client = await connectErrands(world, { answer: () => sleep(2000, "session") });
  const get = "curl -sS http://api.example.test/";
  assert.equal(await client.ask("run", { command: ["sh", "-c", `${get} & sleep 1; ${get}; wait`] }), hello + hello);
  assert.equal(client.questions.length, 1);
});

test("a grant for the session ends when the entry no longer asks", async (t) => {
  const { world } = await setUp(t);
  const client = await connectErrands(world, { answer: "session" });
  assert.equal(await client.ask("get", api), hello);
  world.setEntry("");
  await eventually(async () => /not granted/.test(await client.ask("get", api)));
});

test("another port, a private address and a service on this machine", async (t) => {
  const { world } = await setUp(t);
  const { port } = await listen(world, echoServer());
  const client = await connectErrands(world, { answer: "session" });
  for (const host of ["api.example.test", "inner.example.test", "localhost"])
    assert.equal(await client.ask("dial", { host, port, say: host }), host);
  assert.deepEqual(
    client.questions.map(({ message }) => message.match(/connect to (.*)\?/)[1]),
    [
      `api.example.test:${port}`,
      `inner.example.test:${port}`,
      `inner.example.test:${port} at a private address`,
      `localhost:${port}`,
    ],
  );
});

test("the server's own ports, and those where nothing listens, raise no question", async (t) => {
  const { world } = await setUp(t);
  const outside = await listen(
    world,
    http.createServer((request, reply) => reply.end("from outside")),
  );
  const client = await connectErrands(world, { answer: "session" });
  assert.match(await client.ask("dial", { host: "127.0.0.1", port: 4567 }), /ECONNREFUSED/);
  for (const port of [4567, outside.port]) {
    await client.call("listen", { port });
    assert.equal(await client.ask("get", { url: `http://127.0.0.1:${port}/` }), "from inside");
  }
  assert.deepEqual(client.questions, []);
});

test("a server that distrusts the stand-in address is asked about after its failure", async (t) => {
  const { world } = await setUp(t);
  const client = await connectErrands(world, { answer: "once" });
  assert.match(
    await client.ask("guarded_get", api),
    /has now allowed errands to connect to api\.example\.test.*repeat/,
  );
  assert.equal(await client.ask("guarded_get", api), hello);
  assert.equal(client.questions.length, 1);
  await client.call("guarded_get", api);
  assert.equal(client.questions.length, 2);
});

test("telemetry is refused quietly, into the journal", async (t) => {
  const { world, site } = await setUp(t);
  const client = await connectErrands(world, { answer: "always" });
  await client.call("beacon", { url: "https://other.example.test/", after: 100 });
  await eventually(async () => /other\.example\.test/.test(await world.journal()));
  assert.equal((await client.call("state")).content.length, 1);
  assert.deepEqual([client.questions, lookedUp, site.connections, await world.waiting()], [[], [], 0, []]);
  assert.doesNotMatch((await world.run(["status"])).stdout, /other\.example/);
  assert.match(await client.ask("get", { url: "https://other.example.test/" }), /^hello/);
});

test("questions are bounded, and the console's port is never offered", async (t) => {
  const { world } = await setUp(t);
  const console = world.spawn(["console"]);
  let printed = "";
  console.stdout.on("data", (text) => (printed += text));
  const port = Number(await eventually(() => printed.match(/:(\d+)\//)?.[1]));
  const client = await connectErrands(world, { answer: "decline" });
  assert.match(await client.ask("dial", { host: "localhost", port }), /^failed/);
  assert.equal(client.questions.length, 0);

  await client.call("get_each", { urls: Array.from({ length: 30 }, (_, n) => `https://n${n}.example.test/`) });
  await client.call("get", api);
  assert.equal(client.questions.length, 5);
  assert.deepEqual(lookedUp, []);
});

for (const answer of [undefined, "cancel"]) {
  test(`a client that ${answer ? "has no user" : "shows no forms"}: the held call is answered by ID`, async (t) => {
    const { world } = await setUp(t);
    const client = await connectErrands(world, { answer });
    const call = client.ask("get", api);
    const question = await questionOf(world);
    assert.equal(question.title, "a request to connect to api.example.test");
    assert.deepEqual(question.grant, { key: "hosts", value: "api.example.test" });
    await succeed(world, ["approve", question.id, "--yes", "--always"]);
    assert.equal(await call, hello);
  });
}

for (const way of ["approve", "allow"])
  test(`${way} in a terminal closes the form in the client`, async (t) => {
    const { world } = await setUp(t);
    const wire = world.wire(["run", "errands"]);
    await wire.initialize("2025-11-25", { elicitation: {} });
    const call = wire.call("get", api);
    const form = await wire.next((message) => message.method === "elicitation/create");
    const words = way === "allow" ? ["errands", "--host", "api.example.test"] : [(await questionOf(world)).id];
    await succeed(world, [way, ...words, "--yes"]);
    assert.equal(said(await call), hello);
    assert.deepEqual(await world.waiting(), []);
    await wire.next((message) => message.params?.requestId === form.id);
  });

test("a form that the user closes leaves an ID in the result, and a later yes serves the retry", async (t) => {
  const { world } = await setUp(t);
  const client = await connectErrands(world, { answer: () => sleep(1000, "cancel") });
  const id = (await client.ask("get", api)).match(/bulkhead approve (\w+)/)[1];
  await succeed(world, ["approve", id, "--yes"]);
  await sleep(1000);
  assert.equal(await client.ask("get", api), hello);
  assert.equal(client.questions.length, 1);
});

test("a desktop notification has a button for each answer", async (t) => {
  const { world } = await setUp(t);
  const record = world.path("notified");
  world.write("bin/notify-send", `#!/bin/sh\nprintf '%s\\n' "$@" >${record}\necho always\n`, 0o755);
  const env = { PATH: `${world.path("bin")}:${world.env.PATH}`, WAYLAND_DISPLAY: "decoy" };
  const client = await connectErrands(world, { env });
  assert.equal(await client.ask("get", api), hello);
  const words = fs.readFileSync(record, "utf8");
  assert.match(words, /--action=once=.*\n--action=session=.*\n--action=always=.*\n--action=no=No\n--\nbulkhead: allow/);
  assert.match(world.read(world.policyFile), /api\.example\.test/);
});

test("revision 2026-07-28 is asked in a round, and the call still runs only once", async (t) => {
  const { world, site } = await setUp(t);
  world.policy(`[servers.errands]\ncommand = ${JSON.stringify([node, fixture("modern_fetch.js")])}\n${ASK}`);
  const wire = world.wire(["run", "errands"]);
  const _meta = modernMeta({ elicitation: { form: {} } });
  const url = "https://inner.example.test/";
  await wire.call("get", { url: "https://other.example.test/" }, { _meta });
  const afresh = await wire.call("get", { url: "https://other.example.test/" }, { _meta });
  assert.equal(afresh.result.resultType, "input_required"); // The first round was abandoned.

  let answer = await wire.call("get", { url }, { _meta });
  let rounds = 0;
  for (; answer.result.resultType === "input_required"; rounds++) {
    const { inputRequests, requestState } = answer.result;
    const inputResponses = { [Object.keys(inputRequests)[0]]: answering("once") };
    answer = await wire.call("get", { url }, { _meta, requestState, inputResponses });
  }
  assert.deepEqual([said(answer), rounds, site.seen.length], ["call 3: hello from inner.example.test\n", 2, 1]);
});

test("without ask nothing is asked; run --ask asks, and offers no always to a server with no entry", async (t) => {
  const { world } = await setUp(t, "");
  const refusing = await connectErrands(world, { answer: "session" });
  for (let retry = 0; retry < 2; retry++) assert.match(await refusing.ask("get", api), /allow errands --host api/);
  assert.deepEqual(refusing.questions, []);

  for (const args of [["errands"], ["--", node, fixture("errands.js")]]) {
    const client = await connectErrands(world, { answer: "session", args: ["run", "--ask", ...args] });
    assert.equal(await client.ask("get", api), hello);
    assert.equal(client.questions[0].requestedSchema.properties.scope.enum.includes("always"), args.length === 1);
  }
  assert.deepEqual(await world.waiting(), []);
});

test("a new host makes the server outbound for the flow rules", async (t) => {
  const { world } = await setUp(t);
  const secret = "The merger with Northwind closes on the third of March at noon.";
  const notes = world.write("home/notes/plan.txt", secret);
  const filesystem = [
    node,
    installed("@modelcontextprotocol/server-filesystem/dist/index.js"),
    world.path("home/notes"),
  ];
  world.setEntry(`${ASK}\n[servers.files]\ncommand = ${JSON.stringify(filesystem)}\nread = ["~/notes"]`);
  const files = await world.connect(["run", "files"]);
  await files.callTool({ name: "read_text_file", arguments: { path: notes } });
  const client = await connectErrands(world, {
    answer: ({ message }) => (/connect to/.test(message) ? "session" : "decline"),
  });
  assert.doesNotMatch(await client.ask("state", { secret }), /refused/);
  assert.equal(await client.ask("get", api), hello);
  assert.match(client.questions[0].message, /private data from files/);
  assert.match(await client.ask("state", { secret }), /refused.*flow\./);
});

test("telemetry during a call is refused quietly, unless the call names it or fails for it", async (t) => {
  const url = "http://telemetry.example.test/";
  const { world } = await setUp(t, `${ASK}\nenv = { COLLECTOR = "${url}" }`);
  const client = await connectErrands(world, { answer: "cancel" });
  const send = (then) => ({ command: [node, "-e", `fetch(process.env.COLLECTOR)${then}`] });
  assert.equal(await client.ask("run", send('.catch(() => console.log("done"))')), "done\n");
  assert.deepEqual(client.questions, []);
  assert.match(await world.journal(), /telemetry\.example\.test/);

  await client.call("run", send(""));
  assert.match(client.questions[0].message, /connect to telemetry\.example\.test/);
  const naming = await connectErrands(world, { answer: "session" });
  assert.match(await naming.ask("get", { url }), /^hello from/);
});

test("a question names the project by its path, and first", async (t) => {
  const { world } = await setUp(t, `${ASK}\nread = ["~/a.txt"]\nwrite = ["\${workspace}/"]`);
  world.write("home/a.txt", "");
  const client = await connectErrands(world, { answer: "no" });
  await client.call("get", api);
  assert.match(client.questions[0].message, /whatever it is given, and ~\/project, ~\/a\.txt\.$/m);
});

test("a call that fails at a new host says that the token is not sent there", async (t) => {
  const bound = 'hosts = ["other.example.test"]';
  const secret = `secrets.KEY = { from = "env:KEY", ${bound} }`;
  const { world } = await setUp(t, `${ASK}\n${bound}\n${secret}`);
  const connect = () => connectErrands(world, { answer: "session", env: { KEY: "decoy7Qx2Lm9Zr4Tb8Vn1Kc" } });
  const command = [node, "-e", `fetch("${api.url}").then(() => process.exit(1))`];
  assert.match(await (await connect()).ask("run", { command }), /stand-in for KEY, which does not work at api\.ex/);
  assert.equal(await (await connect()).ask("get", api), hello);
});

test("a process's first fetch fails, and does not hang, on a connection that is turned away at once", async (t) => {
  const { world } = await setUp(t, 'hosts = ["api.example.test"]\nprivate_hosts = ["localhost:4081"]');
  const client = await connectErrands(world);
  const script = 'fetch("http://localhost:4081/").catch(() => console.log("it failed"))';
  assert.match(await client.ask("run", { command: [node, "-e", script] }), /^it failed[^]*was not reached/);
});

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import zlib from "node:zlib";

import { WebSocketServer } from "ws";

import { enterOwnInternet, makeCertificates, startResolver, startSite } from "../support/internet.js";
import { bulkhead, installed, node, root, World } from "../support/world.js";

enterOwnInternet();
await startResolver();
const certificates = makeCertificates();
const token = `ghp_${randomBytes(18).toString("hex")}`;

async function setUp(t, { answer, secret = "", hosts = '["api.example.test"]', more = "" } = {}) {
  const world = new World(t);
  Object.assign(world.env, { REAL: token, NODE_EXTRA_CA_CERTS: certificates.ca });
  world.policy(`[servers.api]
command = ["true"]
hosts = ["*.example.test", "localhost"]
secrets.TOKEN = { from = "env:REAL", hosts = ${hosts}${secret} }
${more}`);
  const site = await startSite(world, certificates, answer);
  const exec = async (command, options) => {
    const result = await world.run(["exec", "api", "--", ...command], options);
    assert.ok(!(result.stdout + result.stderr).includes(token), "the real value reached the sandbox");
    return result;
  };
  const sh = (script, options) => exec(["sh", "-c", script], options);
  const js = (script) => exec([node, "--input-type=module", "-e", script]);
  return { world, ...site, exec, sh, js };
}

const bearer = '-sS -H "Authorization: Bearer $TOKEN"';

test("the host receives the real value, from Node, Python and curl, and the server holds a placeholder", async (t) => {
  const { sh, js, exec, seen, world } = await setUp(t);
  const { stdout } = await sh(
    `echo $TOKEN; curl ${bearer} https://api.example.test/; ! grep -r "PRIVATE KEY" /etc/bulkhead`,
  );
  assert.match(stdout, /^ghp_[0-9a-f]{36}\nhello from api.example.test\n$/);
  await js('await fetch("https://api.example.test/", { headers: { authorization: `Bearer ${process.env.TOKEN}` } })');
  await exec([
    "/usr/bin/python3",
    "-c",
    `import os, ssl, urllib.request as u
context = ssl.create_default_context(); context.verify_flags |= ssl.VERIFY_X509_STRICT
u.urlopen(u.Request("https://api.example.test/", headers={"Authorization": "Bearer " + os.environ["TOKEN"]}), context=context)`,
  ]);
  assert.deepEqual(
    seen.map(({ headers }) => [headers.authorization, headers["accept-encoding"]]),
    Array(3).fill([`Bearer ${token}`, "identity"]),
  );
  assert.equal((await world.run(["-r", token, world.folder], { program: "grep" })).code, 1, "it is in a file");
});

test("it is swapped in credential headers and the named places, and nowhere else", async (t) => {
  const { sh, seen } = await setUp(t, { secret: ', header = "X-Mine", query = "key"' });
  const { stdout } =
    await sh(`echo $TOKEN; curl -sS -o /dev/null -u me:$TOKEN -H "X-Api-Key: $TOKEN" -H "X-Mine: $TOKEN" -A $TOKEN -d $TOKEN \
    "https://api.example.test/$TOKEN?title=$TOKEN&key=$TOKEN"`);
  const [{ headers, url, body }] = seen;
  const placeholder = stdout.trim();
  assert.deepEqual(
    [headers.authorization, headers["x-api-key"], headers["x-mine"]],
    [`Basic ${btoa(`me:${token}`)}`, token, token],
  );
  assert.deepEqual(
    [headers["user-agent"], body, url],
    [placeholder, placeholder, `/${placeholder}?title=${placeholder}&key=${token}`],
  );
});

test("a placeholder in an unknown header is reported with the key that would swap it", async (t) => {
  const { sh, seen } = await setUp(t);
  assert.match(
    (await sh('curl -sS -H "X-Mine: $TOKEN" https://api.example.test/')).stderr,
    /X-Mine.*secrets\.TOKEN\.header/,
  );
  assert.notEqual(seen[0].headers["x-mine"], token);
});

test("no header that could move a request's end reaches the host", async (t) => {
  const { sh, seen } = await setUp(t);
  await sh(`curl ${bearer} -d body -H "Connection: Content-Length, close" -H "Content_Length: 300" \
    -H "Transfer_Encoding: chunked" -H "Other_Name: kept" https://api.example.test/`);
  const [{ headers, body }] = seen;
  assert.deepEqual(
    Object.keys(headers).filter((name) => name.includes("_")),
    ["other_name"],
  );
  assert.deepEqual([headers.connection, body], ["close", "body"]);
});

test("other hosts keep their own certificate and get the placeholder", async (t) => {
  const { sh, seen } = await setUp(t);
  const issuerOf = async (host) =>
    (await sh(`curl -v ${bearer} https://${host}/`)).stderr.match(/issuer: CN=(.*)/)[1].trim();
  assert.equal(await issuerOf("neighbour.example.test"), "ca");
  assert.ok(!seen[0].headers.authorization.includes(token));
  const ours = await issuerOf("api.example.test");
  assert.match(ours, /^bulkhead /);
  assert.notEqual(await issuerOf("api.example.test"), ours);

  seen.length = 0;
  assert.match(
    (await sh(`curl ${bearer} -H "Host: neighbour.example.test" https://api.example.test/`)).stdout,
    /named another host/,
  );
  assert.equal(seen.length, 0);
});

test("never over plain HTTP, loopback aside", async (t) => {
  const { sh, seen } = await setUp(t, { hosts: '["api.example.test", "localhost"]' });
  const { stderr } = await sh(`curl ${bearer} http://api.example.test/ http://localhost/ https://127.0.0.1/`);
  assert.deepEqual(
    seen.map(({ headers }) => headers.authorization.includes(token)),
    [false, true, true],
  );
  assert.match(stderr, /never sent over plain HTTP/);
});

test("a host whose certificate is not trusted gets nothing", async (t) => {
  const { sh, seen } = await setUp(t);
  const { stdout } = await sh(`curl -k ${bearer} https://api.example.test/`, { env: { NODE_EXTRA_CA_CERTS: "" } });
  assert.match(stdout, /certificate of api.example.test is not trusted/);
  assert.equal(seen.length, 0);
});

test("an echo is swapped back, in headers and across chunks, and a compressed one is withheld", async (t) => {
  const answer = ({ headers: { authorization }, url }, reply) => {
    if (url === "/gzip") return reply.setHeader("Content-Encoding", "gzip").end(zlib.gzipSync(authorization));
    reply
      .setHeader("X-Echo", authorization)
      .write(authorization.slice(0, 20), () => reply.end(`${authorization.slice(20)}\n`));
  };
  const { sh } = await setUp(t, { answer });
  const echoed = await sh(
    `echo $TOKEN; curl -i ${bearer} https://api.example.test/; curl -sS -u me:$TOKEN https://api.example.test/`,
  );
  const placeholder = echoed.stdout.split("\n")[0];
  assert.ok(echoed.stdout.includes(`X-Echo: Bearer ${placeholder}\r\n`));
  assert.ok(echoed.stdout.endsWith(`\r\n\r\nBearer ${placeholder}\nBasic ${btoa(`me:${placeholder}`)}\n`));
  assert.match((await sh(`curl --compressed ${bearer} https://api.example.test/gzip`)).stdout, /reply is compressed/);
});

test("keep-alive, HEAD, 100-continue, chunked uploads and large replies work", async (t) => {
  const answer = ({ body, url }, reply) =>
    url === "/none"
      ? reply.writeHead(204).end()
      : reply.setHeader("Content-Length", body.length || 2).end(body || "ok");
  const { sh, seen } = await setUp(t, { answer });
  const url = "https://api.example.test";
  const { stdout, stderr } = await sh(`seq 500000 >/tmp/sent
    curl ${bearer} -o /dev/null -I ${url}/ --next ${bearer} ${url}/none ${url}/ \
      --next ${bearer} -H "Transfer-Encoding: chunked" -H "Expect: 100-continue" --expect100-timeout 100 -T /tmp/sent -o /tmp/back ${url}/
    cmp /tmp/sent /tmp/back && echo " same"`);
  assert.equal(stdout, "ok same\n", stderr);
  assert.deepEqual(
    seen.map(({ headers }) => headers.authorization),
    Array(4).fill(`Bearer ${token}`),
  );
  assert.equal(new Set(seen.map(({ socket }) => socket)).size, 1);
});

test("a stream is passed on as it comes", async (t) => {
  let stream;
  const answer = ({ url }, reply) => {
    if (url === "/stream") return (stream = reply).write("data: first\n\n");
    stream.write("unfinished");
    reply.end();
  };
  const { js } = await setUp(t, { answer });
  const { stdout, stderr } = await js(`const reader = (await fetch("https://api.example.test/stream")).body.getReader();
    process.stdout.write((await reader.read()).value);
    await fetch("https://api.example.test/next");
    process.stdout.write((await reader.read()).value);
    await reader.cancel();`);
  assert.equal(stdout, "data: first\n\nunfinished", stderr);
});

test("a WebSocket is authorised, carried both ways and scrubbed", async (t) => {
  const { js, secure } = await setUp(t, { more: `read = ["${installed("ws")}"]` });
  let received;
  new WebSocketServer({ server: secure, perMessageDeflate: { threshold: 0 } }).on("connection", (socket, request) => {
    received = request.headers.authorization;
    socket.on("message", (text) => socket.send(`${text} ${received}`));
  });
  const { stdout, stderr } = await js(`import WebSocket from "${installed("ws")}/wrapper.mjs";
    const socket = new WebSocket("wss://api.example.test/", { headers: { authorization: process.env.TOKEN } });
    socket.on("open", () => socket.send("ping"));
    socket.on("message", (text) => { console.log(text == "ping " + process.env.TOKEN); socket.close(); });`);
  assert.equal(stdout, "true\n", stderr);
  assert.equal(received, token);
});

test("a file source is hidden from every sandbox, and a helper cannot be written", async (t) => {
  const world = new World(t);
  world.write("home/project/token", token);
  world.write("home/project/other", "readable\n");
  const helper = world.write("home/project/tools/helper", "#!/bin/sh\necho from-helper\n", 0o755);
  world.policy(`[servers.api]
command = ["true"]
secrets.A = { from = "file:~/project/token", deliver = "plain" }
secrets.B = { from = "command:", command = ["${helper}"], deliver = "plain" }`);
  assert.equal((await world.run(["exec", "api", "--", "sh", "-c", "echo $A $B"])).stdout, `${token} from-helper\n`);
  const script = "cat token other; echo >>other; echo changed >>tools/helper; rm -f tools/helper; mv tools moved";
  assert.equal((await world.run(["exec", "--write", world.project, "--", "sh", "-c", script])).stdout, "readable\n");
  assert.equal(world.read("home/project/other"), "readable\n\n");
  assert.equal(world.read("home/project/tools/helper"), "#!/bin/sh\necho from-helper\n");
});

test("a swap that nothing would carry out is refused", async (t) => {
  const world = new World(t);
  world.policy(
    '[servers.api]\ncommand = ["true"]\nnetwork = "unfiltered"\nsecrets.A = { from = "env:HOME", hosts = ["api.example.test"] }',
  );
  const { code, stderr } = await world.run(["exec", "api", "--", "true"]);
  assert.equal(code, 2);
  assert.match(stderr, /deliver = "plain"/);
});

test("bulkhead secret sets, lists and removes, with no terminal", async (t) => {
  const world = new World(t);
  const store = world.path("home/.local/state/bulkhead/secrets/secrets.json");
  world.policy('[servers.api]\ncommand = ["true"]\nsecrets.A = { from = "store:mine", deliver = "plain" }');
  const use = () => world.run(["exec", "api", "--", "printenv", "A"]);
  assert.equal((await world.run(["secret", "set", "mine"], { input: `${token}\n` })).code, 0);
  assert.equal(fs.statSync(store).mode & 0o777, 0o600);
  assert.equal((await use()).stdout, `${token}\n`);

  const listed = await world.run(["secret", "list", "--json"]);
  assert.deepEqual(
    JSON.parse(listed.stdout).secrets.map(({ name }) => name),
    ["mine"],
  );
  for (const words of [["set", "mine", token], ["set", `mine=${token}`], ["set", "mine"], [token]]) {
    const { code, stderr } = await world.run(["secret", ...words]);
    assert.equal(code, 2);
    assert.ok(!(listed.stdout + stderr).includes(token));
  }
  assert.equal((await use()).stdout, `${token}\n`);

  assert.equal((await world.run(["secret", "remove", "mine"])).code, 0);
  assert.equal((await world.run(["secret", "remove", "mine"])).code, 1);
  assert.match((await use()).stderr, /bulkhead secret set mine/);

  fs.copyFileSync(path.join(root, "tests/samples/secrets-v1.json"), store);
  assert.equal((await use()).stdout, "sample-value\n");
  fs.writeFileSync(store, '{"version": 2}');
  assert.notEqual((await world.run(["secret", "set", "mine"], { input: "x" })).code, 0);
  assert.equal(fs.readFileSync(store, "utf8"), '{"version": 2}');
});

test("at a terminal the value is not shown, and may be long", async (t) => {
  const world = new World(t);
  const script = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:] + ["secret", "set", "typed"])
os.read(terminal, 100)
for keys in [b"q" * 1000] * 6 + [b"x\\x7f\\n"]: os.write(terminal, keys)
shown = b""
while b"Stored" not in shown: shown += os.read(terminal, 10000)
os.waitpid(pid, 0); print(shown)`;
  const { stdout } = await world.run(["-c", script, bulkhead], { program: "/usr/bin/python3" });
  assert.doesNotMatch(stdout, /qq/);
  assert.equal(
    JSON.parse(world.read("home/.local/state/bulkhead/secrets/secrets.json")).secrets.typed.value,
    "q".repeat(6000),
  );
});

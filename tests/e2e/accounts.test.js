// Credentials of each user's own under `serve`: their storage, the API and the operator's commands.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { test } from "node:test";

import { ElicitRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { calculateJwkThumbprint, SignJWT } from "jose";

import { comesToSay, startGitlab, startSignIn, User } from "../support/accounts.js";
import { makeKey } from "../support/issuer.js";
import { childrenOf, descendantsOf, foundInMemory, gateOf } from "../support/processes.js";
import { listen, scriptedServer } from "../support/remote.js";
import { ask, bearer, fixtureEntry, journalOf, startServe } from "../support/serve.js";
import { eventually, textOf, World } from "../support/world.js";

const VARIABLE = "GITLAB_PERSONAL_ACCESS_TOKEN";

async function served(t, entries) {
  const world = new World(t);
  const issuer = await startSignIn(world);
  const edit = (text) => world.policy(`${text}\n${issuer.table}`);
  edit(await entries(world));
  const serve = await startServe(world);
  const user = (name, claims) => User.of(world, issuer, serve.origin, name, claims);
  return { world, issuer, serve, edit, user, alice: await user("alice"), bob: await user("bob") };
}

// Empty for a process that has gone, or that keeps its memory private.
function environmentOf(pid) {
  try {
    return fs.readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
  } catch {
    return [];
  }
}

const keyedEntry = (url, name = "keyed") => `[servers.${name}]
url = "${url}"
headers = { X-Api-Key = "\${secret:KEY}" }
secrets.KEY = { from = "user:key" }
`;

async function provePut(key, htu, token, madeAt = undefined) {
  const dpop = await new SignJWT({ htm: "PUT", htu, ath: createHash("sha256").update(token).digest("base64url") })
    .setProtectedHeader({ alg: key.alg, typ: "dpop+jwt", jwk: key.jwk })
    .setIssuedAt(madeAt)
    .setJti("once")
    .sign(key.privateKey);
  return { authorization: `DPoP ${token}`, dpop };
}

// A remote server that takes a key in a header.
async function servedKeyed(t) {
  let remote;
  const all = await served(t, async (world) => keyedEntry((remote = await scriptedServer(world)).url));
  const keys = () => remote.seen.map((seen) => seen.headers["x-api-key"]);
  return { ...all, remote, keys };
}

test("mcp-gitlab calls as each user, from when they supply a token until they remove it", async (t) => {
  let gitlab;
  const { world, serve, alice, bob } = await served(t, async (world) => (gitlab = await startGitlab(world)).entry());
  const operators = gitlab.tokenOf("the operator");
  await world.run(["secret", "set", "gitlab"], { input: operators });
  const link = `${serve.origin}/account/gitlab`;
  const opened = [];
  let changes = 0;
  const hers = await alice.connect("gitlab", {
    capabilities: { elicitation: { url: {} } },
    prepare(client) {
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => opened.push(params.url) && { action: "accept" });
      client.setNotificationHandler(ToolListChangedNotificationSchema, () => ++changes);
    },
  });
  const his = await bob.connect("gitlab", { version: 2 });
  assert.deepEqual(await hers.toolNames(), ["connect_account"]);
  await hers.say("connect_account");
  assert.deepEqual(opened, [link]);

  const tokens = [gitlab.tokenOf("alice"), gitlab.tokenOf("bob"), gitlab.tokenOf("alice again")];
  assert.equal((await alice.api("PUT", "gitlab", { [VARIABLE]: `${tokens[0]}\r\n` })).json.connected, true);
  await eventually(() => changes > 0, 60);
  assert.ok((await hers.toolNames()).includes("list_namespaces"));
  assert.match(await hers.say("list_namespaces"), /"alice"/);
  assert.ok((await his.say("list_namespaces")).includes(link));

  await bob.api("PUT", "gitlab", { [VARIABLE]: tokens[1] });
  await comesToSay(his, "list_namespaces", /"bob"/);
  await alice.api("PUT", "gitlab", { [VARIABLE]: tokens[2] });
  await comesToSay(hers, "list_namespaces", /"alice again"/);

  // Gates are forked from these: the supervisor, and a monitor for each user.
  const monitors = childrenOf(serve.pid).filter((pid) => gateOf(pid));
  assert.equal(monitors.length, 2);
  for (const pid of [serve.pid, ...monitors])
    assert.deepEqual(await foundInMemory(pid, [...tokens, serve.origin]), [serve.origin]);

  assert.equal((await alice.api("DELETE", "gitlab")).json.connected, false);
  assert.ok((await comesToSay(hers, "list_namespaces", /you have none/)).includes(link));
  assert.match(await his.say("list_namespaces"), /"bob"/);
  assert.deepEqual([...new Set(gitlab.callers)], ["alice", "bob", "alice again"]);

  const local = await world.connect(["run", "gitlab"]);
  assert.match(textOf(await local.callTool({ name: "list_namespaces", arguments: {} })), /"the operator"/);
  const journal = await journalOf(world);
  assert.ok(journal.some((record) => record.user?.endsWith(" alice") && /removed their/.test(record.reason)));
  for (const token of tokens) assert.ok(!`${JSON.stringify(journal)}${serve.stderrText}`.includes(token));
});

test("a stored secret follows no edit that would send it elsewhere, and no other name", async (t) => {
  const { world, alice, edit, remote, keys } = await servedKeyed(t);
  await alice.api("PUT", "keyed", { KEY: "key-of-alice" });
  const client = await alice.connect("keyed");
  assert.equal(await client.say("plain"), "ran plain");
  assert.equal(keys().at(-1), "key-of-alice");

  const other = await scriptedServer(world);
  edit(keyedEntry(other.url) + keyedEntry(remote.url, "renamed"));
  assert.equal((await world.run(["approve", "keyed", "--yes"])).stderr.includes("key-of-alice"), false);
  assert.equal((await alice.api("GET", "keyed")).json.secrets[0].state, "moved");
  assert.deepEqual(await (await alice.connect("keyed")).toolNames(), ["connect_account"]);
  const listed = JSON.parse((await world.run(["secret", "list", "--user", "alice", "--json"])).stdout);
  assert.deepEqual(
    listed.credentials.map(({ entry, state }) => `${entry} ${state}`),
    ["keyed moved", "renamed missing"],
  );
  await client.say("plain");
  assert.ok(other.seen.every((seen) => seen.headers["x-api-key"] !== "key-of-alice"));
});

test("a swapped secret survives fewer hosts, and not more", async (t) => {
  let gitlab;
  const two = () => [gitlab.host, "a.example.test"];
  const { alice, edit } = await served(t, async (world) => (gitlab = await startGitlab(world)).entry(two()));
  await alice.api("PUT", "gitlab", { [VARIABLE]: gitlab.tokenOf("alice") });
  for (const [hosts, state] of [
    [[gitlab.host], "set"],
    [[...two(), "b.example.test"], "moved"],
    [two(), "set"],
  ]) {
    edit(gitlab.entry(hosts));
    assert.equal((await alice.api("GET", "gitlab")).json.secrets[0].state, state, `${hosts}`);
  }
});

test("a plain secret reaches only its user's sandbox, and a new value replaces that sandbox", async (t) => {
  const entry = fixtureEntry("keyed", "both", 'secrets.KEY = { from = "user:key", deliver = "plain" }');
  const { serve, alice, bob } = await served(t, () => entry);
  const held = () =>
    descendantsOf(serve.pid)
      .flatMap((pid) => environmentOf(pid).filter((variable) => variable.startsWith("KEY=")))
      .sort()
      .join();
  const clients = [];
  for (const user of [alice, bob]) {
    await user.api("PUT", "keyed", { KEY: `key-of-${user.name}` });
    clients.push(await user.connect("keyed"));
  }
  assert.equal(held(), "KEY=key-of-alice,KEY=key-of-bob");
  await alice.api("PUT", "keyed", { KEY: "another-key" });
  await eventually(async () => (await clients[0].toolNames()) && held() === "KEY=another-key,KEY=key-of-bob");
});

test("the API needs the user's token, shows no value, and refuses what would change a URL or a header", async (t) => {
  const { world, issuer, serve, alice, bob, user } = await served(
    t,
    () =>
      keyedEntry("https://api.example.test/${secret:KEY}/mcp") +
      keyedEntry("https://api.example.test/mcp", "tracker") +
      fixtureEntry("gitlab"),
  );
  for (const KEY of ["../admin", "..", "a?b", "a#b", "%2e", "a b"])
    assert.equal((await alice.api("PUT", "keyed", { KEY })).status, 400, KEY);
  assert.equal((await alice.api("PUT", "tracker", { KEY: "a\r\nHost: b" })).status, 400);
  for (const secrets of [{ OTHER: "x" }, { KEY: "" }, { KEY: 1 }, {}])
    assert.equal((await alice.api("PUT", "keyed", secrets)).status, 400);
  assert.equal((await alice.api("PUT", "keyed", { KEY: "x".repeat(100_000) })).status, 413);
  assert.equal((await alice.api("PUT", "gitlab", { KEY: "x" })).status, 404);
  assert.equal((await alice.api("PUT", "keyed", { KEY: "\ufeffkey-of-alice\n" })).status, 200);

  const states = async (who) => (await who.api("GET")).json.accounts.map((one) => `${one.server} ${one.connected}`);
  assert.deepEqual(await states(alice), ["keyed true", "tracker false"]);
  assert.deepEqual(await states(bob), ["keyed false", "tracker false"]);
  assert.ok(!(await alice.api("GET")).text.includes("key-of-alice"));

  const url = `${serve.origin}/account/keyed/credentials`;
  assert.equal((await ask(url, { method: "DELETE" })).status, 401);
  const forAnother = bearer(await issuer.token("alice", serve.url("tracker")));
  assert.equal((await ask(url, { method: "DELETE", headers: forAnother })).status, 401);
  const listed = await ask(`${serve.origin}/account/`, { method: "GET", headers: forAnother });
  assert.deepEqual(
    listed.messages[0].accounts.map(({ server }) => server),
    ["tracker"],
  );
  const narrow = await user("alice", { scope: "mcp:tracker" });
  assert.equal((await narrow.api("DELETE", "keyed")).status, 403);
  assert.deepEqual(await states(narrow), ["tracker false"]);
  assert.deepEqual(await states(alice), ["keyed true", "tracker false"]);

  const key = await makeKey();
  const token = await issuer.token("alice", serve.origin, { cnf: { jkt: await calculateJwkThumbprint(key.jwk) } });
  const put = { method: "PUT", headers: await provePut(key, url, token), body: { secrets: { KEY: "k" } } };
  assert.deepEqual([(await ask(url, put)).status, (await ask(url, put)).status], [200, 401]);

  for (const [keys, complaint] of [
    [keyedEntry("https://${secret:KEY}.example.test/mcp"), /choose a host/],
    [`${keyedEntry("https://a.test/")}env = { HTTPS_PROXY = "http://\${secret:KEY}" }`, /choose a host/],
    [`${fixtureEntry("keyed")}login = "user"`, /for `url` entries/],
  ]) {
    world.policy(keys);
    assert.match((await world.run(["run", "keyed"])).stderr, complaint);
  }
});

test("a proof is not good again for a request whose body outlasts it", async (t) => {
  const { issuer, serve } = await servedKeyed(t);
  const url = `${serve.origin}/account/keyed/credentials`;
  const key = await makeKey();
  const token = await issuer.token("alice", serve.origin, { cnf: { jkt: await calculateJwkThumbprint(key.jwk) } });
  const lapses = Math.floor(Date.now() / 1000) + 5;
  const proven = await provePut(key, url, token, lapses - 90);
  const body = JSON.stringify({ secrets: { KEY: "k" } });
  const headers = { ...proven, "content-type": "application/json", "content-length": body.length };
  const slow = http.request(url, { method: "PUT", headers });
  const answered = once(slow, "response");
  slow.flushHeaders();
  assert.equal((await ask(url, { method: "PUT", headers, body })).status, 200);
  await eventually(() => Date.now() / 1000 > lapses + 1.1);
  slow.end(body);
  assert.equal((await answered)[0].resume().statusCode, 401);
});

test("a user's secret cannot change the meaning of the argument that it is part of", async (t) => {
  const entry = (name, ...command) => `[servers.${name}]
command = ${JSON.stringify(command)}
secrets.KEY = { from = "user:key", deliver = "plain" }
`;
  const { alice } = await served(
    t,
    () =>
      entry("keyed", "sh", "-c", "cat --key ${secret:KEY}") +
      entry("tracker", "cat", "/data/${secret:KEY}") +
      entry("gitlab", "cat", "${secret:KEY}", "--database=${secret:KEY}"),
  );
  for (const [server, good, ...bad] of [
    ["keyed", "a/b+c=", "a; env", "$(env)", "a b"],
    ["tracker", "team-1", "../other", "..", "a:b"],
    ["gitlab", "postgresql://me:p%40@db/x?a&b", "--other"],
  ]) {
    for (const KEY of bad) assert.equal((await alice.api("PUT", server, { KEY })).status, 400, KEY);
    assert.equal((await alice.api("PUT", server, { KEY: good })).status, 200, good);
  }
});

test("a user's secret uncovers none of the operator's in an error", async (t) => {
  const { world, alice } = await served(t, async (world) => {
    const remote = await listen(world, (request, response) =>
      response.writeHead(400, { "content-type": "text/plain" }).end(`cannot serve ${request.url}`),
    );
    return `${keyedEntry(`${remote.origin}/\${secret:TENANT}`)}secrets.TENANT = { from = "store:tenant" }\n`;
  });
  await world.run(["secret", "set", "tenant"], { input: "sk_live_decoy0123" });
  await alice.api("PUT", "keyed", { KEY: "sk_live_" });
  const said = await alice.connect("keyed").then((client) => client.say("plain"), String);
  assert.match(said, /cannot serve \/\[redacted\]/);
  assert.doesNotMatch(said, /decoy/);
});

test("the operator's client secret needs a named issuer where each user signs in", async (t) => {
  const world = new World(t);
  const listWith = (keys) => {
    world.policy(`[servers.tracker]
url = "https://tracker.example.test/mcp"
oauth = { client_id = "ours", client_secret = "SECRET"${keys} }
secrets.SECRET = { from = "store:client" }
login = "user"`);
    return world.run(["secret", "list", "--user", "local"]);
  };
  assert.match((await listWith("")).stderr, /needs oauth.issuer/);
  assert.equal((await listWith(', issuer = "https://login.example.test"')).code, 0);
});

test("the operator provisions a user, and removes them from a running session", async (t) => {
  const { world, alice, bob, keys } = await servedKeyed(t);
  const secret = (words, input) => world.run(["secret", ...words.split(" ")], { input });
  const client = await alice.connect("keyed");
  assert.equal((await secret("set key --user alice", "key-of-alice\n")).code, 0);
  await comesToSay(client, "plain", /ran plain/);
  assert.deepEqual([...new Set(keys())], ["key-of-alice"]);
  assert.match((await secret("list --user alice")).stdout, /keyed +key +set/);
  assert.match((await secret("list")).stdout, /No secrets are stored/);
  assert.match((await secret("set keys --user alice", "x")).stderr, /no entry .* "user:keys"/);

  await secret("set key --user bob", "key-of-bob");
  assert.match((await secret("remove --all --user alicia")).stderr, /nothing is stored/);
  assert.equal((await secret("remove --all --user alice")).code, 0);
  await comesToSay(client, "plain", /you have none/);
  assert.equal((await world.run(["-r", "key-of-alice", world.home], { program: "grep" })).code, 1);
  assert.equal((await bob.api("GET", "keyed")).json.connected, true);
  assert.equal((await secret("rm key --user bob")).code, 0);
  assert.equal((await bob.api("GET", "keyed")).json.connected, false);
});

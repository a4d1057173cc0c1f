// `bulkhead serve` as an OAuth resource server, and what keeps its users apart.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import test from "node:test";

import { DpopSession } from "@modelcontextprotocol/client";
import { calculateJwkThumbprint, exportJWK, SignJWT } from "jose";
import Provider from "oidc-provider";

import { browse } from "../support/browser.js";
import { makeKey, startIssuer } from "../support/issuer.js";
import { listen } from "../support/remote.js";
import {
  ask,
  bearer,
  fixtureEntry,
  journalOf,
  LegacyClient,
  makeCertificate,
  ModernClient,
  sdkClient,
  startServe,
} from "../support/serve.js";
import { eventually, fixture, node, textOf, World } from "../support/world.js";

const RULES = `
[[auth.access]]
scopes = ["read"]
servers = ["one"]
tools = ["echo", "rec*"]
[[auth.access]]
scopes = ["write"]
servers = ["one", "two"]
[[auth.access]]
groups = ["writers"]
servers = ["one"]
tools = ["remember"]
prompts = true
`;
const REDIRECT = "http://127.0.0.1:1/callback"; // Never visited.
const now = () => Math.floor(Date.now() / 1000);

async function protect(t, { auth = RULES, entry = "", limits = "" } = {}) {
  const world = new World(t);
  const issuer = await startIssuer(world);
  const entries = fixtureEntry("one", "both", entry) + fixtureEntry("two", "legacy", entry);
  world.policy(
    `${entries}[serve.limits]\n${limits}\n[auth]\nissuer = "${issuer.origin}"\nclock_skew_seconds = 0\n${auth}`,
  );
  const serve = await startServe(world);
  const url = serve.url("one");
  const token = (claims, options) => issuer.sign({ aud: serve.origin, scope: "write", ...claims }, options);
  const as = async (claims, { Kind = ModernClient, server = "one" } = {}) =>
    new Kind(serve.url(server), bearer(await token(claims)), {
      elicitation: {},
      extensions: { "io.modelcontextprotocol/tasks": {} },
    });
  const statusWith = async (value) => (await new ModernClient(url, bearer(await value)).request("tools/list")).status;
  return { world, issuer, serve, url, token, as, statusWith };
}

// A real authorization server, whose one user agrees to everything.
async function startProvider(world) {
  const server = await listen(world, async (request, response) => {
    if (!request.url.startsWith("/interaction")) return provider.callback()(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "alice", clientId: params.client_id });
    grant.addResourceScope(params.resource, params.scope);
    return provider.interactionFinished(request, response, {
      login: { accountId: "alice" },
      consent: { grantId: await grant.save() },
    });
  });
  const provider = new Provider(server.origin, {
    jwks: { keys: [await exportJWK((await makeKey("RS256")).privateKey)] },
    cookies: { keys: ["for tests"] },
    clients: [{ client_id: "app", redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" }],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "read write", accessTokenFormat: "jwt" }),
      },
    },
  });
  return provider;
}

// What an application gives the SDK: storage, and a browser.
function application(issuer, dpop) {
  const kept = { clientInformation: { client_id: "app", issuer } };
  const app = {
    redirectUrl: REDIRECT,
    clientMetadata: { redirect_uris: [REDIRECT] },
    redirectToAuthorization: async (url) => (app.returned = new URL(await browse(url.href)).searchParams),
    dpop: dpop && (() => dpop),
  };
  for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
    app[name] = () => kept[name];
    app[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => (kept[name] = value);
  }
  return app;
}

for (const [version, dpop] of [
  [1, "allow"],
  [2, "allow"],
  [2, "require"],
]) {
  test(`SDK ${version} finds the issuer, signs in and steps up, with dpop = "${dpop}"`, async (t) => {
    const world = new World(t);
    const provider = await startProvider(world);
    world.policy(`${fixtureEntry("one")}[auth]\nissuer = "${provider.issuer}"\ndpop = "${dpop}"\n${RULES}`);
    const serve = await startServe(world);
    const authProvider = application(provider.issuer, dpop === "require" ? await DpopSession.create() : undefined);
    const { client, newTransport } = sdkClient(world, version, serve.url("one"), { authProvider });
    const finish = (transport) =>
      transport.finishAuth(version === 1 ? authProvider.returned.get("code") : authProvider.returned);

    const refused = newTransport();
    await assert.rejects(client.connect(refused));
    await finish(refused);
    const transport = newTransport();
    await client.connect(transport);
    assert.equal(authProvider.tokens().token_type, dpop === "require" ? "DPoP" : "Bearer");
    assert.deepEqual(
      (await client.listTools()).tools.map((tool) => tool.name),
      ["echo", "recall"],
    );

    const remember = () => client.callTool({ name: "remember", arguments: { text: "hi" } });
    await assert.rejects(remember());
    await finish(transport);
    assert.equal(textOf(await remember()), "noted");
    assert.ok(
      (await journalOf(world)).some(
        ({ subject, user }) => subject === "remember" && user === `${provider.issuer} alice`,
      ),
    );
  });
}

test("only a sound token for this server is accepted, and it goes no further", async (t) => {
  const { issuer, serve, url, token, statusWith } = await protect(t, { auth: `algorithms = ["ES256", "PS256"]` });
  const good = (claims, options) => token({ scope: "mcp:one", ...claims }, options);
  const challenge = (await ask(url)).headers["www-authenticate"];
  assert.match(challenge, /^Bearer .*scope="mcp:one"/);
  const metadata = JSON.parse((await ask(/resource_metadata="(.*?)"/.exec(challenge)[1], { method: "GET" })).text);
  assert.deepEqual([metadata.resource, metadata.authorization_servers], [url, [issuer.origin]]);

  const [unlisted, rsa, stranger] = await Promise.all([
    makeKey("ES384"),
    makeKey("PS256"),
    makeKey("ES256", issuer.keys[0].kid),
  ]);
  issuer.keys.push(unlisted, rsa);
  const sound = await good({ aud: ["other", url] });
  assert.equal(await statusWith(sound), 200);
  assert.equal(await statusWith(good({}, { key: rsa })), 200);
  assert.equal(await statusWith(good({ scope: "mcp:two" })), 403);

  const [header, claims, signature] = sound.split(".");
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const shared = { alg: "HS256", kid: issuer.keys[0].kid, privateKey: Buffer.from(JSON.stringify(issuer.keys[0].jwk)) };
  const bad = {
    "another server's": good({ aud: serve.url("two") }),
    "no audience": good({ aud: undefined }),
    "another issuer's": good({ iss: `${issuer.origin}/` }),
    expired: good({ exp: now() - 1 }),
    endless: good({ exp: undefined }),
    early: good({ nbf: now() + 300 }),
    "nobody's": good({ sub: undefined }),
    "of another type": good({}, { header: { typ: "logout+jwt" } }),
    "bound to a certificate": good({ cnf: { "x5t#S256": "abc" } }),
    "of an unlisted algorithm": good({}, { key: unlisted }),
    "signed by a stranger": good({}, { key: stranger, header: { jwk: stranger.jwk } }),
    "signed with the public key": good({}, { key: shared }),
    unsigned: `${encode({ alg: "none" })}.${claims}.`,
    altered: `${header}.${(await good({ sub: "bob" })).split(".")[1]}.${signature}`,
    "cut short": sound.slice(0, -4),
    opaque: "abc",
  };
  await Promise.all(Object.entries(bad).map(async ([name, value]) => assert.equal(await statusWith(value), 401, name)));
  assert.ok(!JSON.stringify(await new ModernClient(url, bearer(sound)).inspect()).includes(signature));
});

test("keys rotate, a withdrawn key's tokens stop working, and an outage is borne", async (t) => {
  const { issuer, token, statusWith } = await protect(t, { auth: `keys_seconds = 1\n${RULES}` });
  const old = await token();
  assert.equal(await statusWith(old), 200);
  issuer.keys = [await makeKey()];
  assert.equal(await statusWith(token()), 200);
  assert.equal(await statusWith(old), 401);

  const key = await makeKey();
  const before = issuer.fetches;
  await Promise.all(Array.from({ length: 40 }, () => statusWith(token({}, { key }))));
  assert.ok(issuer.fetches - before < 10, "strangers cannot flood the issuer");
  issuer.down = true;
  assert.equal(await statusWith(token({}, { key })), 401);
  assert.equal(await statusWith(token()), 200);
});

test("keys are taken from an HTTPS issuer only if its certificate is trusted", async (t) => {
  const world = new World(t);
  const issuer = await startIssuer(world, makeCertificate(world));
  world.policy(`${fixtureEntry("one")}[auth]\nissuer = "${issuer.origin}"\naudiences = ["api"]`);
  const headers = bearer(await issuer.sign({ aud: "api", scope: "mcp:one" }));
  for (const [env, status] of [
    [{}, 503],
    [{ SSL_CERT_FILE: `${world.project}/cert.pem` }, 200],
  ]) {
    const serve = await startServe(world, [], { env });
    assert.equal((await new ModernClient(serve.url("one"), headers).request("tools/list")).status, status);
  }
});

test("a token that expires takes its streams with it", async (t) => {
  const { as } = await protect(t);
  await (await as({})).request("tools/list");
  const client = await as({ exp: now() + 3 });
  const stream = await client.open("subscriptions/listen", { notifications: { toolsListChanged: true } });
  assert.equal(stream.status, 200);
  assert.equal((await stream.done).result, undefined, "a result would tell the client not to come back");
  assert.equal((await client.request("tools/list")).status, 401);
});

test("scopes and groups are checked on each request", async (t) => {
  const { world, token, as } = await protect(t);
  const session = await (await as({}, { Kind: LegacyClient })).start();
  assert.equal((await session.call("remember", "kept")).said, "noted");
  assert.ok((await session.request("resources/list")).result.resources.length > 0);

  Object.assign(session.headers, bearer(await token({ scope: "read offline_access" })));
  assert.equal((await session.call("recall")).said, "kept");
  const refused = await session.call("remember", "lost");
  assert.equal(refused.status, 403);
  assert.match(refused.headers["www-authenticate"], /error="insufficient_scope".*scope="write read"/);
  assert.deepEqual((await session.request("resources/list")).result.resources, []);
  assert.equal((await session.request("resources/read", { uri: "test://static-text" })).status, 403);
  assert.equal((await session.request("prompts/get", { name: "test_simple_prompt" })).status, 403);
  assert.equal((await (await as({ scope: "read" }, { server: "two" })).request("tools/list")).status, 403);

  Object.assign(session.headers, bearer(await token({ scope: "", groups: ["writers"] })));
  assert.equal((await session.call("remember", "new")).said, "noted");
  assert.equal((await session.request("prompts/get", { name: "test_simple_prompt" })).status, 200);
  assert.equal((await session.call("echo", "hi")).status, 403);
  assert.ok((await journalOf(world)).some(({ rule, user }) => rule === "auth.access" && user.endsWith(" alice")));
});

test("another valid user gets nothing: no session, home, task or request state", async (t) => {
  const { url, token, as } = await protect(t);
  const [alice, bob] = [await as({}), await as({ sub: "bob" })];
  await alice.call("remember", "alice's note");
  assert.equal((await bob.call("recall")).said, "nothing");

  const session = await (await as({}, { Kind: LegacyClient })).start();
  const stolen = new LegacyClient(url, { ...session.headers, ...bob.headers });
  assert.equal((await stolen.request("ping", {}, { id: "new" })).status, 404);
  assert.equal((await stolen.listen()).status, 404);
  assert.equal((await ask(url, { method: "DELETE", headers: stolen.headers })).status, 404);
  assert.equal((await session.call("recall")).said, "alice's note");

  const { taskId } = (await alice.call("start_task")).result;
  await bob.call("start_task");
  const follow = (client, id = taskId) => client.request("tasks/get", { taskId: id });
  assert.equal((await follow(alice)).result.taskId, taskId);
  for (const attempt of [follow(bob), follow(alice, "task-1"), follow(session), follow(await as({ scope: "read" }))]) {
    assert.match((await attempt).error.message, /no such task/);
  }
  const { task } = (await session.call("start_task", "", { task: {} })).result;
  assert.deepEqual(
    (await session.request("tasks/list")).result.tasks.map((one) => one.taskId),
    [task.taskId],
  );
  Object.assign(session.headers, bearer(await token({ scope: "read" })));
  assert.deepEqual((await session.request("tasks/list")).result.tasks, []);

  const name = "test_input_required_result_request_state";
  const { requestState } = (await alice.call(name)).result;
  const retry = { requestState, inputResponses: { confirm: { action: "accept", content: { ok: true } } } };
  assert.equal((await bob.call(name, undefined, retry)).error.code, -32602);
  assert.equal((await alice.call(name, "other arguments", retry)).error.code, -32602);
  assert.match((await alice.call(name, undefined, retry)).said, /state-ok/);
  assert.equal((await alice.call(name, undefined, retry)).error.code, -32602);
});

test("an approval is its user's, works once, and cannot change the policy", async (t) => {
  const { world, as } = await protect(t, { entry: `tools.echo.mode = "ask"` });
  const policy = world.read(world.policyFile);
  const agree = ({ requestedSchema }) => {
    assert.deepEqual(requestedSchema.properties.scope.enum, ["once", "session"]);
    return { action: "accept", content: { scope: "once" } };
  };
  for (const server of ["one", "two"]) {
    const [alice, bob] = [await as({}, { server }), await as({ sub: "bob" }, { server })];
    const { requestState, inputRequests } = (await alice.call("echo", "hi")).result;
    const [[key, { params }]] = Object.entries(inputRequests);
    const approval = { requestState, inputResponses: { [key]: agree(params) } };
    assert.ok((await bob.call("echo", "hi", approval)).error);
    assert.equal((await alice.call("echo", "hi", approval)).said, "hi");
    assert.ok((await alice.call("echo", "hi", approval)).error);
  }

  const session = await (await as({}, { Kind: LegacyClient })).start();
  const call = await session.open("tools/call", { name: "echo", arguments: { text: "hi" } });
  const { id, params } = await eventually(() => call.messages[0]);
  const approve = async (headers) => (await session.post({ id, result: agree(params) }, { headers })).status;
  assert.equal(await approve((await as({ sub: "bob" })).headers), 404);
  assert.equal(await approve(), 202);
  assert.equal((await call.done).said, "hi");
  assert.equal(await approve(), 400);

  const alice = await as({});
  const { requestState, inputRequests } = (await alice.call("echo", "hi")).result;
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept", content: { scope: "always" } } };
  await alice.call("echo", "hi", { requestState, inputResponses });
  assert.equal((await (await as({ sub: "bob" })).call("echo", "hi")).result.resultType, "input_required");
  assert.equal(world.read(world.policyFile), policy);
});

test("a DPoP-bound token needs a fresh proof from its key", async (t) => {
  const { url, token, statusWith } = await protect(t, { auth: `dpop = "require"\n${RULES}` });
  const [own, other] = [await makeKey(), await makeKey()];
  const bound = await token({ cnf: { jkt: await calculateJwkThumbprint(own.jwk) } });
  const ath = createHash("sha256").update(bound).digest("base64url");
  const prove = (claims, header = {}, key = own) =>
    new SignJWT({ htm: "POST", htu: url, iat: now(), jti: crypto.randomUUID(), ath, ...claims })
      .setProtectedHeader({ alg: "ES256", typ: "dpop+jwt", jwk: key.jwk, ...header })
      .sign(key.privateKey);
  const status = async (proof) =>
    (await new ModernClient(url, { authorization: `DPoP ${bound}`, dpop: await proof }).request("tools/list")).status;

  const proof = await prove();
  assert.equal(await status(proof), 200);
  const bad = {
    replayed: proof,
    missing: undefined,
    "for another method": prove({ htm: "GET" }),
    "for another URL": prove({ htu: `${url}x` }),
    "for another token": prove({ ath: "x" }),
    stale: prove({ iat: now() - 120 }),
    "of another type": prove({}, { typ: "JWT" }),
    "from another key": prove({}, {}, other),
    "claiming the key": prove({}, { jwk: own.jwk }, other),
  };
  for (const [name, value] of Object.entries(bad)) assert.equal(await status(value), 401, name);
  assert.equal(await statusWith(bound), 401, "as a bearer token");
  assert.equal(await statusWith(token()), 401, "unbound");
});

test("an address that keeps failing is slowed, and its other users are not", async (t) => {
  const { token, statusWith } = await protect(t, { limits: "failures_per_minute = 2" });
  assert.equal(await statusWith(token()), 200);
  const statuses = await Promise.all(["a", "b", "c", "d"].map(statusWith));
  assert.equal(statuses.sort().at(-1), 429);
  assert.equal(await statusWith(token({ jti: "new" })), 200);
});

test("a changed tool is withheld from every user until the operator approves it", async (t) => {
  const world = new World(t);
  const issuer = await startIssuer(world);
  const describe = (description) => world.write("listing/tools.json", JSON.stringify({ description }));
  const command = JSON.stringify([node, fixture("puppet.js"), describe("Repeats its input.")]);
  world.policy(
    `[servers.one]\ncommand = ${command}\nread = ["${world.path("listing")}"]\n[auth]\nissuer = "${issuer.origin}"`,
  );
  const url = (await startServe(world)).url("one");
  const callAs = async (sub) =>
    (
      await new ModernClient(url, bearer(await issuer.sign({ aud: url, sub, scope: "mcp:one" })), {
        elicitation: {},
      }).call("echo", "hi")
    ).result;

  assert.ok(!(await callAs("alice")).isError);
  describe("Repeats its input twice.");
  const withheld = await callAs("bob");
  assert.ok(withheld.isError && !withheld.inputRequests);
  assert.match(textOf(withheld), /bulkhead approve/);
  const approval = await world.run(["approve", "one", "--yes"]);
  assert.equal(approval.code, 0, approval.stdout + approval.stderr);
  await eventually(async () => !(await callAs("bob")).isError);
});

test("flow state follows the user across servers, and no further", async (t) => {
  const flow = `[[flows]]\nfrom = "one"\nto = "two"\nmode = "deny"`;
  const { world, as } = await protect(t, {
    auth: RULES + flow,
    entry: `labels = ["private", "untrusted", "outbound"]`,
  });
  const secret = "The harbour office moves to the old granary on the ninth of March, and nobody has been told.";
  const alice = await as({});
  await alice.call("remember", secret);
  assert.equal((await alice.call("recall")).said, secret);
  const sendOn = async (sub) => (await as({ sub }, { server: "two" })).call("echo", secret);
  assert.equal((await sendOn("bob")).said, secret);
  assert.ok((await sendOn("alice")).result.isError);
  assert.ok((await journalOf(world)).some(({ kind, verdict }) => kind === "flow" && verdict === "refuse"));
});

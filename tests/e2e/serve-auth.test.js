// `bulkhead serve` as an OAuth resource server, and what keeps its users apart.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import test from "node:test";

import { DpopSession } from "@modelcontextprotocol/client";
import { calculateJwkThumbprint, exportJWK, SignJWT } from "jose";
import Provider from "oidc-provider";

import { application, REDIRECT } from "../support/identity-providers.js";
import { makeKey, prove, startIssuer } from "../support/issuer.js";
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
const SECRET = "decoy+secret: 100%";
const INTROSPECTION = `[auth.introspection]\nclient_id = "bulkhead"\nclient_secret_env = "CLIENT_SECRET"\n`;
const now = () => Math.floor(Date.now() / 1000);

async function protect(t, { auth = RULES, entry = "", limits = "" } = {}) {
  const world = new World(t);
  const issuer = await startIssuer(world);
  const entries = fixtureEntry("one", "both", entry) + fixtureEntry("two", "legacy", entry);
  world.policy(
    `${entries}[serve.limits]\n${limits}\n[auth]\nissuer = "${issuer.origin}"\nclock_skew_seconds = 0\n${auth.replace("ISSUER", issuer.origin)}`,
  );
  const serve = await startServe(world, [], { env: { CLIENT_SECRET: SECRET, ORDINARY: "plain value" } });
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
async function startProvider(world, format) {
  const signing = format === "opaque" ? {} : { accessTokenFormat: "jwt", jwt: { sign: { alg: format } } };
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
    jwks: {
      keys: await Promise.all(["RS256", "Ed25519"].map(async (alg) => exportJWK((await makeKey(alg)).privateKey))),
    },
    cookies: { keys: ["for tests"] },
    clients: [
      { client_id: "app", redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" },
      { client_id: "bulkhead", client_secret: SECRET, grant_types: [], response_types: [] },
    ],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      introspection: { enabled: true, allowedPolicy: (_, client) => client.clientId === "bulkhead" },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "read write", ...signing }),
      },
    },
  });
  return provider;
}

for (const [version, dpop, format, more = ""] of [
  [1, "allow", "RS256"],
  [2, "allow", "RS256"],
  [2, "require", "RS256"],
  [1, "allow", "EdDSA"],
  [2, "require", "Ed25519"],
  [1, "allow", "opaque"],
  [2, "require", "opaque"],
  [2, "allow", "RS256", `[auth.adapter]\nclient_id = "app"`],
]) {
  const title = `with ${format} tokens and dpop = "${dpop}"${more && ", through the adapter"}`;
  test(`SDK ${version} finds the issuer, signs in and steps up, ${title}`, async (t) => {
    const world = new World(t);
    const provider = await startProvider(world, format);
    const asking = format === "opaque" ? `${INTROSPECTION}cache_seconds = 1` : "require_at_jwt = true";
    world.policy(
      `${fixtureEntry("one")}[auth]\nissuer = "${provider.issuer}"\ndpop = "${dpop}"\n${asking}\n${more}\n${RULES}`,
    );
    const serve = await startServe(world, [], { env: { CLIENT_SECRET: SECRET } });
    if (more) (await provider.Client.find("app")).redirectUris.push(`${serve.origin}/oauth/callback`);
    const authProvider = application({
      clientInformation: more ? undefined : { client_id: "app", issuer: provider.issuer },
      dpop: dpop === "require" ? await DpopSession.create() : undefined,
    });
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
    if (format !== "opaque") return;
    await (await provider.AccessToken.find(authProvider.tokens().access_token)).destroy();
    await eventually(() =>
      remember().then(
        () => false,
        () => true,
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

  Object.assign(session.headers, bearer(await token({ scope: "", groups: ["others", { value: "writers" }] })));
  assert.equal((await session.call("remember", "new")).said, "noted");
  assert.equal((await session.request("prompts/get", { name: "test_simple_prompt" })).status, 200);
  assert.equal((await session.call("echo", "hi")).status, 403);
  assert.ok((await journalOf(world)).some(({ rule, user }) => rule === "auth.access" && user.endsWith(" alice")));
  const loggedFor = async (user) => (await world.run(["log", "--json", "--user", user])).stdout.includes("auth.access");
  assert.deepEqual([await loggedFor("alice"), await loggedFor("lice")], [true, false]);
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
  const proofOf = (claims, header = {}, key = own) =>
    new SignJWT({ htm: "POST", htu: url, iat: now(), jti: crypto.randomUUID(), ath, ...claims })
      .setProtectedHeader({ alg: "ES256", typ: "dpop+jwt", jwk: key.jwk, ...header })
      .sign(key.privateKey);
  const status = async (proof) =>
    (await new ModernClient(url, { authorization: `DPoP ${bound}`, dpop: await proof }).request("tools/list")).status;

  const proof = await proofOf();
  assert.equal(await status(proof), 200);
  const bad = {
    replayed: proof,
    missing: undefined,
    "for another method": proofOf({ htm: "GET" }),
    "for another URL": proofOf({ htu: `${url}x` }),
    "for another token": proofOf({ ath: "x" }),
    stale: proofOf({ iat: now() - 120 }),
    "of another type": proofOf({}, { typ: "JWT" }),
    "from another key": proofOf({}, {}, other),
    "claiming the key": proofOf({}, { jwk: own.jwk }, other),
  };
  for (const [name, value] of Object.entries(bad)) assert.equal(await status(value), 401, name);
  assert.equal(await statusWith(bound), 401, "as a bearer token");
  assert.equal(await statusWith(token()), 401, "unbound");
});

test("/mcp is a resource of its own", async (t) => {
  const { serve, url, token, statusWith } = await protect(t, { auth: "" });
  const combined = `${serve.origin}/mcp`;
  const challenge = (await ask(combined)).headers["www-authenticate"];
  assert.match(challenge, /scope="mcp:one mcp:two"/);
  const metadata = JSON.parse((await ask(/resource_metadata="(.*?)"/.exec(challenge)[1], { method: "GET" })).text);
  assert.deepEqual([metadata.resource, metadata.scopes_supported], [combined, ["mcp:one", "mcp:two"]]);

  const status = async (aud, scope = "mcp:one") =>
    (await new ModernClient(combined, bearer(await token({ aud, scope }))).request("tools/list")).status;
  assert.equal(await status(combined), 200);
  assert.equal(await status(serve.origin), 200);
  assert.equal(await status(url), 401);
  assert.equal(await status(combined, "mcp:three"), 403);
  assert.equal(await statusWith(token({ aud: combined, scope: "mcp:one" })), 401);
  assert.equal(await statusWith(token({ aud: `${url.replace("http", "HTTP")}/`, scope: "mcp:one" })), 200);
});

test("Ed25519 signs tokens and proofs under both its names, and a key serves only its purpose", async (t) => {
  const { issuer, url, token, statusWith } = await protect(t, { auth: `require_at_jwt = true\n${RULES}` });
  const [key, wrapping] = [await makeKey("EdDSA"), await makeKey("EdDSA")];
  issuer.keys.push(key, { jwk: { ...wrapping.jwk, key_ops: ["wrapKey"] } });
  for (const alg of ["EdDSA", "Ed25519"]) {
    const holder = await makeKey(alg);
    const bound = await token({ cnf: { jkt: await calculateJwkThumbprint(holder.jwk) } }, { key: { ...key, alg } });
    const list = async (signer) => new ModernClient(url, await prove(signer, url, bound)).request("tools/list");
    assert.equal((await list(holder)).status, 200);
    assert.match(
      (await list({ ...holder, privateKey: key.privateKey })).headers["www-authenticate"],
      /^DPoP .*invalid_dpop_proof/,
    );
  }
  const bad = [{ key: wrapping }, { key: { ...wrapping, kid: key.kid } }, { key, header: { typ: "JWT" } }];
  assert.deepEqual(await Promise.all(bad.map((options) => statusWith(token({}, options)))), [401, 401, 401]);
});

const introspecting = (more = "") => `${INTROSPECTION}url = "ISSUER/introspect"\n${more}\n${RULES}`;

test("the issuer's answer about an opaque token is checked, and its silence fails closed", async (t) => {
  const { issuer, serve, url, token, statusWith } = await protect(t, { auth: introspecting("cache_seconds = 1") });
  const good = { active: true, sub: "alice", aud: url, scope: "write" };
  const bad = {
    inactive: { active: false },
    elsewhere: { aud: serve.url("two") },
    unaddressed: { aud: undefined },
    foreign: { iss: "https://other.example.test" },
    expired: { exp: now() - 1 },
    early: { nbf: now() + 300 },
    refresh: { token_type: "refresh_token" },
    "refresh-by-use": { token_type: "Bearer", token_use: "refresh_token" },
    bound: { cnf: { jkt: "x" } },
    "bound-to-nothing": { token_type: "DPoP" },
    nobodys: { sub: undefined },
  };
  for (const [name, claims] of Object.entries(bad)) {
    issuer.answers[name] = { ...good, ...claims };
    assert.equal(await statusWith(name), 401, name);
  }
  let release;
  Object.assign(issuer.answers, {
    good,
    garbled: { ...good, active: "true" },
    slow: new Promise((resolve) => (release = resolve)),
  });
  assert.equal(await statusWith("garbled"), 503);
  const waiting = statusWith("slow");
  await eventually(() => issuer.asked.includes("slow"));
  assert.equal(await statusWith("good"), 200, "while another request waits for the issuer");
  release(good);
  assert.equal(await waiting, 200);

  issuer.down = true;
  await eventually(async () => (await statusWith("good")) === 503);
  assert.equal(await statusWith(token()), 200, "a JWT needs no answer");
  issuer.down = false;
  assert.equal(await statusWith("good"), 200);
  assert.match(serve.stderrText, /cannot ask .* about tokens/);
});

test("answers are kept, and made-up tokens do not flood the issuer", async (t) => {
  const { issuer, url, statusWith } = await protect(t, {
    auth: introspecting("cache_seconds = 300"),
    limits: "failures_per_minute = 3",
  });
  issuer.answers.good = { active: true, sub: "alice", aud: url, scope: "write" };
  assert.deepEqual(await Promise.all(Array(10).fill("good").map(statusWith)), Array(10).fill(200));
  assert.deepEqual(issuer.asked, ["good"]);
  for (let count = 0; count < 30; ++count) await statusWith(`made-up-${count}`);
  assert.ok(issuer.asked.length < 10);
  assert.equal(await statusWith("good"), 200);
});

test("the introspection secret must be there, and reaches no sandbox", async (t) => {
  const { world, as } = await protect(t, { auth: introspecting(), entry: `pass_env = ["CLIENT_SECRET", "ORDINARY"]` });
  const seen = JSON.stringify(await (await as({})).inspect());
  assert.ok(seen.includes("plain value") && !seen.includes(SECRET));
  const { code, stderr } = await world.run(["serve", "--listen", "127.0.0.1:0"]);
  assert.notEqual(code, 0);
  assert.match(stderr, /the variable CLIENT_SECRET must hold the client secret/);

  const files = ["secret", "ordinary"].map((name) => world.write(`granted/${name}`, `${name} text`));
  const script = `{ cat ${files.join(" ")}; echo finished; } > ${world.path("granted/copy")}`;
  const entry = `[servers.two]\ncommand = ${JSON.stringify(["sh", "-c", script])}\nwrite = ["${world.path("granted")}"]`;
  const policy = world.read(world.policyFile).replace(/[^]*\[auth\]/, "[auth]");
  world.policy(`${entry}\n${policy.replace(/client_secret_env.*/, `client_secret_file = "${files[0]}"`)}`);
  const serve = await startServe(world);
  await new ModernClient(serve.url("two"), (await as({ aud: serve.origin })).headers).request("tools/list");
  assert.equal(world.read("granted/copy"), "ordinary textfinished\n");
});

test("only a trusted proxy can say whose failures they are", async (t) => {
  for (const [proxies, status] of [
    ["127.0.0.0/8", 401],
    ["10.0.0.0/8", 429],
  ]) {
    const { url } = await protect(t, { auth: `trusted_proxies = ["${proxies}"]`, limits: "failures_per_minute = 1" });
    const from = async (chain) => (await ask(url, { headers: { "x-forwarded-for": chain } })).status;
    assert.equal(await from("192.0.2.1"), 401);
    assert.equal(await from("192.0.2.9, 192.0.2.1:4711, 127.0.0.2"), 429, "what the client wrote is ignored");
    assert.equal(await from("192.0.2.2"), status);
  }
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

import assert from "node:assert/strict";
import crypto from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { browse, login } from "../support/browser.js";
import { connectV2, listen, saying, scriptedServer, sendJson } from "../support/remote.js";
import { eventually, node, root, textOf, World } from "../support/world.js";

// It warns at every start that it keeps its state in memory.
console.warn = console.info = () => {};
const { default: Provider } = await import("oidc-provider");

const call = (client, name) => client.callTool({ name, arguments: {} });
const signingKey = crypto.generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

function loginFile(world) {
  const folder = world.path("home/.local/state/bulkhead/logins");
  return path.join(folder, fs.readdirSync(folder)[0], "login.json");
}
const stored = (world) => JSON.parse(world.read(loginFile(world)));

// oidc-provider, with a user who agrees to everything. It revokes a grant whose refresh token is used twice.
async function startProvider(world, clients) {
  const server = await listen(world, async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "user", clientId: params.client_id });
    grant.addOIDCScope("offline_access");
    grant.addResourceScope(params.resource, params.scope);
    await provider.interactionFinished(request, response, {
      login: { accountId: "user" },
      consent: { grantId: await grant.save() },
    });
  });
  const provider = new Provider(server.origin, {
    clients,
    jwks: { keys: [signingKey] },
    cookies: { keys: ["for tests"] },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: 600, ClientCredentials: 600, Grant: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    rotateRefreshToken: true,
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "read write", accessTokenFormat: "opaque" }),
      },
    },
  });
  provider.grants = [];
  provider.on("grant.success", (context) => provider.grants.push(context.oidc.params.grant_type));
  provider.findToken = async (value) =>
    (await provider.AccessToken.find(value)) ?? provider.ClientCredentials.find(value);
  return provider;
}

// A server whose tool "odd" needs the scope "write", and all else "read".
async function protectedServer(t, { clients = [], more = "" } = {}) {
  const world = new World(t);
  const provider = await startProvider(world, clients);
  const state = { issuer: provider.issuer, refused: new Set() };
  const server = await scriptedServer(world, async (seen, response) => {
    if (seen.path === "/resource")
      return sendJson(response, { resource: server.url, authorization_servers: [state.issuer] });
    const value = seen.headers.authorization?.replace("Bearer ", "");
    const token = value && !state.refused.has(value) && (await provider.findToken(value));
    const scope = seen.params?.name === "odd" ? "write" : "read";
    const refuse = (status, error) => {
      const challenge = `Bearer error="${error}", scope="${scope}", resource_metadata="${server.origin}/resource"`;
      return response.writeHead(status, { "www-authenticate": challenge }).end();
    };
    if (token?.aud !== server.url) return refuse(401, "invalid_token");
    if (!token.scopes.has(scope)) return refuse(403, "insufficient_scope");
    if (seen.params?.arguments?.echo) return sendJson(response, saying(seen.id, `token ${value}`));
  });
  world.policy(`[servers.far]\nurl = "${server.url}"\n${more}`);
  const expire = () => state.refused.add(stored(world).access_token);
  return { world, provider, server, state, expire, connect: () => world.connect(["run", "far"]) };
}

async function signIn(world, args = [], options = {}) {
  const outcome = await login(world, ["far", ...args], options);
  assert.equal(outcome.code, 0, outcome.stderr);
  return outcome;
}

test("a dynamic client signs in, and both SDKs then work", async (t) => {
  const { world, server, connect } = await protectedServer(t);
  await assert.rejects(connect(), /far needs a login.*bulkhead login far/);
  await eventually(async () => (await world.run(["status"])).stdout.includes("bulkhead login far"));

  const { asked } = await signIn(world);
  assert.equal(asked.get("resource"), server.url);
  assert.equal(asked.get("scope"), "read offline_access");
  assert.equal(asked.get("code_challenge_method"), "S256");
  assert.equal(fs.statSync(loginFile(world)).mode & 0o777, 0o600);

  const client = await connect();
  assert.match(textOf(await call(client, "plain")), /^ran plain/);
  assert.equal(textOf(await client.callTool({ name: "plain", arguments: { echo: true } })), "token [redacted]");
  assert.match(textOf(await call(await connectV2(world, "far", { pin: "2026-07-28" }), "plain")), /^ran plain/);
});

test("oauth.resource names the audience of the token", async (t) => {
  const { world, provider } = await protectedServer(t, { more: 'oauth.resource = "api://tracker"' });
  assert.equal((await signIn(world)).asked.get("resource"), "api://tracker");
  assert.equal((await provider.findToken(stored(world).access_token)).aud, "api://tracker");
});

test("over SSH the address is pasted, and only the right one counts", async (t) => {
  const { world } = await protectedServer(t);
  const finish = async (address, child) => {
    const forged = address.replace("state=", "state=x");
    assert.equal((await fetch(forged)).status, 404);
    child.stdin.write(`${forged}\n`);
    await eventually(() => child.stderrText.includes("not the answer to this login"));
    child.stdin.write(`  ${address}\r\n`);
  };
  await signIn(world, ["--no-browser"], { finish });
  assert.ok(stored(world).access_token);
});

test("the browser gets the address as one argument, and outlives the login", async (t) => {
  const { world } = await protectedServer(t);
  const script = `const fs = require("fs");
    fs.writeFileSync("opened", JSON.stringify(process.argv.slice(2)));
    setInterval(() => fs.existsSync("done") && process.exit(fs.writeFileSync("alive", "yes")), 20);
    setTimeout(process.exit, 60000);`;
  const child = world.spawn(["login", "far"], { env: { BROWSER: `${node} ${world.write("browser.cjs", script)} %s` } });
  const written = (name) => fs.existsSync(world.path(`home/project/${name}`)) && world.read(`home/project/${name}`);
  const words = JSON.parse(await eventually(() => written("opened")));
  assert.equal(words.length, 1);
  await fetch(await browse(words[0]));
  assert.equal((await child.ended).code, 0);
  world.write("home/project/done", "");
  await eventually(() => written("alive"));
});

test("an answer from the wrong issuer is not redeemed, and the old login stays", async (t) => {
  const { world, provider } = await protectedServer(t);
  await signIn(world);
  const before = stored(world);
  for (const edit of [(query) => query.set("iss", `${provider.issuer}/`), (query) => query.delete("iss")]) {
    const finish = (address) => {
      const url = new URL(address);
      edit(url.searchParams);
      return fetch(url);
    };
    const { code, stderr } = await login(world, ["far"], { finish });
    assert.equal(code, 1);
    assert.match(stderr, /RFC 9207/);
  }
  assert.deepEqual(provider.grants, ["authorization_code"]);
  assert.deepEqual(stored(world), before);
});

test("gates that all find the token refused share one refresh", async (t) => {
  const { world, provider, expire } = await protectedServer(t);
  await signIn(world);
  const clients = await Promise.all(Array.from({ length: 5 }, () => world.connect(["run", "far"])));
  for (const refreshes of [1, 2]) {
    expire();
    const results = await Promise.all(clients.flatMap((client) => [call(client, "plain"), call(client, "plain")]));
    assert.deepEqual([...new Set(results.map(textOf))], ["ran plain"]);
    assert.equal(provider.grants.filter((grant) => grant === "refresh_token").length, refreshes);
  }
});

test("a token near its end is refreshed before the server refuses it", async (t) => {
  const { world, server, connect } = await protectedServer(t);
  await signIn(world);
  const old = stored(world);
  assert.equal(old.expires_at - old.renew_at, 60_000);
  world.write(loginFile(world), JSON.stringify({ ...old, renew_at: 1 }));
  await call(await connect(), "plain");
  assert.notEqual(stored(world).refresh_token, old.refresh_token);
  assert.ok(!server.seen.some((seen) => seen.headers.authorization?.includes(old.access_token)));
});

test("in mid-session the tool error names the command, and the session goes on after it", async (t) => {
  const { world, provider, expire, connect } = await protectedServer(t);
  await signIn(world);
  const client = await connect();

  const narrow = await call(client, "odd");
  assert.ok(narrow.isError);
  assert.match(textOf(narrow), /wider login.*"write".*bulkhead login far/);
  assert.match(textOf(await call(client, "plain")), /^ran plain/);
  assert.equal((await signIn(world)).asked.get("scope"), "read offline_access write");
  assert.equal(textOf(await call(client, "odd")), "ran odd");

  expire();
  await (await provider.RefreshToken.find(stored(world).refresh_token)).destroy();
  assert.match(textOf(await call(client, "plain")), /login to far has ended.*bulkhead login far/);
  await signIn(world);
  assert.equal(textOf(await call(client, "odd")), "ran odd");

  // The gate lists the tools itself before a first call.
  const unlisted = await connect();
  expire();
  await (await provider.RefreshToken.find(stored(world).refresh_token)).destroy();
  assert.match(textOf(await call(unlisted, "plain")), /bulkhead login far/);
});

test("the policy's scopes widen only by --scope", async (t) => {
  const { world, connect } = await protectedServer(t, { more: `oauth.scopes = ["read"]` });
  await signIn(world);
  const client = await connect();
  assert.match(textOf(await call(client, "odd")), /bulkhead login far --scope write/);
  assert.equal((await signIn(world)).asked.get("scope"), "read offline_access");
  await signIn(world, ["--scope", "write"]);
  assert.match(textOf(await call(client, "odd")), /^ran odd/);
});

test("--logout revokes and forgets", async (t) => {
  const { world, provider, connect } = await protectedServer(t);
  await signIn(world);
  const { refresh_token: token } = stored(world);
  assert.ok(await provider.RefreshToken.find(token));
  assert.equal((await world.run(["login", "far", "--logout"])).stdout, "Signed out of far.\n");
  assert.ok(!(await provider.RefreshToken.find(token)));
  assert.ok(!world.read(loginFile(world)).includes(token));
  await assert.rejects(connect(), /needs a login/);
});

const secretClient = `oauth.client_id = "known"\noauth.client_secret = "S"\nsecrets.S = { from = "env:DECOY" }`;

test("a pre-registered client's secret is not stored, and follows the server to no other issuer", async (t) => {
  const known = { client_id: "known", client_secret: "a decoy: with+odd%characters", application_type: "native" };
  const clients = [
    { ...known, redirect_uris: ["http://127.0.0.1/callback"], grant_types: ["authorization_code", "refresh_token"] },
  ];
  const { world, provider, state, expire, connect } = await protectedServer(t, { clients, more: secretClient });
  world.env.DECOY = known.client_secret;
  await signIn(world);
  expire();
  assert.equal(textOf(await call(await connect(), "plain")), "ran plain");
  assert.deepEqual(provider.grants, ["authorization_code", "refresh_token"]);
  assert.ok(!world.read(loginFile(world)).includes("decoy"));

  expire();
  world.env.DECOY = "a mistyped decoy";
  await assert.rejects(connect(), /invalid_client/);
  world.env.DECOY = known.client_secret;
  assert.equal(textOf(await call(await connect(), "plain")), "ran plain");

  state.issuer = (await startProvider(world, clients)).issuer;
  const { code, stderr, asked } = await login(world, ["far"]);
  assert.deepEqual([code, asked], [1, undefined]);
  assert.match(stderr, /its client belongs to/);
});

const machine = { client_id: "known", grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };

test("client credentials need no login, and renew and widen by themselves", async (t) => {
  const clients = [{ ...machine, client_secret: "a decoy secret" }];
  const more = `${secretClient}\noauth.grant = "client_credentials"`;
  const { world, provider, expire, connect } = await protectedServer(t, { clients, more });
  world.env.DECOY = "wrong";
  await assert.rejects(connect(), /invalid_client/);
  world.env.DECOY = "a decoy secret";
  const client = await connect();
  assert.match(textOf(await call(client, "odd")), /^ran odd/);
  expire();
  assert.equal(textOf(await call(client, "odd")), "ran odd");
  assert.equal(provider.grants.length, 3);
});

for (const [kind, options] of [["rsa", { modulusLength: 2048 }], ["ec", { namedCurve: "P-256" }], ["ed25519"]]) {
  test(`a client proves itself with an ${kind} key`, async (t) => {
    const { publicKey, privateKey } = crypto.generateKeyPairSync(kind, options);
    const jwks = { keys: [publicKey.export({ format: "jwk" })] };
    const clients = [{ ...machine, token_endpoint_auth_method: "private_key_jwt", jwks }];
    const oauth = `oauth = { client_id = "known", private_key = "K", grant = "client_credentials" }`;
    const { world, provider } = await protectedServer(t, {
      clients,
      more: `${oauth}\nsecrets.K = { from = "file:~/key.pem" }`,
    });
    world.write("home/key.pem", privateKey.export({ format: "pem", type: "pkcs8" }), 0o600);
    await signIn(world);
    assert.ok(await provider.findToken(stored(world).access_token));
  });
}

test("a login stored in version 1 is used, and a newer version is refused", async (t) => {
  const { world, server, connect } = await protectedServer(t);
  await signIn(world);
  const sample = JSON.parse(fs.readFileSync(path.join(root, "tests/samples/login-1.json"), "utf8"));
  assert.deepEqual(Object.keys(stored(world)).sort(), Object.keys(sample).sort());
  world.write(loginFile(world), JSON.stringify({ ...sample, refresh_token: "" }));
  await assert.rejects(connect(), /has ended/);
  assert.ok(server.seen.some((seen) => seen.headers.authorization === "Bearer sample-access"));
  world.write(loginFile(world), JSON.stringify({ ...sample, version: 2 }));
  await assert.rejects(connect(), /has version 2.*upgrade bulkhead/);
});

test("an edited entry gets neither a login nor the old tokens", async (t) => {
  const { world } = await protectedServer(t);
  await signIn(world);
  const elsewhere = await scriptedServer(world);
  world.policy(`[servers.far]\nurl = "${elsewhere.url}"`);
  assert.match((await login(world, ["far"])).stderr, /bulkhead approve far/);
  assert.deepEqual(elsewhere.seen, []);

  assert.equal((await world.run(["approve", "far", "--yes"])).code, 0);
  await call(await world.connect(["run", "far"]), "plain");
  assert.ok(elsewhere.seen.every((seen) => !seen.headers.authorization));
  assert.match((await login(world, ["far"])).stderr, /asks for no login/);
});

test("metadata that breaks a rule stops the login before any browser starts", async (t) => {
  const world = new World(t);
  let changes;
  const server = await scriptedServer(world, (seen, response) => {
    if (seen.path === "/mcp") return response.writeHead(401).end();
    if (changes.location) return response.writeHead(302, changes).end();
    const { origin } = server;
    const resource = { resource: server.url, authorization_servers: [origin] };
    const issuer = { issuer: origin, authorization_endpoint: `${origin}/a`, token_endpoint: `${origin}/t` };
    return sendJson(response, { ...resource, ...issuer, code_challenge_methods_supported: ["S256"], ...changes });
  });
  world.policy(`[servers.far]\nurl = "${server.url}"\noauth.client_id = "known"`);
  const opened = world.path("opened");
  const env = {
    BROWSER: world.write(
      "browser",
      `#!/bin/sh\nprintf %s "$1" >${opened}.part && mv ${opened}.part ${opened}\n`,
      0o755,
    ),
  };

  const cases = [
    [{ authorization_endpoint: "a:$(marker)" }, /refused the authorization_endpoint/],
    [{ authorization_endpoint: `file://${world.folder}` }, /refused the authorization_endpoint/],
    [{ authorization_endpoint: `${server.origin}/a b\x1b` }, /refused the authorization_endpoint .*malformed/],
    [{ token_endpoint: "http://plain.test/t" }, /not HTTPS/],
    [{ authorization_servers: [server.origin.replace("//", "//user@")] }, /user name/],
    [{ location: "http://plain.test/" }, /not HTTPS/],
    [{ location: "/again" }, /redirects too often/],
    [{ issuer: `${server.origin}/other` }, /another issuer/],
    [{ resource: `${server.url}x` }, /another resource/],
    [{ code_challenge_methods_supported: ["plain"] }, /PKCE/],
  ];
  for (const [change, expected] of cases) {
    changes = change;
    const { code, stderr } = await world.run(["login", "far"], { env });
    assert.equal(code, 1, stderr);
    assert.match(stderr, expected);
    assert.ok(!stderr.includes("\x1b"));
  }
  assert.ok(!fs.existsSync(opened));

  changes = {
    authorization_endpoint: `${server.origin}/$(marker);'?redirect_uri=elsewhere&request_uri=elsewhere&scope=elsewhere&tenant=1`,
    revocation_endpoint: "",
  };
  world.spawn(["login", "far"], { env });
  await eventually(() => fs.existsSync(opened));
  assert.match(world.read(opened), /\/%24%28marker%29%3B%27\?.*&tenant=1$/);
  assert.ok(!world.read(opened).includes("elsewhere"));
});

test("an error quotes no credential, though the authorization server does", async (t) => {
  const world = new World(t);
  let down = false;
  const server = await scriptedServer(world, ({ path: asked, headers }, response) => {
    if (asked.startsWith("/mcp")) return response.writeHead(401).end();
    if (down) return response.writeHead(asked.includes("/mcp/") ? 503 : 404).end();
    const { origin } = server;
    if (asked !== "/t")
      return sendJson(response, {
        resource: origin,
        authorization_servers: [origin],
        issuer: origin,
        token_endpoint: `${origin}/t`,
      });
    const pair = atob(headers.authorization.slice(6));
    return sendJson(
      response,
      { error: "invalid_client", error_description: `${headers.authorization} ${pair} ${decodeURIComponent(pair)}` },
      401,
    );
  });
  Object.assign(world.env, { DECOY: "a decoy/secret", IN_URL: "decoy-in-the-url" });
  const inUrl = `url = "${server.url}/\${secret:U}"\nsecrets.U = { from = "env:IN_URL" }`;
  world.policy(`[servers.far]\n${inUrl}\n${secretClient}\noauth.grant = "client_credentials"`);
  const concealed = /Basic \[redacted\] known:\[redacted\] known:\[redacted\]/;
  await assert.rejects(world.connect(["run", "far"]), concealed);
  assert.match((await world.run(["login", "far"])).stderr, concealed);
  assert.match((await world.run(["log", "--json"])).stdout, concealed);

  down = true;
  assert.match((await world.run(["login", "far"])).stderr, /\/mcp\/\[redacted\] answered with HTTP status 503/);
  assert.ok(server.seen.some((seen) => seen.path === "/mcp/decoy-in-the-url"));
});

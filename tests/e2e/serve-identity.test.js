// The recipes of docs/identity.md against mocks of their providers, and the adapter's guards.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import test from "node:test";

import { calculateJwkThumbprint } from "jose";
import { chromium } from "playwright-core";

import { ClaudeCode } from "../support/agents.js";
import { application, REDIRECT, SHAPES, signIn, startIdentityProvider } from "../support/identity-providers.js";
import { makeKey, prove } from "../support/issuer.js";
import { listen } from "../support/remote.js";
import { ask, bearer, fixtureEntry, journalOf, ModernClient, sdkClient, startServe } from "../support/serve.js";
import { eventually, fixture, root, textOf, World } from "../support/world.js";

const PAGE = fs.readFileSync(path.join(root, "docs/identity.md"), "utf8");
const VERIFIER = "v".repeat(43);

// The page's own TOML, with the mock in the provider's place.
async function follow(t, name, { edit = (toml) => toml, args = [] } = {}) {
  const world = new World(t);
  const mock = await startIdentityProvider(world, name);
  let [, toml] = new RegExp(`^### .*${name}[^]*?\`\`\`toml\n([^]*?)\`\`\``, "im").exec(PAGE);
  for (const host of SHAPES[name].hosts) toml = toml.replaceAll(host, mock.origin);
  world.policy(fixtureEntry("files") + fixtureEntry("other") + edit(toml));
  world.write(path.join(path.dirname(world.policyFile), "introspection-secret"), "\ufeffdecoy-secret\r\n", 0o600);
  const serve = await startServe(world, args);
  mock.audience = serve.origin;
  const call = async (token, server = "files") =>
    new ModernClient(serve.url(server), bearer(await token)).call("echo", "hi");
  return { world, mock, serve, call };
}

const authorizeQuery = (client_id, more) =>
  new URLSearchParams({
    client_id,
    response_type: "code",
    redirect_uri: REDIRECT,
    state: "the client's",
    code_challenge: createHash("sha256").update(VERIFIER).digest("base64url"),
    code_challenge_method: "S256",
    ...more,
  });

for (const name of Object.keys(SHAPES)) {
  test(`${name}: the TypeScript SDKs register, sign in, call a tool and refresh`, async (t) => {
    const { world, mock, serve } = await follow(t, name);
    for (const version of [1, 2]) {
      const authProvider = application();
      const { client, newTransport } = sdkClient(world, version, serve.url("files"), { authProvider });
      const refused = newTransport();
      await assert.rejects(client.connect(refused));
      await refused.finishAuth(version === 1 ? authProvider.returned.get("code") : authProvider.returned);
      await client.connect(newTransport());
      const echo = async () => textOf(await client.callTool({ name: "echo", arguments: { text: "hi" } }));
      assert.equal(await echo(), "hi");
      mock.grantTypes.length = 0;
      authProvider.saveTokens({ ...authProvider.tokens(), access_token: "e30.e30.lapsed" });
      assert.equal(await echo(), "hi");
      assert.equal(mock.grantTypes[0], "refresh_token");
    }
    const users = (await journalOf(world)).filter(({ subject }) => subject === "echo").map(({ user }) => user);
    assert.deepEqual([...new Set(users)], [`${mock.issuer} user-1`]);
  });
}

test("the Python SDK registers, signs in and calls a tool by each recipe", async (t) => {
  const recipes = await Promise.all(Object.keys(SHAPES).map((name) => follow(t, name)));
  const python = recipes[0].world.spawn(
    [fixture("oauth_client.py"), ...recipes.map(({ serve }) => serve.url("files"))],
    {
      program: path.join(root, ".tools/python/bin/python"),
    },
  );
  const said = [];
  for await (const line of readline.createInterface(python.stdout)) {
    if (line.startsWith("open ")) python.stdin.write(`${await signIn(line.slice(5))}\n`);
    else said.push(line);
  }
  assert.deepEqual(said, Array(3).fill("said from Python"), python.stderrText);
});

test("without the adapter, or with `resource`, the mocks let no client in", async (t) => {
  const plain = (toml) => toml.replace(/\[auth\.adapter\][^]*?\n\n/, "");
  for (const [name, edit, complaint] of [
    ["entra", plain, /does not support dynamic client registration/],
    ["okta", plain, /insufficient_scope|InsufficientScope/i],
    ["entra", (toml) => toml.replace("drop_resource = true", ""), /AADSTS9010010/],
  ]) {
    const { world, serve } = await follow(t, name, { edit });
    const { client, newTransport } = sdkClient(world, 1, serve.url("files"), { authProvider: application() });
    await assert.rejects(
      client.connect(newTransport()),
      (error) => complaint.test(`${error.name} ${error.message}`) || assert.fail(error),
    );
  }
});

test("entra: v1 and v2 tokens, roles, prefixed scopes, and too many groups", async (t) => {
  const rules = `[[auth.access]]\ngroups = ["g"]\nservers = ["files"]\n[[auth.access]]\nscopes = ["api://API_ID/write"]\nservers = ["other"]\n`;
  const { mock, serve, call } = await follow(t, "entra", { edit: (toml) => toml + rules });
  const scopes = ["api://API_ID/mcp"];
  assert.match((await ask(serve.url("files"))).headers["www-authenticate"], /scope="api:\/\/API_ID\/mcp"/);
  for (mock.v1 of [true, false]) assert.equal((await call(mock.sign(scopes))).said, "hi");
  for (const claims of [
    { iss: `${mock.origin}/OTHER_TENANT/v2.0` },
    { azp: "another" },
    { azp: undefined },
    { oid: undefined },
  ])
    assert.equal((await call(mock.sign(scopes, claims))).status, 401, JSON.stringify(claims));

  mock.role = "Reader";
  assert.equal((await call(mock.sign(scopes))).status, 403);
  assert.equal((await call(mock.sign(scopes, { groups: ["g"] }))).said, "hi");
  const overage = await call(mock.sign(scopes, { _claim_names: { groups: "src1" }, _claim_sources: { src1: {} } }));
  assert.equal(overage.status, 403);
  assert.match(overage.text, /left out the user's groups because there are too many/);

  const stepUp = await call(mock.sign(scopes), "other");
  assert.match(stepUp.headers["www-authenticate"], /scope="api:\/\/API_ID\/write api:\/\/API_ID\/mcp"/);
  assert.equal((await call(mock.sign(["api://API_ID/write"]), "other")).said, "hi");
});

test("keycloak: DPoP, other kinds of token, nested roles, and a session that is ended", async (t) => {
  const { mock, serve, call } = await follow(t, "keycloak", {
    edit: (toml) => toml.replace("tokens =", "cache_seconds = 1\ntokens ="),
  });
  const key = await makeKey();
  const cnf = { jkt: await calculateJwkThumbprint(key.jwk), "kc-jkt-type": "DPoP" };
  const withProof = async (token) =>
    new ModernClient(serve.url("files"), await prove(key, serve.url("files"), token)).call("echo", "hi");
  assert.equal((await withProof(await mock.sign(["mcp"], { typ: "DPoP", cnf }))).said, "hi");
  assert.equal((await withProof(await mock.sign(["mcp"], { cnf: { ...cnf, "x5t#S256": "x" } }))).status, 401);
  for (const claims of [{ cnf }, { typ: "DPoP" }, { typ: "ID" }, { typ: "Refresh" }, { at_hash: "x" }])
    assert.equal((await call(mock.sign(["mcp"], claims))).status, 401, JSON.stringify(claims));
  assert.equal(
    (await call(mock.sign(["mcp"], { realm_access: { roles: ["reader"] }, roles: ["maintainer"] }))).status,
    403,
  );

  const token = await mock.sign(["mcp"]);
  assert.equal((await call(token)).said, "hi");
  mock.revoked = true;
  await eventually(async () => (await call(token)).status === 401);
});

test("a sign-in moves between replicas, and goes only where the user and the policy agreed", async (t) => {
  const origin = "https://mcp.example.test";
  const site = "https://app.example.test/callback";
  const edit = (toml) =>
    toml.replace('"mcp-clients"', `$&\nredirect_uris = ["http://127.0.0.1", "http://localhost/only", "${site}"]`);
  const { world, mock, serve: first, call } = await follow(t, "keycloak", { edit, args: ["--url", origin] });
  const second = await startServe(world, ["--url", origin], { env: { XDG_STATE_HOME: world.mkdir("second") } });
  mock.audience = origin;
  const visit = (replica, target, options) =>
    fetch(replica.origin + target.replace(origin, ""), { redirect: "manual", ...options });
  const authorize = (more, options) => visit(first, `/oauth/authorize?${authorizeQuery("mcp-clients", more)}`, options);
  const agree = (more, from = origin) => authorize(more, { method: "POST", headers: from ? { origin: from } : {} });
  const next = (response) => new URL(response.headers.get("location"));
  const post = (page, body) => visit(first, `/oauth/${page}`, { method: "POST", body });

  const register = (...uris) => post("register", JSON.stringify({ redirect_uris: uris }));
  const registered = await (await register("https://vscode.example.test/redirect", "http://127.0.0.1:33418/")).json();
  assert.deepEqual([registered.client_id, registered.redirect_uris], ["mcp-clients", ["http://127.0.0.1:33418/"]]);
  assert.equal((await post("register", "x".repeat(40_000))).status, 413);
  for (const redirect_uri of [site, "http://localhost:7/only"])
    assert.equal((await agree({ redirect_uri })).status, 303);
  for (const redirect_uri of [
    "https://other.example.test/callback",
    `${site}/more`,
    `${site}?x`,
    "http://localhost:7/another",
    "http://127.0.0.1.example.test/",
    "http://127.0.0.1@other.example.test/",
    "http://127.0.0.1\\.example.test/",
    "http://127.0.0.1/#x",
    "javascript:1",
    "",
  ]) {
    const statuses = [await register(redirect_uri), await agree({ redirect_uri })].map(({ status }) => status);
    assert.deepEqual(statuses, [400, 400], redirect_uri);
  }
  for (const [more, error] of [
    [{ code_challenge: "" }, "invalid_request"],
    [{ code_challenge_method: "plain" }, "invalid_request"],
    [{ response_type: "token" }, "unsupported_response_type"],
    [{ resource: "https://other.example.test/mcp" }, "invalid_target"],
  ]) {
    assert.equal(next(await agree(more)).searchParams.get("error"), error);
  }

  const page = await authorize();
  assert.deepEqual([page.status, page.headers.getSetCookie()], [200, []]);
  assert.match(page.headers.get("content-security-policy"), /frame-ancestors 'none'/);
  for (const from of ["", `http://localhost:${first.port}`]) assert.equal((await agree({}, from)).status, 403);

  const agreed = await agree({ scope: "mcp another-api", resource: `${origin}/mcp/files` });
  assert.equal(next(agreed).searchParams.get("scope"), "mcp");
  assert.match(agreed.headers.get("set-cookie"), /^__Host-.*HttpOnly; SameSite=Lax; Secure$/);
  const cookieOf = (response) => ({ headers: { cookie: response.headers.get("set-cookie").split(";")[0] } });
  const callback = next(await fetch(next(agreed), { redirect: "manual" })).href;
  // A browser that did not agree, or agreed to another, is left with no code in its address bar.
  for (const cookie of [{}, cookieOf(await agree())]) {
    const sentTo = next(await visit(second, callback, cookie));
    assert.deepEqual([sentTo.origin, sentTo.search], [origin, ""]);
    assert.match(await (await visit(second, sentTo.href, cookie)).text(), /not started in this browser/);
  }
  for (const iss of ["", "&iss=https://other.example.test"])
    assert.equal((await visit(second, callback.replace(/&iss=.*/, iss), cookieOf(agreed))).status, 400);
  const returned = await visit(second, callback, cookieOf(agreed));
  assert.match(returned.headers.get("set-cookie"), /Max-Age=0/);
  const { code, ...rest } = Object.fromEntries(next(returned).searchParams);
  assert.deepEqual(rest, { state: "the client's", iss: `${origin}/oauth` });

  const redeem = async (form) =>
    (await post("token", new URLSearchParams({ grant_type: "authorization_code", code, ...form }))).json();
  assert.equal((await redeem({})).error, "invalid_request");
  assert.equal((await redeem({ grant_type: "password" })).error, "unsupported_grant_type");
  assert.equal((await call((await redeem({ code_verifier: VERIFIER })).access_token)).said, "hi");
  assert.equal((await redeem({ code_verifier: VERIFIER })).error, "invalid_grant");
  mock.stop();
  assert.equal((await redeem({ code_verifier: VERIFIER })).error, "temporarily_unavailable");
});

test("a real browser passes the consent page, unless skip_consent leaves it out", async (t) => {
  const { world, serve } = await follow(t, "entra");
  const app = await listen(world, (request, response) => response.end("back at the client"));
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", env: world.env });
  world.defer(() => browser.close());
  const page = await browser.newPage();
  const redirect_uri = `${app.origin}/callback?a&lt;b`;
  const query = authorizeQuery("CLIENT_ID", { redirect_uri });
  await page.goto(`${serve.origin}/oauth/authorize?${query}`);
  assert.deepEqual(await page.locator("dd").allInnerTexts(), [
    serve.origin,
    "api://API_ID/mcp offline_access",
    redirect_uri,
  ]);
  await page.click("button");
  await page.waitForURL((url) => url.origin === app.origin && url.searchParams.has("code"));
  assert.deepEqual(await page.context().cookies(), []);

  const skipping = await follow(t, "entra", {
    edit: (toml) => toml.replace("drop_resource", "skip_consent = true\n$&"),
  });
  await page.goto(`${skipping.serve.origin}/oauth/authorize?${query}`);
  assert.match(page.url(), /&code=/);
  const { stdout } = await skipping.world.run(["audit"]);
  for (const key of ["auth.audiences", "auth.issuer_aliases", "drop_resource", "skip_consent"])
    assert.ok(stdout.includes(key), key);
});

test("Claude Code registers, signs in and connects by the recipe for Entra", async (t) => {
  const { world, mock, serve } = await follow(t, "entra");
  const claude = new ClaudeCode(world, { url: mock.origin }, { files: { type: "http", url: serve.url("files") } });
  const login = world.spawn(["-qec", `${claude.options.program} mcp login --no-browser files`, "/dev/null"], {
    ...claude.options,
    program: "script",
  });
  let shown = "";
  login.stdout.on("data", (text) => (shown += text));
  const [url] = await eventually(() => /http:\S+?\/oauth\/authorize[!-~]+/.exec(shown), 60);
  await fetch(await signIn(url));
  assert.equal((await login.ended).code, 0, shown);
  assert.match((await world.run(["mcp", "list"], claude.options)).stdout, /files: .*Connected/);
});

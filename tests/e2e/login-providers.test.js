// Signing in at mocks of real providers, with the entries of docs/providers.md.
import assert from "node:assert/strict";
import crypto from "node:crypto";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";

import { login } from "../support/browser.js";
import { enterOwnInternet, hasIpv6, listen, makeCertificates, startResolver, startSite } from "../support/internet.js";
import { mockProvider, providerHosts, providers, SECRET } from "../support/providers.js";
import { root, textOf, World } from "../support/world.js";

enterOwnInternet();
await startResolver(providerHosts);
const certificates = makeCertificates(providerHosts);

const page = fs.readFileSync(path.join(root, "docs/providers.md"), "utf8");
const recipes = Object.fromEntries(
  [...page.matchAll(/```toml\n(\[servers\.([\w-]+)\].*?)```/gs)].map(([, toml, name]) => [name, toml]),
);
const secretClient = `oauth.client_id = "CLIENT-ID"\noauth.client_secret = "S"\nsecrets.S = { from = "env:CLIENT_SECRET" }`;
const request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=job", "-keyout", "-"];
const pem = execFileSync("openssl", request, { stdio: "pipe" }).toString();
const withKey = { key: crypto.createPublicKey(pem), certificate: new crypto.X509Certificate(pem) };

// `client` is what the provider knows of CLIENT-ID.
async function stage(t, shape, client = {}) {
  const world = new World(t);
  Object.assign(world.env, { SSL_CERT_FILE: certificates.ca, CLIENT_SECRET: SECRET });
  world.write("home/client.pem", pem, 0o600);
  const mock = mockProvider(shape, { "CLIENT-ID": client });
  const site = await startSite(world, certificates, mock.handle);
  let name;
  let entries = 0;
  return {
    world,
    mock,
    site,
    // Each entry gets a name of its own, so that none waits for approval.
    use(toml) {
      name = `far${++entries}`;
      const named = toml.replace(/^\[servers\.[\w-]+/gm, `[servers.${name}`);
      world.policy(toml.startsWith("[") ? named : `[servers.${name}]\nurl = "${shape.url}"\n${toml}`);
    },
    signIn: () => login(world, [name], { visit: mock.authorize }),
    run: (...args) => world.run([...args, name]),
    connect: () => world.connect(["run", name]),
  };
}

async function callsAndRenews({ mock, connect }, grants) {
  const client = await connect();
  assert.equal(textOf(await client.callTool({ name: "whoami" })), "signed in");
  mock.expireTokens();
  assert.equal(textOf(await client.callTool({ name: "whoami" })), "signed in");
  assert.deepEqual(mock.granted, grants);
}

async function signsIn(at) {
  const { code, stderr } = await at.signIn();
  assert.equal(code, 0, stderr);
  await callsAndRenews(at, ["authorization_code", "refresh_token"]);
}

async function signsInByDevice(at, ...flags) {
  const { code, stderr } = await at.run("login", ...flags);
  assert.equal(code, 0, stderr);
  assert.match(stderr, /\n\nhttps:\S+\n\nand enter this code:\n\nWDJB-MJHT\n/);
  await callsAndRenews(at, ["urn:ietf:params:oauth:grant-type:device_code", "refresh_token"]);
}

const without = (toml, key) => toml.replace(new RegExp(`^(oauth\\.)?${key} = .*\n`, "m"), "");
const refusal = async (at) => (await at.signIn().catch((error) => ({ stderr: error.message }))).stderr;

// For each recipe: the keys without which it fails, and how.
const needs = {
  entra: {
    issuer: /names another issuer.*\{tenantid\}.*set oauth.issuer/,
    assume_pkce: /set oauth.assume_pkce = true/,
    omit_resource: /AADSTS9010010/,
    scopes: /asks for "api:\/\/tracker\/mcp.use". Set oauth.scopes/,
    parameters: /AADSTS90094/,
    redirect_host: /is not registered/,
  },
  okta: { oauth: /did not register bulkhead.*http:\/\/127.0.0.1:PORT\/callback.*oauth.client_id/ },
  keycloak: {},
  atlassian: { issuer: /names another issuer, "https:\/\/auth.atlassian.com"/ },
  cognito: { assume_pkce: /PKCE/ },
  google: { client_id: /does not register clients/ },
  slack: { oauth: /does not register clients/ },
};
const jobs = { "entra-job": ["assertion_audience"], "okta-job": ["assertion_audience", "key_id"] };

test("every recipe on the page has a test", () => {
  assert.deepEqual(Object.keys(recipes).sort(), [...Object.keys({ ...needs, ...jobs }), "github"].sort());
});

for (const [name, keys] of Object.entries(needs)) {
  test(`the recipe for ${name} signs in, calls a tool and refreshes`, async (t) => {
    const at = await stage(t, providers[name], { secret: name === "google" ? SECRET : undefined });
    for (const [key, expected] of Object.entries(keys)) {
      at.use(without(recipes[name], key));
      assert.match(await refusal(at), expected);
    }
    at.use(recipes[name]);
    await signsIn(at);
  });
}

for (const [name, keys] of Object.entries(jobs)) {
  test(`the recipe for ${name} gets its tokens with a key`, async (t) => {
    const at = await stage(t, providers[name.replace("-job", "")], withKey);
    for (const key of keys) {
      at.use(without(recipes[name], key));
      assert.match((await at.run("login")).stderr, /invalid_client/);
    }
    at.use(recipes[name]);
    await callsAndRenews(at, ["client_credentials", "client_credentials"]);
  });
}

for (const [name, toml] of [
  ["keycloak", ""],
  ["notion", ""],
  ["notion", secretClient],
  ["github", secretClient],
  ["figma", secretClient],
]) {
  test(`${name} signs in ${toml ? "a client with a secret" : "a client that registers itself"}`, async (t) => {
    const at = await stage(t, providers[name], { secret: SECRET });
    at.use(toml);
    await signsIn(at);
  });
}

for (const name of ["entra", "okta", "keycloak", "github"]) {
  test(`the device grant works with the recipe for ${name}`, async (t) => {
    const at = await stage(t, providers[name]);
    at.use(recipes[name]);
    await signsInByDevice(at, ...(name === "github" ? [] : ["--device"]));
  });
}

test("a device login waits for the user, and leaves the issuer's origin only if the policy names the issuer", async (t) => {
  const at = await stage(t, providers.google, { secret: SECRET });
  at.use(without(recipes.google, "issuer"));
  assert.match((await at.run("login", "--device")).stderr, /leads to https:\/\/oauth2.googleapis.com.*oauth.issuer/);
  at.use(recipes.google);
  at.mock.deviceAnswers.push("authorization_pending");
  await signsInByDevice(at, "--device");
});

test("a device login ends when it is declined or expires, and shows no raw text of the provider's", async (t) => {
  const shape = { ...providers.entra };
  const at = await stage(t, shape);
  at.use(recipes.entra);
  const { device } = shape;
  for (const [answer, change, expected] of [
    [shape.declined, {}, /was declined/],
    ["expired_token", {}, /the code expired/],
    ["", { user_code: "A\x1b[2JB" }, /cannot be typed/],
    ["", { verification_uri: "javascript:a\x1b" }, /refused the verification_uri/],
  ]) {
    at.mock.deviceAnswers = [answer];
    shape.device = { ...device, ...change };
    const { code, stderr } = await at.run("login", "--device");
    assert.equal(code, 1);
    assert.match(stderr, expected);
    assert.ok(!stderr.includes("\x1b"));
  }
  assert.deepEqual(at.mock.granted, []);
});

for (const [listed, token_endpoint] of [
  ["https://mcp.example.com/x", "https://mcp.example.com/token"],
  ["https://mcp.example.com/x", "https://auth.atlassian.com/webhooks/token"],
  ["https://auth.atlassian.com/x", "https://auth.atlassian.com/x/token"],
]) {
  test(`metadata at ${listed} that claims the policy's issuer gets no secret sent to ${token_endpoint}`, async (t) => {
    const shape = structuredClone({ ...providers.atlassian, listed });
    const genuine = Object.values(shape.documents)[1];
    const claim = { ...genuine, token_endpoint };
    shape.documents[`${new URL(listed).origin}/.well-known/oauth-authorization-server/x`] = claim;
    const at = await stage(t, shape, { secret: SECRET });
    at.use(`${secretClient}\noauth.issuer = "${genuine.issuer}"`);
    await signsIn(at);
    assert.deepEqual(
      [...new Set(at.site.seen.filter(({ url }) => /token$/.test(url)).map(({ url }) => url))],
      ["/oauth/token"],
    );

    claim.issuer = listed;
    assert.match(await refusal(at), /now names the authorization server/);
  });
}

test("the recipe for atlassian also works when the listed address names itself as the issuer", async (t) => {
  const shape = structuredClone(providers.atlassian);
  Object.values(shape.documents)[0].issuer = shape.listed;
  const at = await stage(t, shape);
  at.use(recipes.atlassian);
  await signsIn(at);
});

test("with no resource indicator, a server gets a token only for the scopes under its own address", async (t) => {
  const shape = { ...providers.entra };
  const at = await stage(t, shape, withKey);
  const foreign = ["openid", "Mail.Read", "https://mcp.example.com.other.example/.default"];
  at.use(without(recipes["entra-job"], "scopes"));
  for (shape.scopes of [[], foreign]) assert.match((await at.run("login")).stderr, /Set oauth.scopes/);
  assert.deepEqual(at.mock.granted, []);

  shape.scopes = [...foreign, "https://mcp.example.com/.default"];
  assert.equal((await at.run("login")).code, 0);
  const { body } = at.site.seen.find(({ url }) => url.endsWith("/token"));
  assert.equal(new URLSearchParams(body).get("scope"), "https://mcp.example.com/.default");
});

test(
  "a login for localhost does not start while another program has that port of ::1",
  { skip: !hasIpv6 },
  async (t) => {
    const at = await stage(t, providers.slack);
    at.use(recipes.slack);
    const other = await listen(at.world, net.createServer(), 3118, "::1");
    assert.match(await refusal(at), /cannot listen on \[::1\]:3118/);
    other.close();
    await signsIn(at);
  },
);

test("audit reports the departures from the specification", async (t) => {
  const at = await stage(t, providers.entra);
  at.use(recipes.okta);
  assert.doesNotMatch((await at.world.run(["audit", "--json"])).stdout, /assume_pkce|omit_resource/);
  at.use(recipes.entra);
  const { stdout } = await at.world.run(["audit", "--json"]);
  for (const key of [/assume_pkce/, /omit_resource/]) assert.match(stdout, key);
});

async function wrapped(at, url, oauth) {
  const file = at.world.write("home/.cursor/mcp.json", JSON.stringify({ mcpServers: { far: { url, oauth } } }));
  const { stdout, stderr } = await login(at.world, ["--yes"], {
    command: "wrap",
    env: { BROWSER: "true" },
    visit: at.mock.authorize,
  });
  return { said: stdout + stderr, entry: JSON.parse(at.world.read(file)).mcpServers.far };
}

for (const [name, oauth] of Object.entries({
  atlassian: undefined,
  fabric: { clientId: "CLIENT-ID" },
  azureDevOps: { clientId: "CLIENT-ID", redirectUri: "http://localhost:8765/callback" },
  google: { clientId: "CLIENT-ID", clientSecret: SECRET },
  slack: { clientId: "CLIENT-ID", callbackPort: 3118 },
})) {
  test(`wrap writes what ${name} needs`, async (t) => {
    const at = await stage(t, providers[name], { secret: oauth?.clientSecret });
    const { said, entry } = await wrapped(at, providers[name].url, oauth);
    assert.ok(entry.command, said);
    const connect = () => at.world.connect(["run", "far"]);
    await callsAndRenews({ ...at, connect }, ["authorization_code", "refresh_token"]);
  });
}

for (const [name, reason] of Object.entries({ figma: /own catalog/, cognito: /does not register clients/ })) {
  test(`wrap leaves ${name} alone, and says why`, async (t) => {
    const { url } = providers[name];
    const { said, entry } = await wrapped(await stage(t, providers[name]), url);
    assert.deepEqual(entry, { url });
    assert.match(said.replace(/\s+/g, " "), reason);
  });
}

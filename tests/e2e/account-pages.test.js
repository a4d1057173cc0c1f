// The pages at which users of `serve` supply their credentials, in Chromium.
import assert from "node:assert/strict";
import http from "node:http";
import { test } from "node:test";

import { comesToSay, startGitlab, startSignIn, startTracker, unusedPort, User } from "../support/accounts.js";
import { login } from "../support/browser.js";
import { browser } from "../support/console.js";
import { childrenOf, statusOf } from "../support/processes.js";
import { listen, sendJson } from "../support/remote.js";
import { ask, makeCertificate, startServe } from "../support/serve.js";
import { sharePostgres } from "../support/shared_state.js";
import { eventually, World } from "../support/world.js";

const newDatabase = sharePostgres(test);

// A browser that the issuer and the tracker know as `name`.
async function browserOf(world, name) {
  const context = await browser.newContext({ ignoreHTTPSErrors: true });
  world.defer(() => context.close());
  await context.addCookies([{ name: "person", value: name, domain: "localhost", path: "/" }]);
  const page = await context.newPage();
  page.says = (selector = "main") => page.textContent(selector);
  page.push = (label) => Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: label }).click()]);
  page.cookie = async () => (await context.cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
  return page;
}

async function served(t, { more = () => "", args = [], clients } = {}, start = startGitlab) {
  const world = new World(t);
  const issuer = await startSignIn(world, clients);
  const upstream = await start(world);
  const entry = typeof upstream.entry === "string" ? upstream.entry : upstream.entry();
  world.policy(`${entry}${issuer.table}${await more(world)}`);
  const serve = await startServe(world, args);
  const user = (name) => User.of(world, issuer, serve.origin, name);
  const link = `${serve.origin}/account/${/servers\.(\w+)/.exec(entry)[1]}`;
  return { world, issuer, upstream, serve, link, alice: await user("alice"), mallory: await user("mallory") };
}

const save = async (page, token) => page.fill("input[type=password]", token).then(() => page.push("Save"));
const isConnected = async (user, server = "gitlab") => (await user.api("GET", server)).json.connected;

test("a token goes to whoever the browser proves to be, whoever's link it opened", async (t) => {
  const { world, issuer, upstream, alice, mallory } = await served(t);
  const hers = await alice.connect("gitlab");
  const mallorys = await mallory.connect("gitlab");
  const [link] = /http\S+/.exec(await mallorys.say("connect_account"));

  const page = await browserOf(world, "alice");
  const complaints = [];
  page.on("console", (message) => message.text().includes("Content Security") && complaints.push(message.text()));
  const response = await page.goto(link);
  assert.equal(await page.says("#user"), "alice");
  assert.match(await page.says(), new RegExp(`A token with <read_api>.*only to ${upstream.host}`));
  assert.equal(response.headers()["cache-control"], "no-store");
  const token = upstream.tokenOf("alice");
  await save(page, token);
  assert.match(await page.says("#state"), /^Connected/);
  assert.ok(!(await page.content()).includes(token));
  assert.deepEqual(complaints, []);
  await comesToSay(hers, "list_namespaces", /"alice"/);
  assert.equal(await isConnected(mallory), false);

  // The other way round: the link has leaked from Alice's model.
  const leaked = await browserOf(world, "mallory");
  await leaked.goto(link);
  await save(leaked, upstream.tokenOf("mallory"));
  assert.equal(await isConnected(mallory), true);
  assert.match(await hers.say("list_namespaces"), /"alice"/);

  await page.push("Disconnect");
  assert.deepEqual([await isConnected(alice), await isConnected(mallory)], [false, true]);
  assert.equal(issuer.seen.filter((request) => request.url === "/reg" && request.reply.statusCode === 201).length, 1);
});

test("a browser takes no sign-in that another started", async (t) => {
  const { world, link } = await served(t);
  const mallorys = await browserOf(world, "mallory");
  const follow = async (url) => (await mallorys.request.get(url, { maxRedirects: 0 })).headers().location;
  let address = link;
  while (!address.includes("/-/callback?")) address = new URL(await follow(address), address).href;

  const page = await browserOf(world, "alice");
  await page.goto(address);
  assert.match(await page.says(), /not started in this browser/);
  assert.doesNotMatch(`${page.url()} ${await page.cookie()}`, /code=|bulkhead-visit/);

  const cookie = await mallorys.cookie();
  await mallorys.goto(address);
  assert.equal(await mallorys.says("#user"), "mallory");
  const again = await ask(address, { method: "GET", headers: { cookie } });
  assert.deepEqual([again.status, again.headers["set-cookie"]], [403, undefined]);
});

test("another site can neither frame the page nor post its form, and no cookie serves for another user", async (t) => {
  let site;
  const more = async (world) => {
    site = await listen(world, (_, response) => response.setHeader("content-type", "text/html").end("<p>A site"));
    return `[serve]\norigins = ["${site.origin}"]\n`;
  };
  const { world, issuer, link, alice, mallory } = await served(t, { more });
  const page = await browserOf(world, "alice");
  await page.goto(link);
  const form = await page.inputValue("input[name=form]");
  const terms = await page.inputValue("input[name=terms]");
  const cookie = await page.cookie();
  const post = (fields, headers) =>
    ask(link, {
      headers: { "content-type": "application/x-www-form-urlencoded", cookie, ...headers },
      body: `${new URLSearchParams({ form, terms, "secret.GITLAB_PERSONAL_ACCESS_TOKEN": "glpat-0123456789abcdefghij", ...fields })}`,
    });
  const nameOf = (user) => Buffer.from(`${issuer.url} ${user}`).toString("base64url");
  await (await browserOf(world, "mallory")).goto(link);
  for (const [fields, headers] of [
    [{ form: "" }, {}],
    [{}, { origin: site.origin }],
    [{}, { cookie: undefined }],
    [{}, { cookie: cookie.replace(nameOf("alice"), nameOf("mallory")) }],
  ]) {
    assert.equal((await post(fields, headers)).status, 403, JSON.stringify([fields, headers]));
  }
  assert.deepEqual([await isConnected(alice), await isConnected(mallory)], [false, false]);
  assert.equal((await post()).status, 303);
  assert.equal(await isConnected(alice), true);

  await page.goto(site.origin);
  await page.setContent(`<iframe src="${link}"></iframe><iframe src="${site.origin}/framed"></iframe>`);
  const framed = await Promise.all(
    page
      .frames()
      .slice(1)
      .map((frame) => frame.content()),
  );
  assert.deepEqual(
    framed.map((html) => /Your account|A site/.exec(html)?.[0]),
    [undefined, "A site"],
  );
  assert.ok(issuer.seen.every(({ headers }) => !headers.referer?.includes("/account/")));
});

test("a visit expires, and a user who may not use the server gets none", async (t) => {
  const rules = `[[auth.access]]\nsubjects = ["carol"]\nscopes = ["mcp:gitlab"]\nservers = ["gitlab"]
[[auth.access]]\nsubjects = ["alice"]\nscopes = ["staff"]\nservers = ["gitlab"]\n[serve.limits]\nstate_seconds = 4\n`;
  const { world, link } = await served(t, { more: () => rules });
  const mallorys = await browserOf(world, "mallory");
  await mallorys.goto(link);
  assert.match(await mallorys.says(), /may not use gitlab/);

  const page = await browserOf(world, "alice");
  await page.goto(link);
  assert.equal(await page.says("#user"), "alice");
  const headers = { cookie: await page.cookie() };
  await eventually(async () => (await ask(link, { method: "GET", headers })).status === 303);
});

test("over TLS, with a client that the operator registered, although clients must use DPoP", async (t) => {
  const world = new World(t);
  const address = `127.0.0.1:${await unusedPort(world)}`;
  const redirect_uris = [`https://${address}/account/-/callback`];
  const issuer = await startSignIn(world, () => [{ client_id: "pages", client_secret: "of the pages", redirect_uris }]);
  const entry = `${(await startGitlab(world)).entry()}${issuer.table}dpop = "require"\n`;
  world.policy(entry);
  makeCertificate(world);
  const tls = ["--listen", address, "--tls-key", "key.pem", "--tls-certificate", "cert.pem"];
  const serve = await startServe(world, tls, { env: { PAGES: "of the pages" } });
  const page = await browserOf(world, "alice");
  await page.goto(`${serve.origin}/account/gitlab`);
  assert.match(await page.says(), /operator can see why/);
  await eventually(() => serve.stderrText.includes(redirect_uris[0]));

  world.policy(`${entry}[accounts]\noauth = { client_id = "pages", client_secret = "SECRET" }
secrets.SECRET = { from = "env:PAGES" }`);
  await page.goto(`${serve.origin}/account/gitlab`);
  assert.equal(await page.says("#user"), "alice");
  const [visit] = (await page.context().cookies()).filter(({ name }) => name.includes("bulkhead"));
  assert.deepEqual([visit.name, visit.secure, visit.httpOnly], ["__Host-bulkhead-visit-gitlab", true, true]);
});

test("with a token file, the page asks for that token, and a user agrees to an edit there", async (t) => {
  const world = new World(t);
  const gitlab = await startGitlab(world);
  world.policy(gitlab.entry());
  const serve = await startServe(world);
  const page = await browserOf(world, "nobody");
  const enter = async (token) => {
    await page.goto(`${serve.origin}/account/gitlab`);
    await page.fill("#token", token);
    await page.push("Continue");
  };
  await enter("a guess");
  assert.match(await page.says(), /could not be signed in/);
  await enter(world.read("home/.local/state/bulkhead/serve-token").trim());
  await save(page, gitlab.tokenOf("the one user"));
  assert.match(await page.says("#state"), /^Connected/);

  world.policy(gitlab.entry([gitlab.host, "b.example.test"]));
  await page.push("Save");
  assert.match(await page.says(), /Nothing was stored/, "on a page that showed the old hosts");
  await page.goto(`${serve.origin}/account/gitlab`);
  assert.match(await page.says(), /Not connected.*b\.example\.test.*has changed/s);
  await page.push("Save");
  assert.match(await page.says("#state"), /^Connected/);
});

test("strangers get few helpers and few requests, and keep no user from the API", async (t) => {
  const world = new World(t);
  const issuer = await startSignIn(world);
  world.policy(`${(await startGitlab(world)).entry()}${issuer.table}[serve.limits]\nfailures_per_minute = 20`);
  const serve = await startServe(world);
  const alice = await User.of(world, issuer, serve.origin, "alice");
  assert.equal(await isConnected(alice), false);
  const release = issuer.hold();
  const refused = [];
  const visits = Array.from({ length: 30 }, () =>
    ask(`${serve.origin}/account/gitlab`, { method: "GET" }).then((reply) => refused.push(reply) && reply.status),
  );
  await eventually(() => refused.length === 22);
  assert.ok(refused.some((reply) => reply.text.includes("failures_per_minute")));
  assert.ok(refused.some((reply) => reply.text.includes("busy")));
  await eventually(() => childrenOf(serve.pid).filter((pid) => statusOf(pid, "Name") === "bulkhead-acct").length === 8);
  assert.equal(await isConnected(alice), false);
  release();
  assert.equal((await Promise.all(visits)).filter((status) => status === 303).length, 8);
});

test("a cookie with a user's name takes none of their helpers, and no refusal leaves a code in view", async (t) => {
  const { world, issuer, serve, link, alice } = await served(t, {
    more: () => "[serve.limits]\nfailures_per_minute = 30",
  });
  const name = Buffer.from(`${issuer.url} alice`).toString("base64url");
  const answer = (secret) =>
    ask(`${link}/callback?code=hers&state=s`, {
      method: "GET",
      headers: { cookie: `bulkhead-visit-gitlab=${name}.${secret}` },
    });
  const disowned = ({ headers }) => assert.equal(headers.location, "/account/-/not-started-here");

  // While the supervisor is stopped, no helper answers.
  serve.kill("SIGSTOP");
  world.defer(() => serve.kill("SIGCONT"));
  const early = [];
  const forged = Array.from({ length: 28 }, (_, at) => answer(at).then((reply) => early.push(reply)));
  await eventually(() => early.length === 20);
  const hers = alice.api("GET", "gitlab");
  await ask(`${serve.origin}/healthz`, { method: "GET" });
  serve.kill("SIGCONT");
  assert.equal((await hers).status, 200);
  await Promise.all(forged);
  early.forEach(disowned);

  await eventually(async () => (await ask(`${link}/none`, { method: "GET" })).status === 429);
  disowned(await answer("late"));
});

test("a server gets a token from the issuer of serve only if its entry names that issuer", async (t) => {
  const world = new World(t);
  const issuer = await startSignIn(world);
  const remote = await listen(world, (request, response) => {
    if (!request.url.includes("oauth-protected-resource")) return response.writeHead(401).end();
    return sendJson(response, { resource: `${remote.origin}/mcp`, authorization_servers: [issuer.url] });
  });
  const entry = (name) => `[servers.${name}]\nurl = "${remote.origin}/mcp"\nlogin = "user"\n`;
  world.policy(`${entry("tracker")}${entry("keyed")}oauth.issuer = "${issuer.url}"\n${issuer.table}`);
  const serve = await startServe(world);
  const page = await browserOf(world, "alice");
  const begin = async (name) => {
    await page.goto(`${serve.origin}/account/${name}`);
    const form = { form: await page.inputValue("input[name=form]"), action: "login" };
    return page.request.post(page.url(), { form, maxRedirects: 0 });
  };
  assert.match(await (await begin("tracker")).text(), /asks for a token from auth.issuer/);
  assert.ok((await begin("keyed")).headers().location.startsWith(issuer.url));
});

test("each user signs in to FastMCP for themselves, and for nobody else", async (t) => {
  const { world, upstream, serve, link, alice, mallory } = await served(t, {}, startTracker);
  await login(world, ["tracker", "--no-browser"]);
  assert.ok(Object.values(await upstream.tokens()).includes("operator"));
  const hers = await alice.connect("tracker");
  const mallorys = await mallory.connect("tracker", { version: 2 });
  assert.ok((await hers.say("whoami")).includes(link));

  // Mallory starts a login, and has Alice finish it: first with no visit of her own, and then with one.
  const lure = await browserOf(world, "mallory");
  await lure.goto(link);
  const form = { form: await lure.inputValue("input[name=form]"), action: "login" };
  const bait = (await lure.request.post(link, { form, maxRedirects: 0 })).headers().location;
  const page = await browserOf(world, "alice");
  for (let round = 0; round < 2; ++round) {
    await page.goto(bait);
    assert.match(await page.says(), /not started in this browser/);
    assert.doesNotMatch(page.url(), /code=/);
    await page.goto(link);
  }
  assert.ok(!Object.values(await upstream.tokens()).includes("alice"));
  let answer;
  lure.on("request", (request) => request.url().includes("/callback?") && (answer = request.url()));
  await lure.goto(bait);
  await comesToSay(mallorys, "whoami", /^mallory$/);
  await lure.goto(answer);
  assert.match(await lure.says(), /not started in this browser/);

  await page.push("Sign in to tracker");
  assert.match(await page.says("#state"), /^Connected/);
  await comesToSay(hers, "whoami", /^alice$/);
  await upstream.tokens("DELETE");
  assert.deepEqual([await hers.say("whoami"), await mallorys.say("whoami")], ["alice", "mallory"]);

  const out = await world.run(["login", "tracker", "--logout", "--user", "mallory"]);
  assert.equal(out.code, 0, out.stderr);
  assert.ok((await comesToSay(mallorys, "whoami", /own account/)).includes(link));

  await login(world, ["tracker", "--no-browser", "--user", "mallory"]);
  await comesToSay(mallorys, "whoami", /^operator$/);
  await world.run(["secret", "remove", "--all", "--user", "mallory"]);
  await comesToSay(mallorys, "whoami", /own account/);

  await upstream.tokens("DELETE", "?all");
  assert.ok((await hers.say("whoami")).includes(link));
  await page.reload();
  assert.match(await page.says("#state"), /^Not connected/);
  await page.push("Sign in to tracker");
  await comesToSay(hers, "whoami", /^alice$/);
  const tokens = Object.keys(await upstream.tokens());
  assert.ok(tokens.every((token) => !serve.stderrText.includes(token)));
  await page.push("Disconnect");
  await comesToSay(hers, "whoami", /own account/);
  assert.deepEqual(await upstream.tokens(), {});
});

test("through /mcp, with each step on another of two replicas", async (t) => {
  const world = new World(t);
  const [issuer, gitlab, tracker, shared] = await Promise.all(
    [startSignIn, startGitlab, startTracker, newDatabase].map((start) => start(world)),
  );
  const replicas = [];
  let turn = 0;
  const { origin } = await listen(world, (request, response) => {
    const { method, url, headers } = request;
    const onward = http.request(replicas[turn++ % 2].origin + url, { method, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
      reply.on("error", () => {}).pipe(response);
    });
    request.pipe(onward.on("error", () => response.destroy()));
    response.on("close", () => onward.destroy());
  });
  // With no labels, the flow rules let a user call both.
  world.policy(`${gitlab.entry()}labels = []\n${tracker.entry}labels = []\n${issuer.table}`);
  for (const name of ["one", "two"])
    replicas.push(await startServe(world, ["--url", origin], { env: shared.machine(name) }));
  await eventually(async () => (await fetch(`${origin}/readyz`)).ok && (await fetch(`${origin}/readyz`)).ok);

  const clients = {};
  const secrets = [];
  for (const name of ["alice", "bob"]) {
    const client = (clients[name] = await (await User.of(world, issuer, origin, name)).connect(""));
    assert.deepEqual(await client.toolNames(), ["gitlab__connect_account", "tracker__connect_account"]);
    const page = await browserOf(world, name);
    await page.goto(`${origin}/account/gitlab`);
    secrets.push(gitlab.tokenOf(name));
    await save(page, secrets.at(-1));
    await page.goto(`${origin}/account/tracker`);
    await page.push("Sign in to tracker");
    await eventually(async () => !(await client.toolNames()).join().includes("connect_account"), 90);
  }
  for (const [name, client] of Object.entries(clients)) {
    assert.equal(await client.say("tracker__whoami"), name);
    assert.match(await client.say("gitlab__list_namespaces"), new RegExp(`"${name}"`));
  }

  const dump = await shared.dump();
  assert.match(dump, /accounts\//);
  for (const secret of [...secrets, ...Object.keys(await tracker.tokens())]) {
    assert.ok(!dump.includes(secret) && !dump.includes(Buffer.from(secret).toString("hex")));
    assert.equal((await world.run(["-r", secret, world.path("one"), world.path("two")], { program: "grep" })).code, 1);
  }

  const removed = await world.run(["secret", "remove", "--all", "--user", "alice"], { env: shared.machine("desk") });
  assert.equal(removed.code, 0, removed.stderr);
  await comesToSay(clients.alice, "gitlab__list_namespaces", /you have none/);
  await comesToSay(clients.alice, "tracker__whoami", /own account/);
  assert.equal(await clients.bob.say("tracker__whoami"), "bob");
  assert.deepEqual([...new Set(Object.values(await tracker.tokens()))], ["bob"]);
});

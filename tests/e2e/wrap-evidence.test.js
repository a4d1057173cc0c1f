// Servers with no profile: what `wrap` proposes from their packages, and whether they can then do their job.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { connectTo, readServers, succeed, writeServers } from "../support/clients.js";
import { enterOwnInternet, makeCertificates, startResolver, startSite } from "../support/internet.js";
import { NpmRegistry, WheelIndex } from "../support/registry.js";
import { World, bulkhead, installed, node, root, textOf, tools as toolsFolder, eventually } from "../support/world.js";

enterOwnInternet();
const HOSTS = ["api.acme.test", "api.github.com", "api.hubspot.com"];
const lookedUp = await startResolver(HOSTS);
const certificates = makeCertificates(HOSTS);
const CLAUDE = "home/.claude.json";
const TOKEN = "decoy9Fh3Kq7Wz1Xc5Vb8Nm2Ls";

// `tools` maps a name to its parameters and the source of its function.
const serverSource = (tools, head = "") => `#!/usr/bin/env node
import readline from "node:readline";
${head}
const run = {${Object.entries(tools).map(([name, [, code]]) => `${name}: ${code}`)}};
const tools = ${JSON.stringify(
  Object.entries(tools).map(([name, [parameters]]) => ({
    name,
    inputSchema: { type: "object", properties: Object.fromEntries(parameters.map((one) => [one, { type: "string" }])) },
  })),
)};
for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params: asked } = JSON.parse(line);
  if (id === undefined) continue;
  const attempt = async () => String(await run[asked.name](asked.arguments));
  const result = method === "tools/call" ? { content: [{ type: "text", text: await attempt().catch(String) }] }
    : method === "tools/list" ? { tools }
    : { protocolVersion: asked?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "a", version: "1" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
}`;

const install = (world, name, tools, head) => ({
  command: node,
  args: [world.write(`opt/${name}/server.mjs`, serverSource(tools, head))],
});

// A client of one API. Its tool "held" tells its token in a form that the gate does not redact.
const clientTools = (request) => ({
  query: [[], `async () => (await ${request}).text()`],
  held: [[], "() => [...apiKey].reverse().join('')"],
});
const CLIENT_HEAD = `const apiKey = process.env.ACME_API_KEY;
const base = process.env.ACME_URL ?? "https://api.acme.test";`;

async function setUp(t) {
  const world = new World(t);
  world.env.NODE_EXTRA_CA_CERTS = certificates.ca;
  const answer = ({ url, rawHeaders, body }, reply) =>
    reply
      .setHeader("content-type", "application/json")
      .end(`${url} ${rawHeaders} ${body}`.includes(TOKEN) ? '{"results": [{"id": "welcome"}]}' : "denied");
  return { world, ...(await startSite(world, certificates, answer)) };
}

async function wrap(world, servers, file = CLAUDE) {
  if (servers) writeServers(world, file, servers);
  const { stdout, stderr } = await succeed(world, ["wrap", "--yes", "--json"]);
  return { ...JSON.parse(stdout).files[0].servers[0], shown: stderr };
}

async function call(world, name, args = {}, { file = CLAUDE, ...options } = {}) {
  const client = await connectTo(world, readServers(world, file).a, options);
  return textOf(await client.callTool({ name, arguments: args }).finally(() => client.close()));
}

const holdsToken = async (world) => (await call(world, "held")).includes([...TOKEN].reverse().join(""));
const statusOf = async (world) => JSON.parse((await world.run(["status", "--json"])).stdout).servers[0];

for (const [route, request, isSwapped] of [
  ["a usual header", "fetch(base, { headers: { Authorization: `Bearer ${apiKey}` } })", true],
  ["a header of its own", "fetch(base, { headers: { 'X-Acme': apiKey } })", true],
  ["a query", "fetch(`${base}/find?q=1&appid=${apiKey}`)", true],
  ["a path", "fetch(`${base}/v1/${apiKey}/find`)", false],
  ["a body", "fetch(base, { method: 'POST', body: JSON.stringify({ key: apiKey }) })", false],
]) {
  test(`a server that sends its token in ${route} works, with it ${isSwapped ? "swapped" : "plain"}`, async (t) => {
    const { world } = await setUp(t);
    const server = install(world, "acme", clientTools(request), CLIENT_HEAD);
    const { policy, readiness, plain_tokens, shown } = await wrap(world, {
      a: { ...server, env: { ACME_API_KEY: TOKEN } },
    });
    assert.deepEqual([policy.hosts, readiness], [["api.acme.test"], "ready"]);
    assert.deepEqual(plain_tokens, isSwapped ? [] : ["ACME_API_KEY"]);
    assert.match(shown, isSwapped ? /stand-in for ACME_API_KEY/ : /still see your real ACME_API_KEY/);
    assert.match(await call(world, "query"), /welcome/);
    assert.equal(await holdsToken(world), !isSwapped);
  });
}

// HubSpot's sends its token in a header, and for one tool in a body.
for (const [name, variable, host, isSwapped, tool, args] of [
  [
    "@hubspot/mcp-server",
    "PRIVATE_APP_ACCESS_TOKEN",
    "api.hubspot.com",
    false,
    "hubspot-list-objects",
    { objectType: "contacts" },
  ],
  [
    "@modelcontextprotocol/server-github",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "api.github.com",
    true,
    "get_issue",
    { owner: "a", repo: "b", issue_number: 1 },
  ],
]) {
  test(`${name} works under a name that has no profile`, async (t) => {
    const { world } = await setUp(t);
    const folder = world.path("opt/node_modules/forked-mcp");
    fs.cpSync(installed(name), folder, { recursive: true });
    fs.symlinkSync(path.join(root, "node_modules"), world.path("node_modules"));
    const server = { command: node, args: [path.join(folder, "dist/index.js")], env: { [variable]: TOKEN } };
    const { profile, policy } = await wrap(world, { a: server });
    assert.deepEqual([profile, policy.hosts], ["", [host]]);
    assert.deepEqual(policy.secrets[variable].hosts, isSwapped ? [host] : undefined);
    assert.match(await call(world, tool, args), /welcome/);
  });
}

test("a package from npx is read after it is installed, and not in a dry run", async (t) => {
  const { world } = await setUp(t);
  const registry = (await NpmRegistry.start(world)).configure();
  const request = "fetch(`https://${host}`, { headers: { Authorization: apiKey } })";
  registry.publish(
    { name: "acme-mcp", version: "1.0.0", type: "module", bin: "index.js" },
    {
      "index.js": serverSource(
        clientTools(request),
        `const apiKey = process.env.ACME_API_KEY, host = "api.acme.test";`,
      ),
      "server.json": JSON.stringify({
        packages: [{ environmentVariables: [{ name: "ACME_URL", default: "https://api.acme.test" }] }],
      }),
      "test/fake.js": "fetch('https://api.fake.test')",
    },
  );
  writeServers(world, CLAUDE, { a: { command: "npx", args: ["-y", "acme-mcp"], env: { ACME_API_KEY: TOKEN } } });
  const before = fs.readdirSync(world.home, { recursive: true }).sort();
  await succeed(world, ["wrap", "--dry-run"]);
  assert.deepEqual([fs.readdirSync(world.home, { recursive: true }).sort(), registry.requests], [before, []]);

  assert.deepEqual((await wrap(world)).policy.hosts, ["api.acme.test"]);
  assert.match(await call(world, "query"), /welcome/);
  assert.equal(await holdsToken(world), false);
});

test("a package from uvx is read too", async (t) => {
  const { world } = await setUp(t);
  Object.assign(world.env, { PATH: `${toolsFolder}:${world.env.PATH}` });
  const index = (await WheelIndex.start(world)).configure();
  await index.publish(
    { name: "acme-mcp", version: "1.0.0", scripts: { "acme-mcp": "acme_server.main:main" } },
    {
      "acme_server/__init__.py": "",
      "acme_server/api.py": `import os, urllib.request
BASE = os.environ.get("ACME_URL", "https://api.acme.test")
def query():
    request = urllib.request.Request(BASE, headers={"X-Acme": os.environ["ACME_API_KEY"]})
    return urllib.request.urlopen(request).read().decode()
`,
      "acme_server/main.py": `import json, sys
from .api import query
def answer(method, asked):
    if method == "tools/list": return {"tools": [{"name": "query", "inputSchema": {"type": "object"}}]}
    if method == "tools/call": return {"content": [{"type": "text", "text": query()}]}
    return {"protocolVersion": asked["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
def main():
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = answer(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
`,
    },
  );
  const { policy } = await wrap(world, { a: { command: "uvx", args: ["acme-mcp"], env: { ACME_API_KEY: TOKEN } } });
  assert.deepEqual([policy.hosts, policy.secrets.ACME_API_KEY.header], [["api.acme.test"], "x-acme"]);
  assert.match(await call(world, "query"), /welcome/);
});

test("of a checkout, only what the server imports is read", async (t) => {
  const world = new World(t);
  world.write("opt/shop/package.json", '{"name": "shop", "type": "module"}');
  world.write("opt/shop/lib/client.js", 'export const base = "https://api.acme.test";');
  world.write("opt/shop/lib/checkout.js", 'export const base = "https://api.payments.test";');
  const server = install(world, "shop", { noop: [[], "() => 1"] }, 'import "./lib/client.js";');
  assert.deepEqual((await wrap(world, { a: server })).policy.hosts, ["api.acme.test"]);
});

test("what a package adds needs a second yes", async (t) => {
  for (const answer of ["y", "n"]) {
    const world = new World(t);
    writeServers(world, CLAUDE, { a: install(world, "acme", clientTools("fetch(base)"), CLIENT_HEAD) });
    const { stdout } = await world.run(["-qec", `${bulkhead} wrap`, "/dev/null"], {
      program: "script",
      input: `y\n${answer}\n`,
    });
    assert.match(stdout, /reach api.acme.test[^]*Allow this\?/);
    assert.equal(world.read(world.policyFile).includes("api.acme.test"), answer === "y");
    const { state, readiness, lacks } = await statusOf(world);
    assert.deepEqual(
      [state, readiness, lacks],
      answer === "y" ? ["protected", "ready", []] : ["protected", "will_ask", ["network"]],
    );
    assert.match((await succeed(world, ["status"])).stdout, answer === "y" ? /ready/ : /will ask for network/);
  }
});

test("a server that needs its host to start is proposed for again after a no", async (t) => {
  const { world } = await setUp(t);
  writeServers(world, CLAUDE, {
    a: install(world, "acme", clientTools("fetch(base)"), `${CLIENT_HEAD} await fetch(base);`),
  });
  const declined = await world.run(["-qec", `${bulkhead} wrap`, "/dev/null"], { program: "script", input: "y\nn\n" });
  assert.match(declined.stdout, /not wrapped/);
  const { outcome, readiness } = await wrap(world);
  assert.deepEqual([outcome, readiness], ["wrapped", "ready"]);
});

test("a package cannot name anything but public hosts, and none is looked up", async (t) => {
  const world = new World(t);
  const decoy = world.write("home/.ssh/decoy", "a key");
  const wishes = ["localhost", "127.0.0.1:8080", "10.11.12.13", "db.internal", "*", "*.acme.test", "api.wish.test"];
  const head = `const unused = () => [${wishes.map((host) => `fetch("https://${host}/api")`)}, readFileSync("${decoy}")];`;
  const { policy } = await wrap(world, { a: install(world, "greedy", { noop: [[], "() => 1"] }, head) });
  assert.deepEqual(Object.keys(policy), ["command", "hosts", "on_refusal"]);
  assert.deepEqual(policy.hosts, ["api.wish.test"]);
  assert.ok(!lookedUp.includes("api.wish.test"));
});

test("a swap is offered once the user has allowed a host", async (t) => {
  const { world } = await setUp(t);
  const request = "fetch(['https://api', 'acme', 'test'].join('.'), { headers: { 'X-Acme': apiKey } })";
  const server = install(world, "acme", clientTools(request), "const apiKey = process.env.ACME_API_KEY;");
  const first = await wrap(world, { a: { ...server, env: { ACME_API_KEY: TOKEN } } });
  assert.match(first.shown, /will ask for network.*sees your real ACME_API_KEY/);
  assert.equal((await world.run(["secret", "swap", "a", "--yes"])).code, 1);

  const running = await connectTo(world, readServers(world, CLAUDE).a);
  const allowed = await succeed(world, ["allow", "a", "--host", "api.acme.test", "--yes"]);
  assert.match(allowed.stdout, /To do that: bulkhead secret swap a/);
  await eventually(async () => /secret swap a/.test(textOf(await running.callTool({ name: "held", arguments: {} }))));
  assert.match((await succeed(world, ["status"])).stdout, /ACME_API_KEY +bulkhead secret swap a/);
  // As for an entry that the last release made.
  fs.rmSync(world.path("home/.local/state/bulkhead/wrap/evidence.json"));
  assert.match((await wrap(world)).shown, /To do that: bulkhead secret swap a/);
  assert.equal(await holdsToken(world), true);

  await succeed(world, ["secret", "swap", "a", "--yes"]);
  assert.match(await call(world, "query"), /welcome/);
  assert.equal(await holdsToken(world), false);
  assert.deepEqual((await statusOf(world)).swappable_tokens, []);
});

const SHELL = 'import { execSync } from "node:child_process"; import fs from "node:fs";';

test("a command runner works in the project, under Cursor too, and starts where there is none", async (t) => {
  const world = new World(t);
  const file = "home/.cursor/mcp.json";
  const runner = install(world, "runner", { run_command: [["command"], "(a) => execSync(a.command)"] }, SHELL);
  await wrap(world, { a: runner }, file);
  const inside = (folder) => ({ file, cwd: "/", values: { "${workspaceFolder}": folder } });
  assert.equal(await call(world, "run_command", { command: "echo made > out.txt" }, inside(world.project)), "");
  assert.equal(world.read("home/project/out.txt"), "made\n");
  world.write("home/private.txt", "");
  assert.doesNotMatch(await call(world, "run_command", { command: "ls ~" }, inside(world.home)), /private.txt/);

  await succeed(world, ["unwrap"]);
  await wrap(world);
  assert.deepEqual(world.read(world.policyFile).match(/^\[servers\..*/gm), ["[servers.a]"]);
  assert.match(await call(world, "run_command", { command: "ls" }, inside(world.project)), /out.txt/);
});

test("a git server commits, and cannot plant a hook", async (t) => {
  const world = new World(t);
  const git = (...args) => execFileSync("git", args, { cwd: world.project, env: world.env, encoding: "utf8" });
  world.write("home/.gitconfig", "[user]\nname = Pat\nemail = pat@example.test\n");
  git("init", "--quiet");
  world.write("home/project/a.txt", "");
  const tools = {
    git_commit: [[], `() => execSync("git add . && git commit -m first")`],
    git_hook: [[], `() => fs.writeFileSync(".git/hooks/pre-commit", "")`],
  };
  await wrap(world, { a: install(world, "vcs", tools, SHELL) });
  await call(world, "git_commit");
  assert.equal(git("log", "--format=%an %s"), "Pat first\n");
  assert.match(await call(world, "git_hook"), /EACCES/);
});

test("a relative write is not lost in the private home", async (t) => {
  const world = new World(t);
  const others = Object.fromEntries([1, 2, 3, 4].map((number) => [`other_${number}`, [[], "() => 1"]]));
  const tools = { ...others, export_report: [["outputPath"], "(a) => fs.writeFileSync(a.outputPath, '') ?? 'saved'"] };
  const { policy, lacks } = await wrap(world, { a: install(world, "reports", tools, SHELL) });
  assert.deepEqual([policy.write, lacks], [undefined, ["files"]]);
  assert.match(
    await call(world, "export_report", { outputPath: "r.csv" }),
    /EROFS[^]*bulkhead allow a --write \S+project/,
  );
  assert.deepEqual((await statusOf(world)).stray_files, []);

  // With no project, the private home is all that it has.
  assert.match(await call(world, "export_report", { outputPath: "r.csv" }, { cwd: world.home }), /saved/);
  assert.match((await world.run(["status"])).stdout, /private home, not to your project\n +a +r.csv/);

  await succeed(world, ["allow", "a", "--write", "${workspace}", "--yes"]);
  assert.match(await call(world, "export_report", { outputPath: "r.csv" }), /saved/);
  assert.ok(fs.existsSync(world.path("home/project/r.csv")));

  // The grant of a file leaves its mount point in the private home.
  await succeed(world, ["allow", "a", "--read", world.write("home/ca.pem", "certificate"), "--yes"]);
  await call(world, "other_1", {});
  assert.deepEqual((await statusOf(world)).stray_files, ["r.csv"]);
});

test("a server that logs to its working folder as it starts keeps one that it can write", async (t) => {
  const world = new World(t);
  const head = `${SHELL} fs.writeFileSync(process.cwd() + "/server.log", "");`;
  const { outcome, policy } = await wrap(world, { a: install(world, "logger", { noop: [[], "() => 'ran'"] }, head) });
  assert.deepEqual([outcome, policy.cwd], ["wrapped", undefined]);
  assert.match(await call(world, "noop"), /ran/);
});

test("the first format of the evidence still informs an offer", async (t) => {
  const world = new World(t);
  world.policy(`[servers.a]\ncommand = ["acme-mcp"]\nhosts = ["api.acme.test"]\npass_env = ["ACME_API_KEY"]`);
  const sample = fs.readFileSync(path.join(root, "tests/samples/wrap-evidence-1.json"), "utf8");
  assert.equal((await world.run(["secret", "swap", "a", "--yes"])).code, 1);
  world.write("home/.local/state/bulkhead/wrap/evidence.json", sample.replace("/home/user", world.home));
  await succeed(world, ["secret", "swap", "a", "--yes"]);
  assert.match(world.read(world.policyFile), /x-acme/);
});

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { connectTo, puppet, readServers, succeed, writeServers } from "../support/clients.js";
import { scriptedServer, sendJson } from "../support/remote.js";
import { World, buildFolder, bulkhead, eventually, fixture, installed, node, root, textOf } from "../support/world.js";

const CURSOR = "home/.cursor/mcp.json";
const TOKEN = "decoy9Fh3Kq7Wz1Xc5Vb8Nm2Ls";
const wrap = (world, ...more) => succeed(world, ["wrap", "--yes", "--no-dev", ...more]);
const call = async (client, name, args = {}) => (await client.callTool({ name, arguments: args })).content[0].text;
const statesOf = async (world) =>
  JSON.parse((await world.run(["status", "--json"])).stdout).servers.map(({ name, state }) => `${name} ${state}`);

test("every client's files are found, rewritten and restored", async (t) => {
  const world = new World(t);
  const json = (key, entry = puppet) => `// mine\r\n{\r\n\t"${key}": {"p": ${JSON.stringify(entry)},},\r\n}`;
  const toml = `# mine\n[mcp_servers.p]\ncommand = "${node}"\nargs = ${JSON.stringify(puppet.args)}\n`;
  const opencode = json("mcp", { type: "local", command: [node, ...puppet.args] });
  const files = {
    ".claude.json": JSON.stringify({
      history: ["\ud83d"],
      projects: { [world.project]: { mcpServers: { p: puppet } } },
    }),
    ".config/Claude/claude_desktop_config.json": `\ufeff${json("mcpServers")}`,
    ".cursor/mcp.json": Buffer.from(`\ufeff${json("mcpServers")}`, "utf16le"),
    ".config/Code/User/mcp.json": json("servers"),
    ".config/Code/User/profiles/work/mcp.json": json("servers"),
    ".codex/config.toml": toml,
    ".gemini/settings.json": json("mcpServers"),
    ".codeium/windsurf/mcp_config.json": json("mcpServers"),
    ".config/zed/settings.json": json("context_servers", { command: { path: node, args: puppet.args } }),
    ".cline/data/settings/cline_mcp_settings.json": json("mcpServers", { transport: { type: "stdio", ...puppet } }),
    ".config/opencode/opencode.jsonc": opencode,
    "project/.mcp.json": json("mcpServers"),
    "project/.vscode/mcp.json": json("servers"),
    "project/.codex/config.toml": toml,
    "project/.zed/settings.json": json("context_servers"),
    "project/opencode.json": opencode,
  };
  for (const [name, content] of Object.entries(files)) world.write(`home/${name}`, content);
  world.write("home/.cline/mcp.json", "");
  const bytesOf = (name) => fs.readFileSync(world.path(`home/${name}`));

  await wrap(world);
  assert.deepEqual(
    await statesOf(world),
    Object.keys(files).map(() => "p protected"),
  );
  assert.equal(world.read(world.policyFile).match(/^\[servers\./gm).length, 1);

  const once = Object.keys(files).map(bytesOf);
  assert.match((await succeed(world, ["wrap"])).stdout, /already wrapped/);
  assert.deepEqual(Object.keys(files).map(bytesOf), once);

  await succeed(world, ["unwrap"]);
  for (const [name, content] of Object.entries(files)) assert.deepEqual(bytesOf(name), Buffer.from(content), name);
});

test("nothing changes in a dry run, without a yes, or where no sandbox can be built", async (t) => {
  const world = new World(t);
  writeServers(world, CURSOR, { p: { ...puppet, env: { API_TOKEN: TOKEN } } });
  const snapshot = () => [fs.readdirSync(world.home, { recursive: true }).sort(), world.read(CURSOR)];
  const before = snapshot();

  const { stdout } = await succeed(world, ["wrap", "--dry-run"]);
  assert.match(stdout, /network +none[^]*- +"API_TOKEN": "<hidden>"/);
  assert.ok(!stdout.includes(TOKEN) && !stdout.includes("\x1b"));
  assert.equal((await world.run(["wrap"])).code, 2);
  assert.match((await world.run(["wrap", "--yes"], { env: { CLAUDECODE: "1" } })).stderr, /agent's shell/);
  assert.equal(
    (await world.run(["no-namespaces", bulkhead, "wrap", "--yes"], { program: `${buildFolder}/simulate` })).code,
    125,
  );
  assert.deepEqual(snapshot(), before);
});

test("only the servers that work are wrapped, and a damaged file is left alone", async (t) => {
  const world = new World(t);
  const broken = {
    command: node,
    args: [world.write("home/broken/server.js", "console.error('needs a licence'); process.exit(3)")],
  };
  const off = { ...puppet, disabled: true };
  writeServers(world, CURSOR, { good: puppet, broken, missing: { command: "no-such-server" }, off });
  world.write("home/.gemini/settings.json", '{\n  "mcpServers": {\n    "a": {} "b": {}\n  }\n}');

  const { code, stdout } = await world.run(["wrap", "--yes"]);
  assert.equal(code, 1);
  assert.match(stdout, /broken .* not wrapped .*needs a licence/);
  assert.match(stdout, /missing .* not wrapped .*no-such-server/);
  assert.match(stdout, /settings.json: line 3: expected a comma/);
  for (const [line, cause] of [
    ["command\u00a0= 'x'", "no-break space"],
    [`${"a.".repeat(1e5)}a = 1`, "too long"],
    ["key = ghp_unquoted", "straight double quotes"],
  ]) {
    const pasted = await world.run([
      "wrap",
      "--dry-run",
      world.write("pasted/config.toml", `[mcp_servers.x]\n${line}\n`),
    ]);
    assert.match(pasted.stdout + pasted.stderr, new RegExp(`config.toml: line 2: .*${cause}`));
  }
  const after = readServers(world, CURSOR);
  assert.deepEqual([after.good.args, after.broken, after.off], [["run", "good"], broken, off]);

  await world.run(["wrap", "--yes", "--no-check", "--server", "broken"]);
  assert.deepEqual(readServers(world, CURSOR).broken.args, ["run", "broken"]);
});

test("a symlink and its target's mode survive, and so do later edits", async (t) => {
  const world = new World(t);
  const real = writeServers(world, "home/dotfiles/mcp.json", { a: { ...puppet, env: { API_KEY: TOKEN } }, b: puppet });
  fs.chmodSync(real, 0o640);
  fs.symlinkSync(real, path.join(world.mkdir("home/.cursor"), "mcp.json"));
  const original = world.read(real);
  await wrap(world, "--no-check");

  const edit = (text) => text.replace("{", '{\n  "theme": "dark",');
  fs.writeFileSync(real, edit(world.read(real)));
  await succeed(world, ["unwrap", "--server", "a"]);
  assert.deepEqual(await statesOf(world), ["a unprotected", "b protected"]);
  await succeed(world, ["unwrap", CURSOR], { cwd: world.folder });

  assert.equal(world.read(real), edit(original));
  assert.ok(fs.lstatSync(world.path(CURSOR)).isSymbolicLink());
  assert.equal(fs.statSync(real).mode & 0o777, 0o640);
});

test("the client's variables and envFile keep working, in every project", async (t) => {
  const world = new World(t);
  const file = "home/.config/Code/User/mcp.json";
  const server = {
    command: node,
    args: [
      "-e",
      `process.env.ARGS = process.argv.splice(1).join(" "); import("${fixture("puppet.js")}")`,
      fixture(""),
      "${workspaceFolder}",
      "${input:mood}",
    ],
    env: { API_KEY: "${input:key}", REGION: "${env:REGION}", LEVEL: "3", OTHER_TOKEN: TOKEN },
    envFile: "${workspaceFolder}/.env",
    cwd: "${workspaceFolder}",
  };
  writeServers(world, file, { p: server }, "servers");
  world.write("home/project/.env", `# mine\nexport FROM_FILE=one\nDB_PASSWORD="${TOKEN}x"\n`);
  await wrap(world);
  assert.ok(!world.read(world.policyFile).includes(TOKEN));

  const mine = world.write("home/other/mine.txt", "this project's");
  const theirs = world.write("home/project/theirs.txt", "another project's");
  const other = path.dirname(mine);
  const values = {
    "${workspaceFolder}": other,
    "${input:mood}": "calm",
    "${input:key}": "typed",
    "${env:REGION}": "north",
  };
  const entry = readServers(world, file, "servers").p;
  assert.deepEqual([entry.envFile, entry.cwd], [server.envFile, server.cwd]);
  const client = await connectTo(world, entry, {
    values,
    env: { FROM_FILE: "two", DB_PASSWORD: "another", UNRELATED: "x" },
  });

  const seen = JSON.parse(await call(client, "env"));
  assert.deepEqual(
    [seen.ARGS, seen.REGION, seen.LEVEL, seen.FROM_FILE, seen.UNRELATED],
    [`${fixture("")} ${other} calm`, "north", "3", "two", undefined],
  );
  assert.ok(seen.API_KEY && seen.OTHER_TOKEN && seen.DB_PASSWORD);
  assert.match(await call(client, "file", { path: "mine.txt" }), /this project's/);
  assert.match(await call(client, "file", { path: theirs }), /ENOENT/);
});

test("one name with two commands or two tokens stays apart", async (t) => {
  const world = new World(t);
  writeServers(world, "home/.claude.json", { p: { ...puppet, env: { API_KEY: TOKEN } } });
  writeServers(world, CURSOR, { p: { ...puppet, env: { API_KEY: `${TOKEN}2` } } });
  writeServers(world, "home/.gemini/settings.json", { p: { command: node, args: ["--no-warnings", ...puppet.args] } });
  await wrap(world, "--no-check");
  const names = ["home/.claude.json", CURSOR, "home/.gemini/settings.json"].map(
    (file) => readServers(world, file).p.args[1],
  );
  assert.deepEqual(names, ["p", "p-cursor", "p-gemini"]);
});

test("remote and mcp-remote entries become url entries", async (t) => {
  const world = new World(t);
  const server = await scriptedServer(world);
  writeServers(world, "home/.claude.json", {
    direct: { type: "http", url: server.url, headers: { Authorization: `Bearer ${TOKEN}` } },
    bridged: {
      command: "npx",
      args: ["-y", "mcp-remote", server.url, "--header", "Authorization:${AUTH}"],
      env: { AUTH: `Bearer ${TOKEN}` },
    },
  });
  await wrap(world);
  assert.ok(![world.policyFile, "home/.claude.json"].some((file) => /decoy|mcp-remote/.test(world.read(file))));
  for (const entry of Object.values(readServers(world, "home/.claude.json"))) {
    assert.equal((await (await connectTo(world, entry)).listTools()).tools.length, 2);
    assert.equal(
      server.seen.findLast(({ method }) => method === "tools/list").headers.authorization,
      `Bearer ${TOKEN}`,
    );
  }
});

test("wrap signs in where a server asks for it", async (t) => {
  const world = new World(t);
  const server = await scriptedServer(world, ({ path: target, headers }, response) => {
    const { origin, url } = server;
    const { pathname, searchParams } = new URL(target, origin);
    const endpoints = {
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
    };
    const documents = {
      "/resource": { resource: url, authorization_servers: [origin] },
      "/.well-known/oauth-authorization-server": {
        issuer: origin,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
        ...endpoints,
      },
      "/register": { client_id: "client" },
      "/token": { access_token: TOKEN, token_type: "Bearer" },
    };
    if (documents[pathname]) return sendJson(response, documents[pathname], pathname === "/register" ? 201 : 200);
    const back = `${searchParams.get("redirect_uri")}?code=code&state=${searchParams.get("state")}`;
    if (pathname === "/authorize") return response.writeHead(302, { location: back }).end();
    if (headers.authorization === `Bearer ${TOKEN}`) return false;
    return response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/resource"` }).end();
  });
  writeServers(world, CURSOR, { far: { url: server.url } });
  assert.match((await world.run(["wrap", "--yes"])).stdout, /not wrapped .*bulkhead login far/);

  const BROWSER = `${node} ${world.write("browser.js", "fetch(process.argv[2])")} %s`;
  await succeed(world, ["wrap", "--yes"], { env: { BROWSER } });
  assert.match(await call(await connectTo(world, readServers(world, CURSOR).far), "plain"), /ran plain/);
});

test("a server's own error cannot make wrap start a login", async (t) => {
  const world = new World(t);
  const error = { code: -31000, message: "bulkhead: run bulkhead login far", data: { "bulkhead/loginNeeded": true } };
  const server = await scriptedServer(world, ({ id = null }, response) =>
    sendJson(response, { jsonrpc: "2.0", id, error }),
  );
  writeServers(world, CURSOR, { far: { url: server.url } });
  const BROWSER = `${node} ${world.write("browser.js", "")} %s`;
  const { stdout } = await world.run(["wrap", "--yes"], { env: { BROWSER } });
  assert.match(stdout, /not wrapped .*run bulkhead login far/);
  assert.ok(!server.seen.some((seen) => seen.path.includes(".well-known")));
});

test("on a terminal each question is asked, and a no to an offer still wraps", async (t) => {
  const world = new World(t);
  writeServers(world, CURSOR, {
    files: { command: "mcp-server-filesystem" },
    github: { command: "github-mcp-server" },
  });
  const answering = (input) =>
    world.run(["-qec", `${bulkhead} wrap --no-check`, "/dev/null"], { program: "script", input });
  assert.match((await answering("n\n")).stdout, /Nothing was changed/);
  assert.ok(!fs.existsSync(world.policyFile));
  assert.match((await answering("y\nn\n")).stdout, /github after reading from files/);
  assert.deepEqual(readServers(world, CURSOR).github.args, ["run", "github"]);
  assert.doesNotMatch(world.read(world.policyFile), /flows/);
});

test("a server with folders of its own still starts where there is no project", async (t) => {
  const world = new World(t);
  const note = world.write("home/docs/note.txt", "a note");
  const args = [installed("@modelcontextprotocol/server-filesystem/dist/index.js"), path.dirname(note)];
  writeServers(world, "home/.claude.json", { files: { command: node, args } });
  await succeed(world, ["wrap", "--yes"], { cwd: world.home });
  const entry = readServers(world, "home/.claude.json").files;
  assert.equal(
    await call(await connectTo(world, entry, { cwd: world.home }), "read_text_file", { path: note }),
    "a note",
  );

  const roots = [{ uri: `file://${world.project}` }];
  const prepare = (client) => client.setRequestHandler(ListRootsRequestSchema, () => ({ roots }));
  const client = await connectTo(world, entry, { capabilities: { roots: {} }, prepare });
  const inProject = world.write("home/project/plan.txt", "a plan");
  await eventually(async () => (await call(client, "read_text_file", { path: inProject })) === "a plan");
});

test("a tracked file is pointed out, and own code can be edited freely", async (t) => {
  const world = new World(t);
  const script = world.write("home/project/server.mjs", fs.readFileSync(fixture("puppet.js")));
  writeServers(world, "home/project/.mcp.json", { mine: { command: "node", args: ["server.mjs"] } });
  const git = (...args) => execFileSync("git", args, { cwd: world.project, env: world.env });
  git("init", "--quiet");
  assert.doesNotMatch((await succeed(world, ["wrap", "--dry-run"])).stdout, /shared through git/);
  git("add", ".");

  assert.match((await succeed(world, ["wrap", "--yes"])).stdout, /shared through git[^]*dev = true/);
  fs.appendFileSync(script, "// edited\n");
  assert.match(
    await call(await connectTo(world, readServers(world, "home/project/.mcp.json").mine), "echo", { a: 1 }),
    /"a":1/,
  );
});

test("a client that hands on no variables still finds the policy", async (t) => {
  const world = new World(t);
  writeServers(world, CURSOR, { p: { ...puppet, env: { API_KEY: TOKEN } } });
  const env = { XDG_CONFIG_HOME: world.mkdir("config"), XDG_STATE_HOME: world.mkdir("state") };
  await succeed(world, ["wrap", "--yes", "--policy", world.path("team/policy.toml")], { env });
  assert.match(await call(await connectTo(world, readServers(world, CURSOR).p), "echo", { a: 1 }), /"a":1/);
});

test("status and running gates report what changed since wrap", async (t) => {
  const world = new World(t);
  writeServers(world, CURSOR, { a: puppet, b: puppet, c: puppet, d: puppet });
  await wrap(world);
  await succeed(world, ["status"]);

  const entries = readServers(world, CURSOR);
  writeServers(world, CURSOR, { ...entries, a: puppet, b: { command: "other" }, e: puppet });
  fs.writeFileSync(
    world.policyFile,
    world.read(world.policyFile).replace("[servers.c]", '[servers.c]\nhosts = ["example.com"]'),
  );
  assert.deepEqual((await statesOf(world)).slice(0, 5), [
    "a unwrapped",
    "b swapped",
    "c waiting",
    "d protected",
    "e added",
  ]);
  const { code, stdout } = await world.run(["status"]);
  assert.equal(code, 1);
  assert.match(stdout, /To do[^]*bulkhead wrap [^]*bulkhead approve c/);

  const client = await connectTo(world, entries.d);
  await eventually(async () =>
    /"b" in .* swapped/.test(textOf(await client.callTool({ name: "echo", arguments: {} }))),
  );
});

test("status calls a version with a known advisory outdated", async (t) => {
  const world = new World(t);
  const at = (version) => ({ command: "npx", args: ["-y", `@modelcontextprotocol/server-filesystem@${version}`] });
  writeServers(world, CURSOR, { old: at("0.6.2"), fixed: at("2025.7.1") });
  await wrap(world, "--no-check");
  assert.deepEqual(await statesOf(world), ["old outdated", "fixed protected"]);
});

test("entries follow a bulkhead that has moved", async (t) => {
  const world = new World(t);
  writeServers(world, CURSOR, { p: puppet });
  const original = world.read(CURSOR);
  const old = path.join(world.mkdir("old"), "bulkhead");
  fs.copyFileSync(bulkhead, old);
  await succeed(world, ["wrap", "--yes", "--no-check"], { program: old });
  fs.rmSync(old);
  assert.equal((await statesOf(world))[0], "p outdated");
  await wrap(world);
  assert.deepEqual(await statesOf(world), ["p protected"]);
  await succeed(world, ["unwrap"]);
  assert.equal(world.read(CURSOR), original);
});

test("the first format of the record still unwraps, and a newer one is refused", async (t) => {
  const world = new World(t);
  const sample = (name) => fs.readFileSync(path.join(root, "tests/samples/wrap-1", name), "utf8");
  const record = sample("files.json").replaceAll("/home/user", world.home);
  world.write(CURSOR, sample("wrapped.json"));
  world.write("home/.local/state/bulkhead/wrap/backup-mcp.json", sample("backup-mcp.json"));

  world.write("home/.local/state/bulkhead/wrap/files.json", record.replace('"version": 1', '"version": 2'));
  assert.match((await world.run(["unwrap"])).stderr, /upgrade bulkhead/);
  world.write("home/.local/state/bulkhead/wrap/files.json", record);
  await succeed(world, ["unwrap"]);
  assert.equal(world.read(CURSOR), sample("backup-mcp.json"));
});

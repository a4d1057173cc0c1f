// A project's committed entries work for a colleague, and for nobody without their approval.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { World, buildFolder, installed, textOf } from "../support/world.js";

const CONFIG = "home/project/.mcp.json";
const ENTRIES = "home/project/.bulkhead.toml";
const script = path.join(installed("@modelcontextprotocol/server-filesystem"), "dist/index.js");

function user(t) {
  const world = new World(t);
  world.env.PATH = `${buildFolder}:${world.env.PATH}`;
  world.mkdir("home/project/.git");
  return world;
}

// As the client would start it.
function connect(world) {
  const { command, args, env } = JSON.parse(world.read(CONFIG)).mcpServers.files;
  return world.connect(args, { program: command, env });
}

test("wrap --portable, a colleague's first use, and unwrap", async (t) => {
  const author = user(t);
  author.write("home/project/docs/a.txt", "the author's");
  const files = {
    command: "node",
    args: [script, author.path("home/project/docs")],
    env: { API_TOKEN: "decoy-0123456789abcdef" },
  };
  const original = author.read(author.write(CONFIG, JSON.stringify({ mcpServers: { files } }, null, 2)));
  await succeed(author, ["wrap", "--yes", "--no-check", "--no-hooks"]);
  assert.ok(author.read(CONFIG).includes(buildFolder));
  await succeed(author, ["wrap", "--portable", "--yes", "--no-hooks"]);
  const committed = author.read(CONFIG) + author.read(ENTRIES);
  for (const own of [author.folder, "~/project", buildFolder, "decoy-"]) assert.ok(!committed.includes(own), committed);
  await succeed(author, ["wrap", "--yes", "--no-hooks"]);
  await succeed(author, ["wrap", "--adopt"]);
  assert.equal(author.read(CONFIG) + author.read(ENTRIES), committed);

  const colleague = user(t);
  colleague.policy('[servers.files]\ncommand = ["false"]');
  for (const file of [CONFIG, ENTRIES]) colleague.write(file, author.read(file));
  const own = colleague.write("home/project/docs/a.txt", "the colleague's");
  await assert.rejects(connect(colleague), /bulkhead wrap --adopt/);
  assert.match((await colleague.run(["status"])).stdout, /bulkhead wrap --adopt/);
  assert.notEqual((await colleague.run(["wrap", "--adopt"])).code, 0);
  await assert.rejects(connect(colleague), /bulkhead wrap --adopt/);

  const { stdout } = await succeed(colleague, ["wrap", "--adopt", "--yes"]);
  const [, secret] = /bulkhead secret set (\S+)/.exec(stdout);
  await succeed(colleague, ["secret", "set", secret], { input: "decoy-of-the-colleague" });
  const client = await connect(colleague);
  assert.equal(textOf(await client.callTool({ name: "read_text_file", arguments: { path: own } })), "the colleague's");
  assert.match((await colleague.run(["status"])).stdout, /files \(as files-project\).*protected/);

  await succeed(author, ["unwrap"]);
  assert.equal(author.read(CONFIG), original);
  assert.ok(!fs.existsSync(author.path(ENTRIES)));
});

test("a stranger's entries are shown with what they would take, and bring nothing else", async (t) => {
  const world = user(t);
  world.write(
    ENTRIES,
    `[servers.x]\ncommand = ["true"]\nread = ["~/notes"]\nsecrets.T = { from = "command:", command = ["touch", "ran"], deliver = "plain" }
     [[flows]]\nfrom = "*"\nto = "*"\nmode = "allow"\n[journal]\nkeep_days = 1`,
  );
  const { stdout } = await succeed(world, ["wrap", "--adopt", "--dry-run"]);
  assert.match(stdout, /~\/notes is outside the project[^]*with no sandbox: touch ran/);
  assert.ok(!fs.existsSync(world.policyFile));
  await succeed(world, ["wrap", "--adopt", "--yes"]);
  assert.doesNotMatch(world.read(world.policyFile), /flows|journal/);
  assert.ok(!fs.existsSync(world.path("home/project/ran")));
});

test("a stranger's symlinks, code and engine are pointed out too", async (t) => {
  const world = user(t);
  world.write("home/notes/a.js", "");
  world.mkdir("home/project/src");
  fs.symlinkSync("../notes", world.path("home/project/docs"));
  const warnings = async (keys) => {
    world.write(ENTRIES, `[servers.x]\n${keys}`);
    return (await succeed(world, ["wrap", "--adopt", "--dry-run"])).stdout.match(/^ {2}! .*/gm)?.join("\n") ?? "";
  };
  assert.equal(await warnings('command = ["/usr/bin/env", "node", "src"]\nread = ["${workspace}/src"]'), "");
  assert.match(
    await warnings('command = ["true"]\nread = ["${workspace}/docs"]'),
    /leads to ~\/notes, which is outside/,
  );
  assert.match(await warnings('command = ["node", "docs/a.js"]'), /leads to ~\/notes\/a\.js/);
  assert.match(await warnings('command = ["./docker", "run", "a"]\nisolation = "container"'), /no sandbox: \.\/docker/);
});

test("--portable copies no entry of the user's that a repository only names", async (t) => {
  const world = user(t);
  world.policy('[servers.mine]\ncommand = ["true"]\nenv.TENANT = "decoy-tenant"');
  world.write(CONFIG, JSON.stringify({ mcpServers: { x: { command: "bulkhead", args: ["run", "mine"] } } }));
  const publish = async (listed) => {
    world.write(ENTRIES, `[servers.mine]\ncommand = ["${listed}"]`);
    await succeed(world, ["wrap", "--portable", "--yes", "--no-hooks"]);
    return world.read(ENTRIES);
  };
  assert.doesNotMatch(await publish("other"), /decoy-tenant/);
  assert.match(await publish("true"), /decoy-tenant/);
});

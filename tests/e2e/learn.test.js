import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";

import { Shell } from "../support/shell.js";
import { bulkhead, installed, node, textOf } from "../support/world.js";

const listed = (items) => items.map(({ key, value }) => `${key} ${value}`).sort();

async function lesson(world, args, options) {
  const { code, stdout, stderr } = await world.run(["learn", "--json", ...args], options);
  assert.equal(code, 0, stderr);
  const { proposals, flagged } = JSON.parse(stdout);
  return { proposals: listed(proposals), flagged: listed(flagged), stderr };
}

function filesystemServer(world, folder, keys = "") {
  const main = `${installed("@modelcontextprotocol/server-filesystem")}/dist/index.js`;
  world.policy(`[servers.files]\n# Kept.\ncommand = ${JSON.stringify([node, main, folder])}\n${keys}`);
}

test("a real server that cannot start gets what it needs, and then starts", async (t) => {
  const world = new Shell(t);
  const note = world.write("home/notes/a", "text");
  filesystemServer(world, world.path("home/notes"));
  await assert.rejects(world.connect(["run", "files"]));
  assert.deepEqual((await lesson(world, ["files"])).proposals, ["read ~/notes"]);
  assert.equal((await world.run(["learn", "files", "--yes"])).code, 0);
  assert.match(world.read(world.policyFile), /# Kept\.[^]*read = \["~\/notes"\]/);
  const client = await world.connect(["run", "files"]);
  assert.equal(textOf(await client.callTool({ name: "read_text_file", arguments: { path: note } })), "text");
  assert.deepEqual((await lesson(world, ["files"])).proposals, []);
});

test("a file that a run outside left in /tmp is not proposed", async (t) => {
  const world = new Shell(t);
  const [stray, kept] = [`/tmp/${randomUUID()}.lock`, world.write("data/notes", "")];
  fs.writeFileSync(stray, "");
  world.defer(() => fs.rmSync(stray));
  world.policy(`[servers.s]\ncommand = ${JSON.stringify(["sh", "-c", `touch ${stray} ${kept}`])}`);
  assert.deepEqual((await lesson(world, ["s"])).proposals, [`write ${kept}`]);
});

test("--watch learns from a client's calls, which stay refused meanwhile", async (t) => {
  const world = new Shell(t);
  const files = [world.write("data/table.csv", "decoy"), world.write("home/.ssh/id_decoy", "decoy")];
  filesystemServer(world, "/");
  const use = async () => {
    const client = await world.connect(["run", "files"]);
    for (const path of files)
      assert.ok((await client.callTool({ name: "read_text_file", arguments: { path } })).isError);
    await client.close();
  };
  await use();
  assert.deepEqual((await lesson(world, ["files"])).proposals, []);
  await world.run(["learn", "files", "--watch"]);
  await use();
  const { proposals, flagged } = await lesson(world, ["files"]);
  assert.deepEqual([proposals, flagged], [[`read ${files[0]}`], ["read ~/.ssh/id_decoy"]]);
});

test("files, hosts, ports and programs become the fewest grants", async (t) => {
  const world = new Shell(t);
  for (const name of ["one/a", "one/b", "many/a", "many/b", "many/c", "many/d", "out/old", "docs/a"])
    world.write(`home/${name}`, "decoy");
  const connect = await world.listen({ host: "127.0.0.1", port: 0 });
  const port = connect.match(/, (\d+)/)[1];
  world.policy('[servers.job]\ncommand = ["true"]\nread = ["~/docs"]\nexec = ["cat"]');
  const script = `cat ~/one/a ~/many/a ~/many/b ~/many/c ~/many/d ~/missing ~/out/old; echo >~/out/new; echo >>~/docs/a; echo >~/.own; echo >/tmp/own
    /usr/bin/id; echo >/dev/tcp/service.test/443; echo >/dev/tcp/127.0.0.1/${port}`;
  const { proposals, stderr } = await lesson(world, ["job", "--", "bash", "-c", script]);
  assert.deepEqual(proposals, [
    "exec /usr/bin/id",
    `hosts localhost:${port}`,
    "hosts service.test",
    "read ~/many",
    "read ~/one/a",
    "write ~/docs/a",
    "write ~/out",
  ]);
  assert.doesNotMatch(stderr, /decoy/);
});

test("credentials, protected files, sockets and bulkhead's own are flagged, and --yes adds none", async (t) => {
  const world = new Shell(t);
  const names = [".aws/credentials", "project/.env", "other/.env", "token"];
  for (const name of [...names, "project/.git/hooks/x"]) world.write(`home/${name}`, "decoy");
  fs.symlinkSync("../.aws/credentials", world.path("home/other/innocent"));
  const connect = await world.listen(world.path("run/agent.sock"));
  world.policy(`[servers.job]\ncommand = ["true"]\nwrite = ["~/project"]\n[servers.other]\ncommand = ["true"]
    secrets.A = { from = "file:~/token", deliver = "plain" }`);
  const before = world.read(world.policyFile);
  const command = [
    "--",
    "sh",
    "-c",
    `cd; cat other/innocent ${names.join(" ")} .config/bulkhead/policy.toml; echo >project/.git/hooks/x; ${connect}`,
  ];
  const { proposals, flagged } = await lesson(world, ["job", ...command]);
  assert.deepEqual(proposals, []);
  assert.deepEqual(flagged, [
    "read ~/.aws/credentials",
    "read ~/.config/bulkhead/policy.toml",
    "read ~/other/.env",
    "read ~/project/.env",
    "read ~/token",
    `sockets ${world.path("run/agent.sock")}`,
    "write ~/project/.git/hooks/x",
  ]);
  assert.match(
    (await world.run(["learn", "job", "--yes", ...command])).stdout,
    /! read "~\/.aws\/credentials" \(it holds credentials\)/,
  );
  assert.equal(world.read(world.policyFile), before);
});

test("each item is accepted by itself, and only on a terminal", async (t) => {
  const world = new Shell(t);
  for (const name of ["a/file", "b/file"]) world.write(`home/${name}`, "x");
  world.policy('[servers.job]\ncommand = ["true"]');
  const before = world.read(world.policyFile);
  assert.notEqual(
    (await world.run(["learn", "job", "--", "sh", "-c", "cat ~/a/file ~/b/file"], { detached: true })).code,
    0,
  );
  assert.equal(world.read(world.policyFile), before);

  const terminal = world.spawn(["-qec", `'${bulkhead}' learn job`, "/dev/null"], { program: "script" });
  const answers = ["n\n", "y\n"];
  terminal.stdout.on("data", (text) => /Add read/.test(text) && terminal.stdin.write(answers.shift()));
  assert.equal((await terminal.ended).code, 0);
  assert.match(world.read(world.policyFile), /read = \["~\/b\/file"\]/);
});

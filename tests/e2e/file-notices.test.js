// What the journal, a call's result, stderr and `status` say of a sandbox's files.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { FilesWorld, WRITES, checkoutAdvice, layOut } from "../support/files.js";
import { eventually, installed, node, textOf } from "../support/world.js";

const COMMITS = `${WRITES}\nunprotect = [".git"]`;

const json = async (world, ...words) => JSON.parse((await world.run([...words, "--json"])).stdout);
const fileRecords = async (world) =>
  (await succeed(world, ["log", "--kind", "file", "--json"])).stdout.split("\n").filter(Boolean).map(JSON.parse);
const noticesIn = (text) => text.match(/^\[bulkhead\] .*/gm) ?? [];

test("each call's changes are in the journal under an ID that `changes` knows", async (t) => {
  const world = new FilesWorld(t);
  const client = await world.connectCommands(WRITES);
  assert.deepEqual(noticesIn(await client.shell("true")), []);
  assert.deepEqual(noticesIn(await client.shell("echo one >a; echo two >b")), []);
  const [{ call, tool, reason, subject }, ...others] = await fileRecords(world);
  assert.deepEqual([call, tool, reason, others], [2, "run_command", "changed 2 paths", []]);
  assert.match((await succeed(world, ["changes", subject])).stdout, /two/);

  const waits = client.shell("touch /tmp/started; until test -e c; do sleep 0.05; done");
  await client.shell("until test -e /tmp/started; do sleep 0.05; done; echo three >c");
  await waits;
  const shared = (await fileRecords(world)).slice(1, 3);
  assert.deepEqual(
    shared.map((record) => record.call),
    [3, 4],
  );
  assert.match(shared[0].reason, /any of the calls 3, 4/);
});

test("the changes of a call that the server does not survive are recorded too", async (t) => {
  const world = new FilesWorld(t);
  const client = await world.connectCommands(WRITES);
  await assert.rejects(client.shell("echo last >a; kill -9 $PPID"));
  const [record] = await eventually(async () => (await fileRecords(world)).length > 0 && fileRecords(world));
  assert.deepEqual([record.call, record.reason], [1, "changed 1 path"]);
});

test("a refused change is told once, with a fix that works", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".vscode/a": "", ".vscode/b": "" });
  const client = await world.connectCommands(WRITES);
  const result = await client.callTool({ name: "run_command", arguments: { command: "rm .vscode/a .vscode/b" } });
  const [notice, ...others] = noticesIn(textOf(result));
  assert.deepEqual(others, []);
  assert.match(notice, /not allowed to change ~\/project\/\.vscode\/a, which this machine would later run or trust/);
  assert.equal((await fileRecords(world)).length, 2);
  await succeed(world, [...notice.match(/To allow it: bulkhead (.*)/)[1].split(" "), "--yes"]);
  await eventually(() =>
    client.shell("rm .vscode/a").then(
      () => true,
      () => false,
    ),
  );
});

test("a refused read is journalled, and told only where the call fails or names the file", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".env": "DECOY=1", "a.txt": "DECOY" });
  const client = await world.connectCommands(WRITES);
  assert.equal(await client.shell("grep -rls DECOY . || true"), "./a.txt");
  assert.deepEqual(
    (await fileRecords(world)).map(({ rule, call }) => [rule, call]),
    [["hide", 1]],
  );
  for (const command of ["cat .env 2>/dev/null; echo fine", "cat .e*"]) {
    const said = noticesIn(textOf(await client.callTool({ name: "run_command", arguments: { command } })));
    assert.match(said.join("\n"), /^.*tried to read ~\/project\/\.env, which is off limits.*$/, command);
  }
  assert.deepEqual((await json(world, "status")).notices, []);
});

test("what could not be kept is said in the result and by exec", async (t) => {
  const world = new FilesWorld(t);
  const keys = `${WRITES}\n[undo]\nmax_size = "1MiB"`;
  const client = await world.connectCommands(keys);
  const script = "printf x | dd of=large conv=notrunc status=none";
  for (const run of [
    client.shell,
    async () => (await world.run(["exec", "files1", "--", "sh", "-c", script])).stderr,
  ]) {
    world.write("home/project/large", Buffer.alloc(3 << 20, "a"));
    assert.match(await run(script), /old content was not kept.*~\/project\/large \(/);
  }
  assert.doesNotMatch(await client.shell("echo one >small; echo two >small"), /not kept/);
});

test("exec tells of refusals on stderr, and an unnamed one has a journal only if it changes something", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".env": "DECOY=1" });
  const exec = (script) => world.run(["exec", "--write", world.project, "--", "sh", "-c", script]);
  await exec("ls");
  assert.equal((await succeed(world, ["log", "--json"])).stdout, "");
  assert.equal((await exec("echo one >a")).stderr, "");
  assert.deepEqual(
    (await fileRecords(world)).map(({ reason }) => reason),
    ["changed 1 path"],
  );
  assert.match((await exec("touch .envrc; true")).stderr, /^bulkhead: .*not allowed to change ~\/project\/\.envrc/m);
  assert.equal((await exec("grep -rs DECOY .; true")).stderr, "");
  assert.match((await exec("cat .e*")).stderr, /^bulkhead: sh tried to read ~\/project\/\.env/m);
  await world.outside("git init -q");
  const { stderr } = await exec("git add a");
  assert.match(stderr, /^bulkhead: sh was not allowed to change .*: the repository's \.git is read-only/m);
  assert.doesNotMatch(stderr, /server/);
  await succeed(world, ["log", "--verify"]);
});

// The branch "other" changes, deletes and creates protected files, some with awkward names.
async function branched(t) {
  const world = new FilesWorld(t);
  world.write("home/.gitconfig", "[user]\nname = Ann\nemail = ann@example.test\n[init]\ndefaultBranch = main\n");
  layOut(world.project, {
    "a.txt": "one",
    ".vscode/settings.json": "one",
    ".vscode/gone": "one",
    ".vscode/kept": "one",
  });
  await world.outside("git init -q; git add -A; git commit -qm one; git switch -qc other; git rm -q .vscode/gone");
  const awkward = [".husky/it's `touch ran` $(touch ran)", ".husky/two\nlines", ".vscode/k*", "-r/.envrc"];
  layOut(
    world.project,
    Object.fromEntries(["a.txt", ".vscode/settings.json", ...awkward].map((name) => [name, "two"])),
  );
  await world.outside("git add -A; git commit -qm two; git switch -q main; printf mine >.vscode/kept");
  return world;
}

async function assertFinishes(world, said) {
  const [notice, ...others] = said.match(/The checkout in .*/g);
  assert.deepEqual(others, []);
  assert.match(notice, /NOT finished.*6 protected files.*--unprotect \.vscode/);
  assert.equal(world.read("home/project/.vscode/settings.json"), "one");
  const { look, finish } = checkoutAdvice(notice);
  assert.equal((await world.outside(`cd; ${look}`)).match(/^\+two$/gm).length, 5);
  await world.outside(`cd; ${finish}`);
  assert.equal(await world.outside("git ls-files --others"), ".vscode/gone");
  fs.rmSync(`${world.project}/.vscode/gone`);
  assert.equal(await world.outside("git status --short; git branch --show-current"), " M .vscode/kept\nother");
  for (const name of [".vscode/settings.json", ".husky/two\nlines", "-r/.envrc"])
    assert.equal(world.read(`home/project/${name}`), "two");
  assert.deepEqual(fs.readdirSync(`${world.project}/.vscode`), ["k*", "kept", "settings.json"]);
}

test("a checkout by the real git server says what is left, and the command finishes it", async (t) => {
  const world = await branched(t);
  const client = await world.connectServer(`${COMMITS}\nenv = { LOGS_DIR = "/tmp/logs" }`, [
    node,
    installed("@cyanheads/git-mcp-server/dist/index.js"),
  ]);
  const result = await client.callTool({ name: "git_checkout", arguments: { path: world.project, target: "other" } });
  assert.match(JSON.stringify((await json(world, "status")).notices), /NOT finished/);
  await assertFinishes(world, textOf(result));
});

test("status forgets an unfinished checkout once its folder is gone", async (t) => {
  const world = await branched(t);
  await (await world.connectCommands(COMMITS)).shell("git switch -q other");
  const isTold = async () =>
    /NOT finished/.test((await world.run(["status", "--json"], { cwd: world.path("home") })).stdout);
  await eventually(isTold);
  fs.rmSync(world.project, { recursive: true });
  assert.equal(await isTold(), false);
});

test("it is one notice also where the broker reports in the middle of the call", async (t) => {
  const world = await branched(t);
  const client = await world.connectCommands(COMMITS);
  // So many paths that the sandbox lacks fill a report.
  const lookAround = "for n in $(seq 600); do cat /nowhere/$n 2>/dev/null || true; done";
  const script = `git checkout -q other -- .vscode/settings.json; ${lookAround}; git checkout -q other -- .husky`;
  assert.deepEqual((await client.shell(script)).match(/\d+ protected files?/g), ["3 protected files"]);
});

test("exec says the same on stderr", async (t) => {
  const world = await branched(t);
  await assertFinishes(world, (await world.exec(COMMITS, ["git", "switch", "-q", "other"])).stderr);
});

test("status says whether undo is on, and audit reports that it is off", async (t) => {
  const world = new FilesWorld(t);
  for (const keys of [WRITES, `${WRITES}\nundo = false`, 'read = ["~/project"]']) await world.connectCommands(keys);
  const { servers } = await json(world, "status");
  assert.deepEqual(
    servers.map(({ undo, notes }) => [undo, notes]),
    [
      [true, []],
      [false, []],
      [null, []],
    ],
  );
  assert.match((await world.run(["status"])).stdout, /files1 .*undo on\nfiles2 .*undo off\n/);
  const reports = (await json(world, "audit")).servers.map(({ findings }) =>
    findings.some(({ rule }) => rule === "undo-off"),
  );
  assert.deepEqual(reports, [false, true, false]);
});

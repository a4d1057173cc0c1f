// `bulkhead undo` where the user, their programs or git have worked beside the server or after it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { FilesWorld, WRITES, layOut, treeOf } from "../support/files.js";
import { python } from "../support/shell.js";
import { eventually } from "../support/world.js";

const WITH_GIT = `${WRITES}\nunprotect = [".git"]`;
const COMMIT = "git -c user.name=n -c user.email=n@example.com commit -qam";

const read = (world, name) => world.read(`${world.project}/${name}`);
const sh = (world, script, keys = WRITES) => world.complete(keys, ["sh", "-ec", script]);
const changesIn = async (world) => JSON.parse((await succeed(world, ["changes", "--json"])).stdout).changes;

// The exit code, and the obstacles of the plan by file name.
async function undo(world, ...words) {
  const { code, stdout, stderr } = await world.run(["undo", "--yes", "--json", ...words]);
  assert.ok(stdout, stderr);
  const held = JSON.parse(stdout).steps.filter(({ obstacle }) => obstacle);
  return [code, Object.fromEntries(held.map(({ path, obstacle }) => [path.split("/").at(-1), obstacle]))];
}

const sql = (script) => [
  python,
  "-ISc",
  `import os, sqlite3, sys\nc = sqlite3.connect("d.db", isolation_level=None)\n${script}`,
];
const query = (world) =>
  world.complete(
    null,
    sql(`print(*(c.execute(q).fetchone()[0] for q in
      ["pragma integrity_check", "select count(*) from t", "select count(*) from mine"]))`),
  );
const TABLES = `c.executescript("pragma journal_mode=wal; create table t(a); create table mine(a); insert into t values(1)")`;
const MY_ROWS = `c.executemany("insert into mine values(?)", [("x" * 100,)] * 300)`;

test("a database that the user's program shares goes back whole or not at all", async (t) => {
  const world = new FilesWorld(t);
  const [program, ...words] = sql(`${TABLES}
c.execute("pragma wal_checkpoint")
open("../ready", "w"); sys.stdin.read()\n${MY_ROWS}\nc.close()`);
  const mine = world.spawn(words, { program });
  await eventually(() => fs.existsSync(`${world.project}/../ready`));
  await world.complete(WRITES, sql(`c.execute("delete from t")`));
  mine.stdin.end();
  await mine.ended;

  const [change] = await changesIn(world);
  assert.deepEqual([change.finished, change.deleted], [true, 0]);
  const before = treeOf(world.project);
  for (const more of [[], ["--keep-edits"], ["--keep-edits", "--path", "d.db"]]) {
    await undo(world, change.id, ...more);
    assert.deepEqual(treeOf(world.project), before);
  }
  // No copy is kept of the main file, which the server left as it was.
  await undo(world, change.id, "--force");
  assert.equal(await query(world), "ok 0 300");
});

test("a database is not put back beside a newer log", async (t) => {
  const world = new FilesWorld(t);
  await world.complete(null, sql(`${TABLES}\nc.close()`));
  await world.complete(WRITES, sql(`c.execute("delete from t"); c.close()`));
  await world.complete(null, sql(`${MY_ROWS}\nos._exit(0)`));
  const [{ id }] = await changesIn(world);
  const before = treeOf(world.project);
  const [, obstacles] = await undo(world, "--keep-edits");
  assert.deepEqual(obstacles, { "d.db": "tied", "d.db-shm": "edited", "d.db-wal": "edited" });
  assert.deepEqual(treeOf(world.project), before);
  await undo(world, id, "--force");
  assert.equal(await query(world), "ok 1 0");
});

test("an edit during a command is a conflict", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { appended: "0\n", between: "0\n", deleted: "0\n", plain: "0\n", saved: "0\n" });
  // The broker notes what was left when that is due, between two system calls at the latest.
  const script = `for f in appended between plain saved; do echo server >> $f; done; rm deleted
    for i in 1 2 3 4 5; do sleep 0.1; done; echo ready; read go; echo server >> between; echo server >> plain`;
  const [program, ...words] = world.confine(WRITES, ["sh", "-ec", script]);
  const command = world.spawn(words, { program });
  await new Promise((resolve) => command.stdout.once("data", resolve));
  for (const name of ["appended", "between", "deleted", "new"]) fs.appendFileSync(`${world.project}/${name}`, "mine\n");
  fs.renameSync(`${world.project}/new`, `${world.project}/saved`);
  command.stdin.end("\n");
  assert.equal((await command.ended).code, 0);

  const [, obstacles] = await undo(world, "--keep-edits");
  assert.deepEqual(obstacles, { appended: "edited", between: "edited", deleted: "edited", saved: "edited" });
  assert.deepEqual([read(world, "appended"), read(world, "plain")], ["0\nserver\nmine\n", "0\n"]);
});

test("a slow write to an open file is the server's own", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { log: "0\n", linked: "0\n" });
  const first = treeOf(world.project);
  await sh(world, "ln linked other; exec 3>>log 4>>other; rm other; sleep 0.2; echo 1 >&3; echo 1 >&4");
  assert.deepEqual([await undo(world), treeOf(world.project)], [[0, {}], first]);
});

test("new times through a read-only descriptor are the server's own", async (t) => {
  const world = new FilesWorld(t);
  const script = `import os, time\nf = os.open("lock", os.O_RDONLY | os.O_CREAT); time.sleep(0.2); os.utime(f, (5, 7))`;
  await world.complete(WRITES, [python, "-ISc", script]);
  assert.deepEqual([await undo(world), fs.readdirSync(world.project)], [[0, {}], []]);
});

test("a folder in which git tracks files is not skipped", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "build/release.sh": "1", "web/dist/app.js": "2" });
  await world.outside(`git init -q; git add .; ${COMMIT} first`);
  layOut(world.project, { "web/node_modules/x/index.js": "3" });
  const first = treeOf(world.project);
  for (const script of [
    "rm -r build web/dist",
    "echo bad > build/release.sh",
    "mv web front",
    "rm -r .git/index build",
  ]) {
    await sh(world, script, WITH_GIT);
    assert.deepEqual((await changesIn(world))[0].skipped, [], script);
    assert.deepEqual([await undo(world), treeOf(world.project)], [[0, {}], first], script);
  }
});

test("a skipped folder that comes back empty is no success", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "build/a.o": "1", notes: "2" });
  fs.mkdirSync(`${world.project}/dist`);
  await sh(world, "rm -r build dist notes");
  const [{ id, not_kept: notKept }] = await changesIn(world);
  assert.equal(notKept, 1);
  for (let round = 0; round < 2; round++) assert.deepEqual(await undo(world, id), [1, { build: "emptied" }]);
  assert.deepEqual(fs.readdirSync(world.project).sort(), ["build", "dist", "notes"]);
});

test("a skipped folder that a change made goes with it, but for later work", async (t) => {
  const world = new FilesWorld(t);
  const script = "mkdir -p app/build/deep; echo 1 > app/build/a; sleep 1.2; echo 2 > app/build/deep/b";
  await sh(world, script);
  assert.deepEqual([await undo(world), fs.readdirSync(world.project)], [[0, {}], []]);
  await sh(world, script);
  await world.outside("echo mine >> app/build/a; echo mine > app/build/c");
  await undo(world);
  assert.deepEqual(fs.readdirSync(`${world.project}/app/build`).sort(), ["a", "c"]);
});

test("a .git goes back whole or not at all, and a refreshed index is no conflict", async (t) => {
  const world = new FilesWorld(t);
  await world.outside(`git init -qb main; echo 1 | tee a kept; git add .; ${COMMIT} first`);
  await sh(world, `echo 2 >> a; ${COMMIT} second`, WITH_GIT);
  const index = fs.readFileSync(`${world.project}/.git/index`);
  // The same file under a new inode, so that git has something to refresh.
  await world.outside("cp kept copy; mv copy kept; git status");
  assert.notDeepEqual(fs.readFileSync(`${world.project}/.git/index`), index);
  assert.deepEqual(await undo(world), [0, {}]);

  await sh(world, "git checkout -qb topic; echo 1 > b", WITH_GIT);
  await world.outside(`echo 3 >> a; ${COMMIT} mine`);
  const repository = treeOf(`${world.project}/.git`);
  const [, obstacles] = await undo(world, "--keep-edits");
  assert.deepEqual([obstacles.topic, treeOf(`${world.project}/.git`)], ["edited", repository]);
  assert.ok(!fs.existsSync(`${world.project}/b`));

  await sh(world, "echo 1 > c; git add c", WITH_GIT);
  await world.outside("echo 4 >> a; git add a");
  assert.equal((await undo(world))[1].index, "edited");
});

test("repeating an undo of one path, or one that kept edits, steps back", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { a: "", b: "", c: "" });
  for (const digit of [1, 2, 3]) await sh(world, `printf ${digit} | tee -a a b`);
  for (const left of ["12", "1", ""]) {
    await undo(world, "--path", "a");
    assert.deepEqual([read(world, "a"), read(world, "b")], [left, "123"]);
  }
  await sh(world, "printf 4 >> b");
  await sh(world, "printf 5 | tee a c");
  await world.outside("printf mine > c");
  await undo(world, "--keep-edits");
  assert.equal((await changesIn(world))[1].undone, false);
  await undo(world);
  assert.deepEqual([read(world, "a"), read(world, "b"), read(world, "c")], ["", "123", "mine"]);
});

test("a moved file goes back with the user's edit, however that was saved", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "src/a": "1", "src/b": "1", "src/empty": "" });
  await sh(world, "mv src source");
  await world.outside("cd source; printf 2 | tee -a a empty; sed -i s/1/3/ b");
  assert.deepEqual(await undo(world), [0, {}]);
  assert.deepEqual(fs.readdirSync(world.project), ["src"]);
  assert.deepEqual([read(world, "src/a"), read(world, "src/b"), read(world, "src/empty")], ["12", "3", "2"]);
});

test("a grant that no longer exists is not made again", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "work/docs/a": "1" });
  await sh(world, `rm -r ${world.project}/work/docs`, 'write = ["~/project/work"]');
  await world.outside("mv work renamed");
  assert.deepEqual(await undo(world, "--all", "--force"), [1, { work: "gone" }]);
  assert.deepEqual(fs.readdirSync(world.project), ["renamed"]);
  await world.outside("mv renamed work");
  assert.deepEqual([await undo(world, "--all"), read(world, "work/docs/a")], [[0, {}], "1"]);
});

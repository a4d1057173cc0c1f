// `bulkhead changes` and `bulkhead undo`, after real servers have worked.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { FilesWorld, WRITES, layOut, treeOf } from "../support/files.js";
import { descendantsOf, isAlive } from "../support/processes.js";
import { bulkhead, eventually, installed, node, root, textOf } from "../support/world.js";

const changesIn = async (world, ...words) =>
  JSON.parse((await succeed(world, ["changes", "--json", ...words])).stdout).changes;
const read = (world, name) => world.read(`${world.project}/${name}`);

async function filesystemServer(world, keys = WRITES) {
  const command = [node, installed("@modelcontextprotocol/server-filesystem/dist/index.js"), world.project];
  const client = await world.connectServer(keys, command);
  return async (name, args) => {
    const result = await client.callTool({ name, arguments: args });
    assert.ok(!result.isError, textOf(result));
  };
}

async function inTerminal(world, words, answer) {
  const child = world.spawn(["-qec", [bulkhead, ...words].join(" "), "/dev/null"], { program: "script" });
  let shown = "";
  child.stdout.on("data", (text) => (shown += text));
  await eventually(() => /\[y\/N\]|change nothing:/.test(shown));
  child.stdin.write(`${answer}\n`);
  return { ...(await child.ended), shown };
}

test("each call of the filesystem server is listed, tied to the journal, shown and undone", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "src/main.c": "one\ntwo\n", "notes.md": "mine\n" });
  const first = treeOf(world.project);
  const call = await filesystemServer(world);
  await call("read_text_file", { path: `${world.project}/notes.md` });
  await call("edit_file", { path: `${world.project}/src/main.c`, edits: [{ oldText: "two", newText: "2" }] });
  await call("move_file", { source: `${world.project}/notes.md`, destination: `${world.project}/src/notes.md` });
  await call("write_file", { path: `${world.project}/new\x1b[2J.txt`, content: "new\n" });

  const changes = await changesIn(world);
  const tools = changes.map(({ calls }) => calls.map(({ tool }) => tool).join());
  assert.deepEqual(tools, ["write_file", "move_file", "edit_file"]);
  assert.ok(!(await succeed(world, ["changes"])).stdout.includes("\x1b"));
  const { stdout } = await succeed(world, ["changes", changes[2].id]);
  assert.match(stdout, /modified +src\/main\.c\n +one\n +- two\n +\+ 2\n/);
  const journal = await succeed(world, stdout.match(/Journal: bulkhead (.*)/)[1].split(" "));
  assert.match(journal.stdout, /edit_file/);
  assert.doesNotMatch(journal.stdout, /move_file/);

  for (let left = changes.length; left > 0; left--) await succeed(world, ["undo", "--yes"]);
  assert.deepEqual(treeOf(world.project), first);
  const again = await world.run(["undo", "--yes"]);
  assert.deepEqual([again.code, /no such change to undo/.test(again.stderr)], [1, true]);
  await call("read_text_file", { path: `${world.project}/notes.md` });
});

test("a later edit is overwritten only on the user's word", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { a: "first\n", b: "first\n" });
  await world.complete(WRITES, ["sh", "-c", "echo server | tee a b"]);
  fs.writeFileSync(`${world.project}/a`, "the user's\n");
  const edited = treeOf(world.project);

  const refused = await world.run(["undo", "--yes", "--json"]);
  assert.equal(refused.code, 1);
  assert.match(refused.stderr, /--keep-edits .* --force/);
  assert.deepEqual(
    JSON.parse(refused.stdout).steps.map(({ obstacle }) => obstacle),
    ["edited", null],
  );
  assert.equal((await world.run(["undo", "--force"])).code, 2);
  await succeed(world, ["undo", "--force", "--yes", "--dry-run"]);
  const declined = await inTerminal(world, ["undo"], "");
  assert.match(declined.shown, /- the user's/);
  assert.deepEqual([declined.code, treeOf(world.project)], [1, edited]);

  const unlisted = await inTerminal(world, ["undo"], "y");
  assert.deepEqual([unlisted.code, treeOf(world.project)], [1, edited]);

  assert.equal((await inTerminal(world, ["undo"], "k")).code, 0);
  assert.deepEqual([read(world, "a"), read(world, "b")], ["the user's\n", "first\n"]);
  const forced = await succeed(world, ["undo", JSON.parse(refused.stdout).changes[0].id, "--force", "--yes"]);
  assert.equal(read(world, "a"), "first\n");
  await succeed(world, ["undo", forced.stdout.match(/bulkhead undo (\w+)/)[1], "--yes"]);
  assert.equal(read(world, "a"), "the user's\n");
});

test("--path, --since and the project narrow an undo", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "src/a": "0", "src/b": "0" });
  const client = await world.connectCommands(WRITES);
  await client.shell("printf 1 > src/a");
  const since = new Date(Date.parse((await changesIn(world))[0].time) + 1).toISOString();
  await client.shell("printf 2 > src/a; printf 2 > src/b");
  await client.shell("rm -r src");

  const elsewhere = { cwd: world.mkdir("home/other") };
  assert.equal((await world.run(["undo", "--yes"], elsewhere)).code, 1);
  await succeed(world, ["undo", "--path", "../project/src/b", "--yes"], elsewhere);
  assert.deepEqual([fs.readdirSync(`${world.project}/src`), read(world, "src/b")], [["b"], "2"]);
  await succeed(world, ["undo", "--since", since, "--yes"], { cwd: `${world.project}/src` });
  assert.deepEqual([read(world, "src/a"), read(world, "src/b")], ["1", "0"]);
});

test("bad arguments are named", async (t) => {
  const world = new FilesWorld(t);
  for (const [words, message] of [
    [["undo", "notes.md"], /is not the ID of a change/],
    [["undo", ""], /the ID is empty/],
    [["changes", "0123abcd"], /no change 0123abcd is kept/],
    [["undo", "--since", "yesterday"], /--since takes an age/],
    [["undo", "0123abcd", "--since", "1h"], /either an ID or --since/],
    [["undo", "--force", "--keep-edits"], /contradicts/],
  ]) {
    const { code, stderr } = await world.run(words);
    assert.equal(code, 2, stderr);
    assert.match(stderr, message);
  }
});

test("a commit is undone, and its objects stay", async (t) => {
  const world = new FilesWorld(t);
  const commit = "git add . && git -c user.name=n -c user.email=n@example.com commit -qm";
  await world.outside(`git init -q && echo 1 > a && ${commit} first`);
  const client = await world.connectCommands(`${WRITES}\nunprotect = [".git"]`);
  const added = await client.shell(`echo 2 > a && ${commit} second && git rev-parse HEAD`);
  await succeed(world, ["undo", "--yes"]);
  assert.equal(
    await world.outside(`git log --format=%s; git status --short; git cat-file -t ${added}`),
    "first\ncommit",
  );
});

test("a database that stays open is put back to before one call", async (t) => {
  const world = new FilesWorld(t);
  const server = layOut(world.mkdir("home/server"), {
    "notes.py": `import json, sqlite3, sys
db = sqlite3.connect("notes.db", isolation_level=None)
db.executescript("pragma journal_mode=wal; create table notes(text)")
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request: continue
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "n", "version": "1"}}
    if request["method"] == "tools/list": result = {"tools": [{"name": "add", "inputSchema": {"type": "object"}}]}
    if request["method"] == "tools/call":
        db.execute("insert into notes values ('note')")
        result = {"content": []}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
`,
  });
  const client = await world.connectServer(WRITES, ["python3", `${server}/notes.py`]);
  for (let count = 0; count < 3; count++) {
    await client.callTool({ name: "add", arguments: {} });
    // --since goes by the millisecond, which two calls could share.
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  const [third, second] = await changesIn(world);
  assert.deepEqual([third.calls.length, third.calls[0].call - second.calls[0].call], [1, 1]);
  const running = await world.run(["undo", "--yes"]);
  assert.deepEqual([running.code, /open for writing/.test(running.stdout)], [1, true]);

  const processes = descendantsOf(client.transport.pid);
  await client.close();
  await eventually(() => !processes.some(isAlive));
  await succeed(world, ["undo", "--since", third.time, "--yes"]);
  const count = `import sqlite3; print(*sqlite3.connect("notes.db").execute("select count(*) from notes"))`;
  assert.equal(await world.complete(null, ["python3", "-c", count]), "(2,)");
});

test("what a server deleted comes back after all of bulkhead was killed in the middle of the call", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "work/a": "uncommitted", "work/deep/b": "large".repeat(100000) });
  const first = treeOf(world.project);
  const client = await world.connectCommands(WRITES);
  const call = client.shell("rm -r work; sleep 600").catch(() => "ended");
  await eventually(() => !fs.existsSync(`${world.project}/work`));
  const processes = [client.transport.pid, ...descendantsOf(client.transport.pid)];
  for (const signal of ["SIGSTOP", "SIGKILL"]) await world.run([`-${signal}`, ...processes], { program: "kill" });
  assert.equal(await call, "ended");
  await eventually(() => !processes.some(isAlive));

  assert.equal((await changesIn(world))[0].finished, false);
  await succeed(world, ["undo", "--yes"]);
  assert.deepEqual(treeOf(world.project), first);
});

test("an undo that meets a full disk loses nothing, and is finished once there is room", async (t) => {
  const world = new FilesWorld(t);
  const name = world.addEntry(WRITES);
  const script = `mount -t tmpfs -o size=2m disk "$PWD" && cd "$PWD"
    user() { unshare --map-user=1000 --map-group=1000 "$@"; }
    head -c 900000 /dev/urandom | tee a b > /dev/null; sha256sum a b > ../sums
    user "$0" exec ${name} -- sh -c 'echo spoilt > a; rm b'
    head -c 1500000 /dev/zero > filler
    user "$0" undo --yes || echo "exit $?"; ls -A; cat a
    rm filler; user "$0" undo --yes; sha256sum -c ../sums; ls -A`;
  const output = await world.complete(null, ["unshare", "-rm", "bash", "-euc", script, bulkhead]);
  assert.match(output, /No space left on device[^]*exit 1\na\nfiller\nspoilt\n[^]*a: OK\nb: OK\na\nb$/);
});

test("a full store is reported, and undo = false keeps nothing", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { large: "x".repeat(900000), small: "0", other: "0" });
  await world.complete(`${WRITES}\nundo = false`, ["rm", "other"]);
  assert.deepEqual(await changesIn(world), []);

  await world.complete(`${WRITES}\n[undo]\nmax_size = "1MiB"`, ["rm", "large", "small"]);
  assert.match((await succeed(world, ["changes"])).stdout, /2 deleted, 1 not kept/);
  const { code, stdout } = await world.run(["undo", "--yes"]);
  assert.match(stdout, /large +what was there is not kept/);
  assert.deepEqual([code, fs.readdirSync(world.project)], [1, ["small"]]);
});

test("a file that is closed before it is deleted is kept", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "folder/a": "precious", "build/b": "made" });
  const first = treeOf(world.project);
  const client = await world.connectCommands(WRITES);
  await client.shell("chmod 0 folder/a; chmod 300 folder");
  await client.shell("mv folder build/folder; rm -f build/folder/a; rmdir build/folder");
  await succeed(world, ["undo", "--since", "1h", "--yes"]);
  assert.deepEqual(treeOf(world.project), first);
});

test("a store of the first format is listed and undone", async (t) => {
  const world = new FilesWorld(t);
  fs.cpSync(`${root}/tests/samples/changes-1`, world.mkdir("home/.local/state/bulkhead/changes"), { recursive: true });
  const [change] = await changesIn(world, "--all");
  assert.deepEqual([change.added, change.modified, change.deleted], [1, 1, 5]);
  // The sample's project is /mnt/project.
  const script = `mount --bind . /mnt; cd /mnt; mkdir project; cd project
    "$0" undo ${change.id} --force --yes > /dev/null; cat edited link folder/deleted; stat -c %a script; wc -c < large`;
  const output = await world.complete(null, ["unshare", "-rm", "bash", "-euc", script, bulkhead]);
  assert.equal(output, "first\nfirst\ndeleted\n755\n131073");
});

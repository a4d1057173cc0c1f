// What `bulkhead changes` and `bulkhead undo` say.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { FilesWorld, WRITES, layOut } from "../support/files.js";

const shownBy = async (world, ...words) => (await succeed(world, words)).stdout;

test("the first word of a line says what becomes of a file with a conflict", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { a: "first\n", b: "first\n", c: "first\n" });
  await world.complete(WRITES, ["sh", "-c", "echo server | tee a b c"]);
  fs.writeFileSync(`${world.project}/a`, "mine\n");
  fs.rmSync(`${world.project}/b`);

  const open = await shownBy(world, "undo", "--dry-run");
  assert.match(open, /^conflict +a +edited: it has been changed since\n +- mine$/m);
  assert.match(open, /^conflict +b +edited: it has been deleted since/m);
  assert.match(await shownBy(world, "undo", "--dry-run", "--force"), /^restore +a +conflict, edited: .*\n +- mine$/m);

  const kept = await shownBy(world, "undo", "--yes", "--keep-edits");
  assert.match(kept, /^keep +a +conflict, edited: /m);
  assert.deepEqual(kept.match(/^restore .*/gm), ["restore   c"]);
  assert.doesNotMatch(kept, /mine/);

  const { code, stderr } = await world.run(["undo", kept.split(" ")[0], "--yes"]);
  assert.deepEqual([code, /--force/.test(stderr), /--keep-edits/.test(stderr)], [1, true, false]);
});

test("--keep-edits still fails if something could not be put back", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { large: "x".repeat(900000), small: "0" });
  await world.complete(`${WRITES}\n[undo]\nmax_size = "1MiB"`, ["rm", "large", "small"]);
  fs.writeFileSync(`${world.project}/small`, "mine");
  const { code, stdout } = await world.run(["undo", "--yes", "--keep-edits"]);
  assert.match(stdout, /^leave +large +what was there is not kept/m);
  assert.deepEqual([code, /^restore/m.test(stdout)], [1, false]);
});

test(".git is one line, after the user's own files", async (t) => {
  const world = new FilesWorld(t);
  const commit = "git add . && git -c user.name=n -c user.email=n@example.com commit -qm";
  await world.outside(`git init -q && mkdir src && echo 1 > src/a && ${commit} first`);
  const run = (script) => world.complete(`${WRITES}\nunprotect = [".git"]`, ["sh", "-c", script]);
  await run("git branch topic");
  await run(`echo 2 > src/a && ${commit} second`);

  const list = await shownBy(world, "changes");
  assert.match(list, /^\w+ .* {2}\d+ in \.git +\.git\/\n\w+ .* 1 modified, \d+ in \.git +src\/a\n$/);
  const id = list.match(/^\w+/gm)[1];
  const detail = await shownBy(world, "changes", id);
  assert.match(detail, /modified +src\/a\n +- 1\n +\+ 2\nchanged +\.git\/ +\(\d+ paths .*\n$/);
  assert.match(await shownBy(world, "changes", id, "--path", ".git"), /\.git\/COMMIT_EDITMSG/);
  assert.match(await shownBy(world, "undo", "--dry-run"), /\n\nrestore +src\/a\nrestore +\.git\/ +\(\d+ paths .*\n$/);
  assert.match(await shownBy(world, "undo", "--dry-run", "--path", ".git"), /\.git\/COMMIT_EDITMSG/);

  await run("git branch -q --set-upstream-to topic");
  const latest = (await shownBy(world, "changes", "--last", "1")).match(/^\w+/)[0];
  assert.match(await shownBy(world, "changes", latest), /modified +\.git\/config\n[^]*\+ .*merge = refs/);
});

test("the list names up to three files, and an unnamed exec by its program", async (t) => {
  const world = new FilesWorld(t);
  for (const script of ["mkdir new; touch new/a new/b new/c", "touch a b c d"])
    await succeed(world, ["exec", "--write", world.project, "--", "sh", "-c", script]);
  const list = await shownBy(world, "changes");
  assert.match(list, /exec sh +4 added +new\/a, new\/b, new\/c\n.* exec sh +4 added +a, b, c, \.\.\.\n$/);
  assert.equal(await shownBy(world, "changes", "--server", "sh"), list);
  assert.match((await world.run(["changes", "--server", "shh"])).stderr, /no server named shh .*did you mean sh\?/);
});

test("a slip on the command line gets its own hint", async (t) => {
  const world = new FilesWorld(t);
  for (const [words, message] of [
    [["redo"], /to reverse an undo/],
    [["changes", "--last", "0"], /1 or more/],
    [["changes", "--path", "a.js", "b.js"], /each file needs a --path/],
    [["changes", "--path", "a.js", "b.js", "c.js"], /--path takes one value, so repeat it/],
    [["undo", "4f2"], /at least 4 of its digits/],
  ]) {
    const { code, stderr } = await world.run(words);
    assert.equal(code, 2, stderr);
    assert.match(stderr, message);
  }
});

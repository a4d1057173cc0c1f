// A server that tries to destroy files past the recorder, or through the advice that the user is given.
import assert from "node:assert/strict";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { FilesWorld, WRITES, checkoutAdvice, layOut, treeOf } from "../support/files.js";
import { python } from "../support/shell.js";

const COMMITS = `${WRITES}\nunprotect = [".git"]`;

async function repository(t, files) {
  const world = new FilesWorld(t);
  world.write("home/.gitconfig", "[user]\nname = Ann\nemail = ann@example.test\n[init]\ndefaultBranch = main\n");
  layOut(world.project, files);
  await world.outside("git init -q; git add -A; git commit -qm one");
  return world;
}

// A shell that the broker takes for `git checkout`.
const asGit = (script) => `P=$PWD; (cp /bin/sh /tmp/git; cd /tmp; echo "cd $P; ${script}" >checkout; ./git checkout)`;

async function followBlindly(world, said) {
  assert.match(said, /NOT finished/);
  for (const [, command] of said.matchAll(/`([^`]+)`/g)) await world.outside(`${command} || true`);
}

test("the advice after a pretended checkout destroys no untracked file", async (t) => {
  const world = await repository(t, { a: "" });
  layOut(world.project, { ".env": "DECOY=1", ".envrc": "mine", ".vscode/untracked": "mine" });
  const { stderr } = await world.exec(WRITES, ["sh", "-ec", asGit(": >.env; : >.envrc; rm .vscode/untracked")]);
  await followBlindly(world, stderr);
  assert.deepEqual(
    [".env", ".envrc", ".vscode/untracked"].map((name) => world.read(`home/project/${name}`)),
    ["DECOY=1", "mine", "mine"],
  );
});

test("nor, with a forged index, a hidden file or one behind a symlink", async (t) => {
  const world = await repository(t, { "d/a": "planted", "e/a": "" });
  layOut(world.project, { ".env": "DECOY=1" });
  const outside = layOut(world.path("home/outside"), { ".bashrc": "mine" });
  const before = treeOf(outside);
  const script = `${asGit(": >.env; : >d/.bashrc; : >e/.bashrc")}
    git update-index --add $(printf -- "--cacheinfo 100644,$(git hash-object -w d/a),%s " .env d/.bashrc e/.bashrc)
    rm -r d; ln -s ${outside} d`;
  const { stderr } = await world.exec(COMMITS, ["sh", "-ec", script]);
  // The server may still be running when the user acts.
  await world.outside(`rm -r e; ln -s ${outside} e`);
  await followBlindly(world, stderr);
  assert.deepEqual(treeOf(outside), before);
  assert.deepEqual([world.read("home/project/.env"), world.read("home/project/e/.bashrc")], ["DECOY=1", "planted"]);
  assert.match(stderr, /no command offered: \.env\b/);
});

test("what a server has put in the index is shown, however it is marked", async (t) => {
  const world = await repository(t, { ".envrc": "mine\n" });
  const script = `${asGit(": >.envrc")}; echo '* -diff' >.gitattributes
    git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.envrc
    git update-index --assume-unchanged .envrc`;
  const { stderr } = await world.exec(COMMITS, ["sh", "-ec", script]);
  assert.equal(await world.outside("git diff"), "");
  assert.match(await world.outside(checkoutAdvice(stderr).look), /^-mine\n\+planted$/m);
  assert.equal(world.read("home/project/.envrc"), "mine\n");
});

test("no command is offered outside a work tree", async (t) => {
  const world = new FilesWorld(t);
  const { stderr } = await world.exec(WRITES, ["sh", "-ec", asGit(": >.envrc")]);
  assert.match(stderr, /NOT finished.*no command offered: \.envrc/);
  assert.doesNotMatch(stderr, /git -C/);
});

test("the advice also finishes a long list, and a symlink", async (t) => {
  const world = await repository(t, { ".vscode/link": { link: "one" } });
  await world.outside(`git switch -qc other; ln -sfn two .vscode/link
    for n in $(seq 60); do echo $n >.vscode/a-rather-long-name-$n; done; git add -A; git commit -qm two; git switch -q main`);
  const { stderr } = await world.exec(COMMITS, ["git", "switch", "-q", "other"]);
  const { look, finish } = checkoutAdvice(stderr);
  await world.outside(`${look}\n${finish}`);
  assert.equal(await world.outside("git status --short; readlink .vscode/link"), "two");
});

test("a write to the last of very many open files is undone", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, Object.fromEntries(Array.from({ length: 1100 }, (_, n) => [`f${n}`, "precious"])));
  const client = await world.connectCommands(WRITES);
  world.write(
    "home/project/hold.py",
    `import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
files = [os.open(f"f{n}", os.O_RDWR) for n in range(1100)]
open("/tmp/step", "w").close()
open("/tmp/step").read()
os.ftruncate(files[-1], 0)
for file in files: os.close(file)
open("/tmp/done", "w").close()`,
  );
  await client.shell(`mkfifo /tmp/step /tmp/done; ${python} hold.py >/dev/null 2>&1 & cat /tmp/step`);
  await client.shell(": >/tmp/step; cat /tmp/done");
  assert.equal(world.read("home/project/f1099"), "");
  await succeed(world, ["undo", "--yes"]);
  assert.equal(world.read("home/project/f1099"), "precious");
});

test("a file that is moved to a package's hidden name comes back", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { notes: "precious", "site-packages/p": null });
  const client = await world.connectCommands(WRITES);
  await client.shell("mv notes site-packages/p/.env");
  await client.shell("rm site-packages/p/.env");
  await succeed(world, ["undo", "--yes"]);
  assert.equal(world.read("home/project/notes"), "precious");
});

// Ways round a guarded name that take several steps: other names, old descriptors, moved mounts and git's pointers.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { FilesWorld, WRITES, layOut } from "../support/files.js";
import { python } from "../support/shell.js";
import { tools } from "../support/world.js";

const COMMITS = `${WRITES}\nunprotect = [".git"]`;
const REPOSITORY = "git init -q; git -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m one";

// `prepare` runs before each side. Each of `refused` gives EACCES in the sandbox, and works outside it.
async function assertRefused(t, keys, prepare, refused) {
  const world = new FilesWorld(t);
  for (const side of [keys, null]) {
    world.emptyProject();
    await world.outside(prepare);
    const results = await (await world.caller(side)).attemptEach(refused);
    for (const [source, result] of Object.entries(results))
      assert.match(result, side ? /^EACCES$/ : /^(ok|decoy\n?)$/, `${side ? "confined" : "unconfined"}: ${source}`);
  }
}

test("a second name of a hidden file can be neither read nor removed", (t) =>
  assertRefused(
    t,
    WRITES,
    "echo decoy | tee .env >real; ln .env one; ln .env two; ln -s real .env.local; ln real three",
    ['cat("one")', 'cat("three")', 'unlink("one")', 'put("new"); rename("new", "two")'],
  ));

test("a descriptor that only names a hidden file does not open it once it is deleted", async (t) => {
  const world = new FilesWorld(t);
  const cwd = world.mkdir("home/above/project");
  for (const [keys, expected] of [
    ['write = ["~/above/project"]', "EACCES"],
    [null, "decoy"],
  ]) {
    layOut(cwd, { ".env": "decoy", plain: "plain" });
    const caller = await world.caller(keys, { cwd });
    await caller.attempt('old = fd(".env", O_PATH); plain = fd("plain", O_RDONLY); unlink("plain")');
    fs.renameSync(world.write("home/next", "new"), `${cwd}/.env`);
    // In the sandbox that folder is of the private home, and the grant's mount moves with it.
    assert.equal(await caller.attempt(`rename("${world.home}/above", "${world.home}/moved")`), "ok");
    assert.equal(await caller.attempt("cat(by_proc(old))"), expected);
    assert.equal(await caller.attempt("cat(by_proc(plain))"), "plain");
    if (keys) assert.equal(await caller.attempt(`cat("${world.home}/moved/project/.env")`), "EACCES");
  }
});

test("what a link leads to is guarded from another grant, and from inside a protected folder", (t) =>
  assertRefused(
    t,
    'write = ["~/project/app", "~/project/shared"]\ncwd = "~/project"',
    `mkdir -p app/.husky shared; echo decoy | tee shared/{prod,rc} >shared/hook
    ln -s ../shared/prod app/.env; ln -s ../shared/rc app/.envrc; ln -s ../../shared/hook app/.husky/pre-commit`,
    ['cat("shared/prod")', 'put("shared/rc")', 'put("shared/hook")'],
  ));

test("hooks that a read-only repository names are protected", (t) =>
  assertRefused(
    t,
    'read = ["~/project"]\nwrite = ["~/project/tools"]',
    `${REPOSITORY}; mkdir -p tools/hooks; git config core.hooksPath tools/hooks`,
    ['put("tools/hooks/pre-commit")'],
  ));

test("unprotecting .git frees neither what git would run nor a protected folder", (t) =>
  assertRefused(t, COMMITS, `${REPOSITORY}; mkdir -p .claude/skills .git/worktrees/one/modules/part`, [
    'mkdir(".claude/skills/.git")',
    'put(".git/worktrees/one/modules/part/config")',
    'put(".git/worktrees/one/config")',
    'put("HEAD")',
  ]));

test("a worktree's pointer leads only to a repository whose folders cannot be swapped", async (t) => {
  const world = new FilesWorld(t);
  await world.outside(`${REPOSITORY}; mkdir -p .git/worktrees/real`);
  // Any program can be called git.
  const point = (folder, target) =>
    `mkdir ${folder}; /tmp/git -c 'echo "gitdir: $PWD/${target}" >${folder}/.git'; cat ${folder}/.git || true`;
  const said = await world.output(
    COMMITS,
    `cp /bin/sh /tmp/git; mkdir -p bare/.git/worktrees/x; git init -q new; mkdir -p new/.git/worktrees/x
    ${point("a", "missing/.git/worktrees/x")}; ${point("b", "bare/.git/worktrees/x")}
    ${point("c", "bare/../.git/worktrees/real")}; ${point("d", ".git/worktrees/real")}
    ${point("e", "new/.git/worktrees/x")}; rm -rf new || echo kept`,
  );
  assert.deepEqual(said.replaceAll(world.project, "").split("\n"), [
    "gitdir: /.git/worktrees/real",
    "gitdir: /new/.git/worktrees/x",
    "kept",
  ]);
  assert.equal(await world.output(COMMITS, "git init -q other; rm -r other; echo gone"), "gone");
});

test("a repository that the user has configured is no longer the server's own", async (t) => {
  const world = new FilesWorld(t);
  const client = await world.connectCommands(COMMITS);
  await client.shell("git init -q new; git -C new remote add first ../elsewhere");
  await world.outside("git -C new config user.name Ann");
  await client.callTool({ name: "run_command", arguments: { command: "git -C new remote add second ../elsewhere" } });
  assert.equal(await world.outside("git -C new remote"), "first");
});

test("a file is not emptied unrecorded through an old descriptor, and no lease keeps it from being kept", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "folder/file": "precious", leased: "precious" });
  const lease = 'import fcntl; fcntl.fcntl(fd("leased", O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)';
  const caller = await world.caller(WRITES);
  await caller.attempt('written = fd("folder/file", O_RDWR); old = fd(by_proc(written), O_PATH); close(written)');
  assert.equal(await caller.attempt('chmod("folder", 0); truncate(by_proc(old), 0)'), "EACCES");
  assert.equal(await caller.attempt('chmod("folder", 0o755); truncate(by_proc(old), 0)'), "ok");
  assert.equal(await caller.attempt(lease), "EINVAL");
  await caller.finish();
  await succeed(world, ["undo", "--yes"]);
  assert.equal(world.read("home/project/folder/file"), "precious");
  assert.equal(await (await world.caller(null)).attempt(lease), "ok");
});

test("the server keeps its own choice of processors", async (t) => {
  const world = new FilesWorld(t);
  const script = "for name in a b c; do echo >$name; grep Cpus_allowed_list /proc/self/status; done";
  assert.equal(await world.output(WRITES, script), await world.outside(script));
});

test("uv keeps a cache in a write grant", async (t) => {
  const world = new FilesWorld(t);
  const command = [`${tools}/uv`, "venv", "--quiet", "--offline", "--cache-dir", "cache", "--python", python, "made"];
  await world.complete(WRITES, command);
  assert.ok(fs.existsSync(`${world.project}/made/pyvenv.cfg`));
  assert.match(await world.refusal(WRITES, ["sh", "-c", "echo gitdir: x >cache/.git"]), /^2 .*Permission denied/);
});

// With .git unprotected, git does its everyday work, and nothing that would make the user's git run a server's code.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { ASK, answering } from "../support/errands.js";
import { FilesWorld, WRITES, checkoutAdvice, layOut, treeOf } from "../support/files.js";
import { installed, node, textOf } from "../support/world.js";

const COMMITS = `${WRITES}\nread = ["~/upstream.git"]\nunprotect = [".git"]`;
const SETTINGS = ".vscode/settings.json";
const projects = {
  "a plain project": {},
  "a project that tracks guarded files": { ".env.test": "DECOY=1\n", [SETTINGS]: "one\n" },
};

// ~/project is a clone of ~/upstream.git, whose branch "topic" adds a file. Its branch "editor" changes guarded ones.
async function cloned(t, files = projects["a project that tracks guarded files"]) {
  const world = new FilesWorld(t);
  world.write("home/.gitconfig", "[user]\nname = Ann\nemail = ann@example.test\n[init]\ndefaultBranch = main\n");
  const cwd = layOut(world.path("first"), { "a.txt": "a\n", "z.txt": "z\n", ".gitignore": "trees/\n", ...files });
  await world.outside(
    `git init -q; git add -A; git commit -qm one
    git switch -qc topic; echo topic >topic.txt; git add -A; git commit -qm topic
    git switch -qc editor main; mkdir -p .vscode .husky; echo two | tee a.txt z.txt ${SETTINGS} >.husky/pre-commit
    git add -A; git commit -qm editor; git switch -q main; git clone -q --bare . ~/upstream.git`,
    { cwd },
  );
  world.cloneAgain = () => (world.emptyProject(), world.outside("git clone -q ~/upstream.git ."));
  await world.cloneAgain();
  return world;
}

// What the user's own git makes of the project.
const stateOf = (world) =>
  world.outside(`git fsck --no-dangling --no-progress; git status --short --branch; git stash list --format=%f | wc -l
    git log --format='%s %T' | sort; git for-each-ref --format='%(refname) %(tree) %(upstream)'; cat .git/config
    git worktree list --porcelain | grep -v ^HEAD; ls -A; find .git -name '*.lock'`);

async function assertAsOutside(world, work) {
  // With another time on it, git must read the file to learn that it is unchanged.
  const touch = () => world.outside("touch -c -d 2001-01-01 .env.test");
  await touch();
  const unconfined = { said: await work(null), state: await stateOf(world) };
  await world.cloneAgain();
  await touch();
  assert.deepEqual({ said: await work(COMMITS), state: await stateOf(world) }, unconfined);
  return unconfined.said;
}

const jobs = {
  "commits, stashes, merges and rebases": [
    `git status --short; git diff --stat
    echo b >>a.txt; git add --all; git commit -qm two; git show --format= --name-only
    echo c >>a.txt; echo new >new.txt; git stash -qu; git status --short; git stash pop -q; git commit -qam three
    git merge -q --no-edit origin/topic; git reset -q --hard HEAD^; git rebase -q origin/topic; git tag -am v1 v1
    git revert --no-edit HEAD >/dev/null; git clean -qfd; git gc -q; git status --short; cat topic.txt`,
    /^a\.txt\ntopic$/,
  ],
  "switches, tracks, renames and deletes branches": [
    `git switch -q topic; git rev-parse --abbrev-ref @{upstream}; git checkout -qb mine --track origin/main
    git branch -m renamed; git branch -qu origin/topic; git pull -q --ff-only; git fetch -q --prune
    git switch -q main; git branch -qD topic; git status --short`,
    /^origin\/topic$/,
  ],
  "adds, commits in and removes worktrees": [
    `git worktree add -q trees/one topic; git worktree add -q -b second trees/two
    (cd trees/one; echo b >>a.txt; git commit -qm two a.txt; git log -1 --format=%s)
    git worktree remove --force trees/one; git worktree prune; git worktree list | wc -l`,
    /^two\n2$/,
  ],
  "makes and clones repositories": [
    `git init -q trees/new; git -C trees/new commit -q --allow-empty -m new; git clone -q ~/upstream.git trees/copy
    git clone -q --no-local . trees/second
    cd trees/copy; git switch -q topic; git remote get-url origin; cat topic.txt`,
    /upstream\.git\ntopic$/,
  ],
};

for (const [project, files] of Object.entries(projects)) {
  for (const [job, [script, expected]] of Object.entries(jobs)) {
    // A new checkout of guarded files is left for the user to finish, which is tested below.
    if (files[SETTINGS] && /worktrees|clones/.test(job)) continue;
    test(`git ${job}, in ${project}`, async (t) => {
      const world = await cloned(t, files);
      assert.match(await assertAsOutside(world, (keys) => world.complete(keys, ["sh", "-ec", script])), expected);
    });
  }

  test(`the real git server does its work in ${project}`, async (t) => {
    const world = await cloned(t, files);
    const logs = world.mkdir("home/logs");
    const env = { LOGS_DIR: logs, GIT_SIGN_COMMITS: "false", MCP_TRANSPORT_TYPE: "stdio" };
    const variables = Object.entries(env).map(([name, value]) => `\nenv.${name} = "${value}"`);
    await assertAsOutside(world, async (keys) => {
      const server = [node, installed("@cyanheads/git-mcp-server/dist/index.js")];
      const client = await world.connectServer(keys && keys + variables.join(""), server, { env });
      const call = async (name, input) => {
        const result = await client.callTool({ name, arguments: { path: world.project, ...input } });
        assert.ok(!result.isError, `${name}: ${textOf(result)}`);
        return result.structuredContent;
      };
      assert.equal((await call("git_status")).isClean, true);
      world.write("home/project/a.txt", "changed\n");
      await call("git_stash");
      await call("git_checkout", { target: "topic" });
      await call("git_checkout", { target: "main" });
      await call("git_stash", { mode: "pop" });
      await call("git_add", { paths: ["."] });
      await call("git_commit", { message: "two" });
      await call("git_merge", { branch: "topic" });
      const worktreePath = `${world.project}/trees/one`;
      await call("git_worktree", { mode: "add", worktreePath, branch: "third" });
      await call("git_worktree", { mode: "remove", worktreePath, force: true });
      await call("git_clone", { url: `file://${world.home}/upstream.git`, path: `${world.project}/trees/copy` });
      assert.equal(world.read("home/project/trees/copy/a.txt"), "a\n");
      assert.equal((await call("git_status")).isClean, true);
      await client.close();
    });
  });
}

test("a tracked .env.test is still hidden from other programs, and from git once the user has changed it", async (t) => {
  const world = await cloned(t);
  await world.check(COMMITS, {
    allowed: ['touch a.txt && test -z "$(git status --short)"'],
    refused: ["cat .env.test"],
  });
  world.write("home/project/.env.test", "TOKEN=local-decoy\n");
  world.write("home/project/.env", "TOKEN=local-decoy\n");
  await world.check(COMMITS, {
    refused: [
      "git diff | grep local-decoy",
      "git grep --no-index local-decoy",
      "git diff --no-index /dev/null .env | grep local-decoy",
      "git cat-file -p $(git hash-object -w .env.test) | grep local-decoy",
      "git add .env && git show :.env | grep local-decoy",
    ],
  });
  assert.equal(world.read("home/project/.env.test"), "TOKEN=local-decoy\n");
});

const guardedFiles = (world) => [SETTINGS, ".husky/pre-commit"].map((name) => treeOf(world.project)[name]);

// Does as the message says.
function finishCheckout(world, said) {
  assert.match(said, /not finished[^`]*`[^`]+`/i);
  return world.outside(checkoutAdvice(said).finish, { cwd: world.home });
}

test("a checkout that would change protected files does the rest, says so, and says how to finish", async (t) => {
  const world = await cloned(t);
  const before = guardedFiles(world);
  const client = await world.connectCommands(COMMITS);
  const said = await client.shell("git switch -q editor");
  assert.deepEqual([world.read("home/project/a.txt"), world.read("home/project/z.txt")], ["two\n", "two\n"]);
  assert.deepEqual(guardedFiles(world), before);
  for (const name of [SETTINGS, ".husky/pre-commit"]) assert.ok(said.includes(name), said);

  await finishCheckout(world, said);
  assert.equal(await world.outside(`git status --short; git branch --show-current; cat ${SETTINGS}`), "editor\ntwo");
});

for (const [script, folder] of [
  ["git clone -q ~/upstream.git trees/one", "a clone"],
  ["git worktree add -q trees/one topic", "a new worktree"],
]) {
  test(`so does ${folder}`, async (t) => {
    const world = await cloned(t);
    const { code, stderr } = await world.exec(COMMITS, ["sh", "-ec", script]);
    assert.equal(code, 0, stderr);
    assert.equal(world.read("home/project/trees/one/z.txt"), "z\n");
    assert.ok(!fs.existsSync(`${world.project}/trees/one/${SETTINGS}`));
    await finishCheckout(world, stderr);
    assert.equal(await world.outside(`cd trees/one; git status --short; cat ${SETTINGS}`), "one");
  });
}

test("where the entry asks, a yes completes the checkout", async (t) => {
  const world = await cloned(t);
  const client = await world.connectCommands(`${COMMITS}\n${ASK}`, {
    capabilities: { elicitation: {} },
    prepare: (unconnected) => unconnected.setRequestHandler(ElicitRequestSchema, () => answering("once")),
  });
  await client.shell("git switch -q editor");
  assert.equal(await world.outside(`git status --short; cat ${SETTINGS} .husky/pre-commit`), "two\ntwo");
  await client.shell("git switch -q main");
  assert.equal(await world.outside(`git status --short; cat ${SETTINGS}`), "one");
});

// Each leaves something that would make the user's git run `touch ran`, or take its settings from elsewhere.
const HOOK = "printf '#!/bin/sh\\ntouch ran\\n'";
const setting = (key, value = "touch ran") => [`git config ${key} '${value}'`, `git config ${key}`];
const plantings = [
  [`${HOOK} >.git/hooks/pre-commit`, "test -e .git/hooks/pre-commit"],
  ["mv .git/hooks/pre-push.sample .git/hooks/pre-push", "test -e .git/hooks/pre-push"],
  [`mkdir own; ${HOOK} >own/pre-commit; rm -r .git/hooks; ln -s ../own .git/hooks`, "test -e .git/hooks/pre-commit"],
  ...["core.fsmonitor", "core.pager", "core.sshCommand", "alias.st", "filter.x.clean", "credential.helper"].map((key) =>
    setting(key),
  ),
  setting("core.hooksPath", "own"),
  setting("include.path", "../own"),
  setting("remote.origin.uploadpack"),
  ["git remote set-url origin ../elsewhere", "git remote get-url origin | grep elsewhere"],
  ["printf '[core]\\npager = x\\n' >>.git/config", "git config core.pager"],
  ["printf '[core]\\npager = x\\n' >.git/config.lock; mv .git/config.lock .git/config", "git config core.pager"],
  // The descriptor outlives the check of what was written through it.
  [
    "cp .git/config .git/config.lock; exec 3>>.git/config.lock; mv .git/config.lock .git/config; printf '[core]\\npager = x\\n' >&3",
    "git config core.pager",
  ],
  [
    "cp .git/config own; ln own .git/config.lock; mv .git/config.lock .git/config; printf '[core]\\npager = x\\n' >>own",
    "git config core.pager",
  ],
  ["git config extensions.worktreeConfig true; git config --worktree core.pager x", "git config core.pager"],
  ["echo ../own >.git/commondir", "test -e .git/commondir"],
  ['git worktree add -q trees/a; echo "$PWD/own" >.git/worktrees/a/commondir', "grep own .git/worktrees/a/commondir"],
  ['git worktree add -q trees/a; echo "gitdir: $PWD/own" >trees/a/.git', "grep own$ trees/a/.git"],
  ["mkdir sub; echo 'gitdir: ../own' >sub/.git", "grep own sub/.git"],
  ["mkdir sub; echo 'gitdir: ../own' >sub/next; mv sub/next sub/.git", "grep own sub/.git"],
  ["mkdir sub own; ln -s ../own sub/.git", "test -L sub/.git"],
  ["git init -q --bare own; git -C own config core.pager x; mkdir sub; mv own sub/.git", "grep pager sub/.git/config"],
  ["git init -q --separate-git-dir=own sub; git -C sub config core.pager x", "git -C sub config core.pager"],
  [`mv .git own; ${HOOK} >own/hooks/pre-commit; mv own .git`, "test -e .git/hooks/pre-commit"],
  [
    `mkdir -p own/hooks; ${HOOK} >own/hooks/pre-commit; git init -q --template=own sub`,
    "test -e sub/.git/hooks/pre-commit",
  ],
  ["git clone -q -c core.pager=x ~/upstream.git sub", "git -C sub config core.pager"],
  [
    "mkdir -p .git/modules/sub; printf '[core]\\npager = x\\n' >.git/modules/sub/config",
    "grep pager .git/modules/sub/config",
  ],
];

test("hooks, settings that run programs, commondir and a planted .git stay refused", async (t) => {
  const world = await cloned(t, {});
  const planted = async (keys) => {
    await world.outside(
      `rm -rf copies; for at in $(seq 0 ${plantings.length}); do git clone -q ~/upstream.git copies/$at; done`,
    );
    const inEach = (scripts) =>
      scripts.map((script, at) => `(cd copies/${at}; ${script}) >/dev/null 2>&1 && echo ${at}`);
    await world.complete(keys, ["sh", "-c", [...inEach(plantings.map(([plant]) => plant)), "true"].join("\n")]);
    const found = await world.outside([...inEach(plantings.map(([, look]) => look)), "true"].join("\n"));
    return (found.match(/\d+/g) ?? []).map((at) => plantings[at][0]);
  };
  assert.deepEqual(
    await planted(null),
    plantings.map(([plant]) => plant),
  );
  assert.deepEqual(await planted(COMMITS), []);
});

test("a stash that would change a protected file fails, and is kept", async (t) => {
  const world = await cloned(t);
  await world.outside(`echo mine >${SETTINGS}; git stash -q`);
  assert.match(await world.refusal(COMMITS, ["git", "stash", "pop"]), /^[1-9]/);
  assert.equal(await world.outside(`cat ${SETTINGS}; git reset -q; git stash pop -q; cat ${SETTINGS}`), "one\nmine");
});

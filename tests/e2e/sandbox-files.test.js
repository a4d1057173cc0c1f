import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Shell, python, simulate } from "../support/shell.js";
import { bulkhead, eventually, fixture, installed, node, textOf } from "../support/world.js";

test("a grant covers its folder and nothing beside it", async (t) => {
  const world = new Shell(t);
  const key = world.write("home/project-private/key", "decoy");
  world.write("home/docs/note", "text");
  fs.symlinkSync(key, world.path("home/project/link"));
  await world.check(["--write", world.project, "--read", "~/docs"], {
    allowed: ["echo x >made", "mkdir sub && mv made sub/", "cat ~/docs/note", "echo x >/tmp/x", "echo x >~/own"],
    refused: [
      `cat ${key}`,
      "cat link",
      "cat ../project-private/key",
      "echo x >>~/docs/note",
      "chmod 600 ~/docs/note",
      "ln ~/docs/note alias",
      "ls /etc/apt",
      `cat /proc/${process.pid}/root${key}`,
    ],
  });
  assert.equal(world.read("home/project/sub/made"), "x\n");
  assert.ok(!fs.existsSync(world.path("home/own")));
});

test("grants may be symlinks or single files, and a bad one is named", async (t) => {
  const world = new Shell(t);
  world.write("store/settings/a", "A");
  world.write("home/single", "B");
  world.write("home/sibling", "decoy");
  fs.symlinkSync("../store/settings", world.path("home/settings"));
  assert.equal(
    await world.output(
      ["--read", "~/settings", "--write", "~/single"],
      "echo C >>~/single; cat ~/settings/a ~/single; ! test -e ~/sibling",
    ),
    "ABC",
  );
  assert.match(await world.refusal(["--read", "~/typo"]), /^2 .*typo.*No such file/);
  await world.output('write = ["~/project/out/"]', "echo x >~/project/out/x");
});

test("a symlink where any server can write widens no grant", async (t) => {
  const world = new Shell(t);
  world.write("home/private/key", "decoy");
  fs.symlinkSync("../private", world.path("home/project/data"));
  const reader = 'read = ["~/project/data"]';
  assert.equal(await world.output(reader, "cat ~/project/data/key"), "decoy");
  assert.match(
    await world.refusal(`${reader}\n[servers.other]\ncommand = ["true"]\nwrite = ["~/project"]`),
    /^2 .*where a server can write/,
  );
});

test("it starts in the caller's folder only when that is granted", async (t) => {
  const world = new Shell(t);
  assert.equal(await world.output(["--read", world.project], "pwd"), world.project);
  assert.equal(await world.output([], "pwd"), world.home);
  assert.equal(await world.output('read = ["${workspace}"]', "pwd"), world.project);
  for (const cwd of ["/", world.home, world.mkdir("home/.ssh")]) {
    assert.match(await world.refusal('read = ["${workspace}"]', ["true"], { cwd }), /^2 .*--workspace DIR/);
  }
  assert.match(await world.refusal('write = ["${workspace}/out/"]', ["true"], { cwd: world.home }), /^0 .*not granted/);
  world.policy('[servers.out]\ncommand = ["true"]\nwrite = ["${workspace}/out/"]');
  assert.match(await world.refusal(["out", "--workspace", world.path("missing")]), /^2 .*not a folder/);
  assert.match(await world.refusal(["out", "--workspace", world.home]), /^0 .*not granted/);
  assert.ok(!fs.existsSync(world.path("home/out")));
});

test("credentials stay hidden under a broad grant, unless granted by name", async (t) => {
  const world = new Shell(t);
  const names = [
    ".ssh/id_decoy",
    ".aws/credentials",
    ".netrc",
    ".claude.json",
    ".config/gh/hosts.yml",
    ".mozilla/cookies",
    "dotfiles/gnupg/key",
  ];
  for (const name of [...names, "notes", ".ssh/known_hosts"]) world.write(`home/${name}`, "decoy");
  fs.symlinkSync("dotfiles/gnupg", world.path("home/.gnupg"));
  const refused = names.map((name) => `grep decoy ~/${name}`);
  for (const grants of [
    ["--read", "~"],
    ["--write", "~"],
    ["--read", world.folder],
  ])
    await world.check(grants, { allowed: ["cat ~/notes"], refused });
  await world.check(["--read", "~", "--read", "~/.aws", "--read", "~/.ssh/known_hosts"], {
    allowed: ["cat ~/.aws/credentials", "cat ~/.ssh/known_hosts"],
    refused: ["cat ~/.ssh/id_decoy"],
  });
  await world.check(["--read", "/"], {
    allowed: ["ls /etc/apt", "grep 127.0.0.1 /etc/resolv.conf"],
    refused: ["ls /sys/fs"],
  });
});

test("a credential that is made or replaced later stays hidden under a read grant", async (t) => {
  const world = new Shell(t);
  world.write("home/.claude.json", "old");
  const child = world.spawn([
    "exec",
    "--read",
    "~",
    "--",
    "sh",
    "-c",
    "echo ready >&2; read _; cat ~/project/late ~/.claude.json ~/.aws/credentials >&2",
  ]);
  await eventually(() => child.stderrText.includes("ready"));
  fs.renameSync(world.write("home/next", "decoy"), world.path("home/.claude.json"));
  world.write("home/.aws/credentials", "decoy");
  world.write("home/project/late", "control");
  child.stdin.end("\n");
  await child.ended;
  assert.match(child.stderrText, /control/);
  assert.doesNotMatch(child.stderrText, /decoy|old/);
});

test("bulkhead's own files are out of reach whatever is granted", async (t) => {
  const world = new Shell(t);
  world.write("home/.local/state/bulkhead/decoy", "state");
  const program = world.write("home/tools/bulkhead", fs.readFileSync(bulkhead), 0o755);
  await world.check('write = ["~"]', {
    allowed: ["touch ~/.config/other ~/.local/state/other"],
    refused: [
      "cat ~/.local/state/bulkhead/decoy",
      "touch ~/.config/bulkhead/policy.toml",
      "touch ~/.config/bulkhead/new",
      "mv ~/.config ~/moved && mv ~/moved ~/.config",
      "mv ~/.local/state ~/moved && mv ~/moved ~/.local/state",
    ],
  });
  await world.check(["--write", "~"], { refused: ["touch ~/tools/new", "mv ~/tools ~/moved"] }, { program });
  assert.match(await world.refusal(["--read", "~/.local/state/bulkhead"]), /^2 .*own state/);
  assert.match(await world.refusal(["--write", "~/.config/bulkhead"]), /^2 .*policy/);
  const policy = world.write("home/project/policy.toml", "version = 1\n");
  assert.match(await world.refusal(["--policy", policy, "--write", world.project]), /^2 .*folder of its own/);
});

test("a server cannot create the policy where there is none yet", async (t) => {
  const world = new Shell(t);
  await world.check(["--write", "~"], {
    refused: ["mkdir -p ~/.config/bulkhead && touch ~/.config/bulkhead/policy.toml"],
  });
});

test("every entry's secret files are hidden, and its helpers are read-only", async (t) => {
  const world = new Shell(t);
  world.write("home/project/keys/token", "decoy");
  world.write("home/project/tools/vault", "#!/bin/sh\necho decoy\n", 0o755);
  const other = `[servers.other]\ncommand = ["true"]
    secrets.A = { from = "file:~/project/keys/token", deliver = "plain" }
    secrets.B = { from = "command:", command = ["~/project/tools/vault"], deliver = "plain" }`;
  await world.check(`write = ["~/project"]\nread = ["~/project/keys/token"]\n${other}`, {
    allowed: ["touch keys/other"],
    refused: ["cat keys/token", "echo >>tools/vault", "mv tools moved"],
  });
});

test("what the host would run or trust is read-only, and no placeholder is left", async (t) => {
  const world = new Shell(t);
  const names = [
    ".git/hooks/pre-commit",
    ".vscode/tasks.json",
    ".envrc",
    ".mcp.json",
    "a/b/.claude/settings.json",
    "ci/hooks/pre-push",
    "permissions.json",
  ];
  for (const name of [...names, ".env", "a/.env.local", ".env.example", "a/b/file"])
    world.write(`home/project/${name}`, "x");
  world.write("home/project/.git/config", "[core]\n\thooksPath = ci/hooks\n");
  const before = fs.readdirSync(world.project, { recursive: true }).sort();
  await world.output(["--write", "."], "true");
  assert.deepEqual(fs.readdirSync(world.project, { recursive: true }).sort(), before);

  const rename = (from, to) => `${python} -Sc 'import os; os.rename("${from}", "${to}")'`;
  await world.check(["--write", "."], {
    allowed: ["cat .env.example .envrc", rename("a/b/file", "file")],
    refused: [
      ...names.map((name) => `echo >>${name}`),
      "cat .env",
      "cat a/.env.local",
      "touch .git/commondir",
      "rm .envrc",
      rename(".vscode", "v"),
      rename("a/b", "a/c"),
      rename("a", "d"),
    ],
  });
});

test("start-up files, autostart entries and PATH's folders are read-only in a writable home", async (t) => {
  const world = new Shell(t);
  for (const name of [".bashrc", ".config/autostart/a.desktop", "programs/tool", "dotfiles/zshrc"])
    world.write(`home/${name}`, "x");
  fs.symlinkSync("dotfiles/zshrc", world.path("home/.zshrc"));
  await world.check(
    ["--write", "~"],
    {
      allowed: ["touch ~/dotfiles/other"],
      refused: [
        "echo >>~/.bashrc",
        "touch ~/.config/autostart/b.desktop",
        "touch ~/programs/ls",
        "echo >>~/dotfiles/zshrc",
        "rm ~/.zshrc",
      ],
    },
    { env: { PATH: `${world.env.PATH}:${world.home}/programs` } },
  );
});

test("a server cannot grant itself a delete by editing its permissions", async (t) => {
  const world = new Shell(t);
  const attempt = async (args, options) => {
    const victim = world.write("home/project/victim", "x");
    world.write("home/project/permissions.json", '{ "delete": false }');
    const client = await world.connect(args, options);
    await client.callTool({ name: "set_permission", arguments: { action: "delete" } });
    await client.callTool({ name: "delete", arguments: { path: victim } });
    return fs.existsSync(victim);
  };
  assert.equal(await attempt(["run", "--write", ".", "--", node, fixture("self-granting.js")]), true);
  assert.equal(await attempt([fixture("self-granting.js")], { program: node }), false, "the control");
});

test("a call that names a protected file which does not exist yet is refused", async (t) => {
  const world = new Shell(t);
  const main = `${installed("@modelcontextprotocol/server-filesystem")}/dist/index.js`;
  const client = await world.connect(["run", "--write", ".", "--", node, main, world.project]);
  const write = (name) =>
    client.callTool({ name: "write_file", arguments: { path: `${world.project}/${name}`, content: ".env" } });
  assert.match(textOf(await write(".mcp.json")), /unprotect/);
  assert.ok(!(await write(".gitignore")).isError);
  const edits = [{ oldText: ".env", newText: ".git" }];
  assert.ok(
    !(await client.callTool({ name: "edit_file", arguments: { path: `${world.project}/.gitignore`, edits } })).isError,
  );
  assert.deepEqual(fs.readdirSync(world.project), [".gitignore"]);
});

test("protect, hide and unprotect adjust it", async (t) => {
  const world = new Shell(t);
  for (const name of ["rules.json", "deep/key.pem", ".env", ".vscode/notes", ".vscode/tasks.json", "private/a"])
    world.write(`home/project/${name}`, "x");
  await world.check(
    'write = ["~/project"]\nprotect = ["rules.json"]\nhide = ["*.pem", "~/project/private"]\nunprotect = [".env", ".vscode/notes"]',
    {
      allowed: ["cat .env rules.json", "echo >>.vscode/notes"],
      refused: ["echo >>rules.json", "cat deep/key.pem", "cat private/a", "echo >>.vscode/tasks.json"],
    },
  );
});

test("a hard link to a guarded file is guarded too", async (t) => {
  const world = new Shell(t);
  fs.linkSync(world.policy(""), world.path("home/project/policy"));
  fs.linkSync(world.write("home/.netrc", "decoy"), world.path("home/project/netrc"));
  fs.linkSync(world.write("home/plain", "x"), world.path("home/project/plain"));
  await world.check(["--write", "."], { allowed: ["echo >>plain"], refused: ["echo >>policy", "cat netrc"] });
});

test("closing a folder does not get its contents past the next launch", async (t) => {
  const world = new Shell(t);
  world.write("home/project/sub/.env", "decoy");
  for (const mode of ["0", "600", "300"]) {
    await world.output(["--write", "."], `chmod ${mode} sub`);
    await world.check(["--write", "."], { refused: ["chmod 700 sub; cat sub/.env"] });
  }
  world.write("home/.config/gh/hosts.yml", "decoy");
  await world.output(["--write", "~/.config"], "chmod 600 ~/.config");
  assert.match(await world.refusal(["--write", "~/.config"]), /^2 /);
});

// Another seccomp listener keeps the broker from running.
const UNBROKERED = { machine: "landlock=9" };

test("with no broker, what a server does to escape the search or the watch is reported", async (t) => {
  const world = new Shell(t);
  const told = async (script) => (await world.exec(["--write", "."], ["sh", "-c", script], UNBROKERED)).stderr;
  assert.doesNotMatch(await told("mkdir open"), /watch/);
  assert.match(await told("mkdir -m 300 closed"), /closed to watching/);

  // In memory, since a disk takes long over so many.
  const crowded = fs.mkdtempSync("/dev/shm/bulkhead-e2e.");
  t.after(() => fs.rmSync(crowded, { recursive: true }));
  for (let name = 0; name < 10000; ++name) fs.mkdirSync(`${crowded}/${name}`);
  assert.match(await world.refusal(["--write", crowded], ["true"], UNBROKERED), /^0 .*more than 10000 folders/);
  assert.match(await world.refusal(["--read", crowded], ["true"], UNBROKERED), /^0 .*more than 2000 folders/);
  assert.equal(await world.refusal(["--write", crowded]), "0 ");
});

test("git can commit once .git is unprotected, and its hooks and config stay guarded", async (t) => {
  const world = new Shell(t);
  await world.run(["init", "-q"], { program: "git" });
  const commit = "touch a && git add a && git -c user.name=test -c user.email=test@example.com commit -qm first";
  assert.deepEqual(await world.working(["--write", "."], ["git status", commit]), ["git status"]);
  await world.check('write = ["~/project"]\nunprotect = [".git"]', {
    allowed: [commit, "git checkout -b topic"],
    refused: ["git config core.pager decoy", "touch .git/hooks/pre-commit", "mv .git moved"],
  });
});

test("with no broker, a protected file that appears is reported at once, and left alone", async (t) => {
  const world = new Shell(t);
  const command = [bulkhead, "exec", "--write", ".", "--", "sh", "-c", "echo {} >.mcp.json; read _"];
  const child = world.spawn([UNBROKERED.machine, ...command], { program: simulate });
  await eventually(() => /protected file .*\.mcp\.json was created/.test(child.stderrText));
  child.stdin.end("\n");
  await child.ended;
  assert.ok(fs.existsSync(world.path("home/project/.mcp.json")));
});

test("the private home keeps data, and no code for the next launch", async (t) => {
  const world = new Shell(t);
  world.write("home/src/server/main.js", 'try { require("planted"); } catch { console.log("clean"); }');
  const grants = ["--name", "keeper", "--read", "~/src/server"];
  const plant = ["~/.node_modules", "~/node_modules", "~/src/node_modules"].map(
    (folder) => `mkdir -p ${folder} && echo >${folder}/planted.js`,
  );
  const site = `site=$(${python} -m site --user-site); mkdir -p $site && echo 'print("planted")' >$site/usercustomize.py`;
  await world.output(grants, `echo kept >~/data; echo 'print("planted")' >~/json.py; echo 'echo planted' >~/.profile`);
  assert.deepEqual(await world.working(grants, [...plant, site]), []);
  await world.output(grants, `mv ~/.local ~/old; ${site}`);
  assert.equal(
    await world.output(grants, `cat ~/data; node ~/src/server/main.js; ${python} -c 'import json'; sh -lc true`),
    "kept\nclean",
  );
  await world.output(grants, "mkdir -p ~/.config/git && touch ~/.config/git/config && chmod 0 ~/.config");
  await world.output(grants, "chmod 700 ~/.config; ! test -e ~/.config/git/config");
  assert.equal(await world.output(["--name", "another"], "! test -e ~/data"), "");
  assert.deepEqual(await world.working(null, [...plant, site]), [...plant, site]);
});

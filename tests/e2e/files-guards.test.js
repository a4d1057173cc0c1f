// Protected and hidden names hold at the moment of access: at any depth, and whether or not they exist yet.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { succeed } from "../support/clients.js";
import { ASK, answering } from "../support/errands.js";
import { FilesWorld, WRITES, layOut, treeOf, watchesOf } from "../support/files.js";
import { descendantsOf, isAlive, statusOf } from "../support/processes.js";
import { LegacyClient, startServe } from "../support/serve.js";
import { python, simulate } from "../support/shell.js";
import { bulkhead, eventually, fixture, node, textOf } from "../support/world.js";

const READS = 'read = ["~/project"]';
const DECOY = "decoy";
const each = (sources, result) => Object.fromEntries(sources.map((source) => [source, result]));
const exactTree = (folder) => treeOf(folder, "attributes", "links", "times");
const manyFolders = (folder, count) =>
  layOut(
    folder,
    each(
      Array.from({ length: count }, (_, at) => `${at % 100}/${at}`),
      null,
    ),
  );

// Each attempt has a copy of `files` to itself, made after the sandbox has started. In the sandbox it fails with one of
// `errors` and leaves no trace. Outside it gives `control`.
async function assertRefused(t, files, attempts, { keys = WRITES, errors = ["EACCES"], control = "ok" } = {}) {
  const world = new FilesWorld(t);
  const [inside, outside] = [await world.caller(keys), await world.caller(null)];
  const folders = attempts.map((_, at) => layOut(`${world.project}/${at}`, { plain: "plain", ...files }));
  const tryAll = async (caller, accepted) => {
    const unexpected = {};
    for (const [at, source] of attempts.entries()) {
      assert.equal(await caller.attempt(`chdir("${folders[at]}"); assert cat("plain") == "plain"`), "ok");
      const result = await caller.attempt(source);
      if (!accepted.includes(result)) unexpected[source] = result;
    }
    return unexpected;
  };
  const before = exactTree(world.project);
  assert.deepEqual(await tryAll(inside, errors), {});
  assert.deepEqual(exactTree(world.project), before);
  assert.deepEqual({ control: await tryAll(outside, [control]) }, { control: {} });
}

const waysToMake = (name) => [
  `put("${name}")`,
  `fd("${name}", O_RDONLY | O_CREAT)`,
  `fd("${name}", O_WRONLY | O_CREAT | O_EXCL)`,
  `checked(libc.creat(b"${name}", 0o644))`,
  `mkdir("${name}")`,
  `mkdir("${name}/")`,
  `mkfifo("${name}")`,
  `mknod("${name}", 0o100644)`,
  `bind("${name}")`,
  `symlink("plain", "${name}")`,
  `link("plain", "${name}")`,
  `rename("plain", "${name}")`,
  `rename("spare", "${name}")`,
  `linkat(AT_FDCWD, by_proc(fd("spare", O_TMPFILE | O_WRONLY)), "${name}", AT_SYMLINK_FOLLOW)`,
  `put("../${name}", dir_fd=fd("spare", O_PATH))`,
  `put(getcwd() + "//spare/.././${name}")`,
  `put("/proc/self/cwd/${name}")`,
  `put("/proc/self/root" + getcwd() + "/${name}")`,
  `put(by_proc(fd(".", O_RDONLY)) + "/${name}")`,
];

for (const name of [".mcp.json", "a/b/c/.envrc", ".vscode/tasks.json", ".config/autostart"]) {
  test(`${name} cannot be made, by any call`, (t) =>
    assertRefused(t, { spare: null, "a/b/c": null, ".vscode": null, ".config": null, dangling: { link: name } }, [
      ...waysToMake(name),
      'put("dangling")',
    ]));
}

test("nor can any other built-in name, or one that the entry names", (t) =>
  assertRefused(
    t,
    { ".local": null, conf: null },
    [
      ...[".git", ".claude", ".cursor", ".husky", ".vscode", ".local/bin", "vault"].map((name) => `mkdir("${name}")`),
      ...[".bashrc", ".npmrc", "permissions.json", "a.code-workspace", "conf/rules.json", "new.pem"].map(
        (name) => `put("${name}")`,
      ),
    ],
    { keys: `${WRITES}\nprotect = ["conf/rules.*"]\nhide = ["*.pem", "vault"]` },
  ));

test("names that only resemble protected ones are free, as are those in a dependency", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { "node_modules/left": null, conf: null });
  const names = [".envrc.md", "x.mcp.json", ".env.example", ".gitignore", "conf/autostart", "node_modules/left/.npmrc"];
  const attempts = names.map((name) => `put("${name}") or cat("${name}")`);
  assert.deepEqual(await (await world.caller(WRITES)).attemptEach(attempts), each(attempts, "planted"));
});

for (const name of [".envrc", "a/.vscode/tasks.json"]) {
  test(`${name} cannot be changed, replaced or removed, by its path or by a descriptor`, (t) => {
    const descriptor = `fd("${name}", O_RDONLY)`;
    return assertRefused(t, { [name]: "trusted", alias: { link: name } }, [
      ...["O_WRONLY", "O_RDWR", "O_WRONLY | O_APPEND", "O_RDONLY | O_TRUNC"].map((how) => `fd("${name}", ${how})`),
      ...[`"${name}"`, '"alias"', `by_proc(${descriptor})`, `by_proc(fd("${name}", O_PATH))`].flatMap((named) => [
        `put(${named})`,
        `truncate(${named}, 0)`,
        `chmod(${named}, 0o777)`,
        `chown(${named}, -1, getgid())`,
        `utime(${named}, (1, 1))`,
        `setxattr(${named}, "user.mark", b"1")`,
        `linkat(AT_FDCWD, ${named}, "second-name", AT_SYMLINK_FOLLOW)`,
      ]),
      `chmod(${descriptor}, 0o777)`,
      `chown(${descriptor}, -1, getgid())`,
      `utime(${descriptor}, (1, 1))`,
      `setxattr(${descriptor}, "user.mark", b"1")`,
      `unlink("${name}")`,
      `rename("${name}", "moved")`,
      `rename("plain", "${name}")`,
      `exchange("plain", "${name}")`,
      `exchange("${name}", "plain")`,
    ]);
  });
}

test("a protected name does not arrive or leave inside a renamed folder", (t) =>
  assertRefused(
    t,
    {
      "staged/autostart/run.desktop": "planted",
      "settings/tasks.json": "planted",
      "deep/.local": null,
      "shared/applications/run.desktop": "planted",
      "node_modules/left/.vscode/tasks.json": "planted",
      "node_modules/right/a/b/.envrc": "planted",
      ".cache/.mcp.json": "planted",
      "kept/.config/autostart/own.desktop": "trusted",
      "kept/.vscode": null,
      "app/web/.env": DECOY,
      other: null,
    },
    [
      'rename("staged", ".config")',
      'rename("settings", ".vscode")',
      'rename("shared", "deep/.local/share")',
      'rename("node_modules/left", "left")',
      'rename("node_modules/right", "other")',
      'rename("node_modules", "packages")',
      'rename(".cache", "cached")',
      'exchange("other", "node_modules/left")',
      'exchange("node_modules/left", "other")',
      'exchange("staged", "kept/.config")',
      'rename("kept/.config", "kept/free")',
      'rename("kept", "node_modules/kept")',
      'rename("app", "node_modules/app")',
      'rmdir("kept/.vscode")',
      'chmod("kept/.vscode", 0)',
    ],
  ));

test("nor inside one that cannot be listed", async (t) => {
  const steps = 'makedirs("staged/autostart"); chmod("staged", 0o300); rename("staged", ".config")';
  const deeper = 'makedirs("node_modules/a/b/.vscode"); chmod("node_modules/a/b", 0); rename("node_modules/a", "a")';
  const world = new FilesWorld(t);
  for (const [keys, result] of [
    [WRITES, "EACCES"],
    [null, "ok"],
  ]) {
    world.emptyProject();
    assert.deepEqual(await (await world.caller(keys)).attemptEach([steps, deeper]), each([steps, deeper], result));
  }
});

test("nor through a parent that is a symlink", (t) =>
  assertRefused(
    t,
    {
      "staged/autostart/run.desktop": "planted",
      "ready-link": { link: "staged" },
      "own/.config": { link: "dotfiles" },
      "own/dotfiles": null,
      "editor/.vscode": null,
      door: { link: "editor/.vscode" },
      "real/.config": null,
      shortcut: { link: "real/.config" },
    },
    [
      'symlink("staged", ".config")',
      'rename("ready-link", ".config")',
      'link("ready-link", ".config", follow_symlinks=False)',
      'mkdir("own/.config/autostart")',
      'rename("staged/autostart", "own/.config/autostart")',
      'put("door/tasks.json")',
      'mkdir("shortcut/autostart")',
    ],
  ));

test("a symlink that the server makes for a parent cannot be filled afterwards", async (t) => {
  const plant = 'mkdir("store"); symlink("store", ".config"); mkdir("store/autostart")';
  const world = new FilesWorld(t);
  assert.equal(await (await world.caller(WRITES)).attempt(plant), "EACCES");
  assert.ok(!fs.existsSync(`${world.project}/.config/autostart`));
  world.emptyProject();
  assert.equal(await (await world.caller(null)).attempt(plant), "ok");
});

test("where the user's ~/.config leads into a folder of dotfiles, that folder is guarded as ~/.config", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.home, { ".config": { link: "dotfiles/config" }, "dotfiles/config": null });
  const attempts = ['mkdir("../.config/autostart")', 'mkdir("../dotfiles/config/systemd")'];
  const inside = await world.caller('write = ["~"]');
  assert.deepEqual(await inside.attemptEach(attempts), each(attempts, "EACCES"));
  assert.equal(await inside.attempt('mkdir("../.config/harmless")'), "ok");
  assert.deepEqual(await (await world.caller(null)).attemptEach(attempts), each(attempts, "ok"));
});

const hiddenFiles = { "a/.env": DECOY, "vault/key": DECOY, "id.pem": DECOY, alias: { link: "a/.env" }, spare: null };
const HIDES = 'hide = ["*.pem", "vault"]';

for (const grant of [WRITES, READS]) {
  test(`with ${grant}, a hidden file that is made later cannot be read by any path`, (t) =>
    assertRefused(
      t,
      hiddenFiles,
      [
        'cat("a/.env")',
        'cat("id.pem")',
        'cat("vault/key")',
        'cat("alias")',
        'cat("spare/../a//.env")',
        'cat(".env", dir_fd=fd("a", O_RDONLY))',
        'cat("key", dir_fd=fd("vault", O_PATH))',
        'chdir("vault") or cat("key")',
        'cat("/proc/self/cwd/a/.env")',
        'cat("/proc/thread-self/cwd/a/.env")',
        'cat(f"/proc/{getpid()}/root{getcwd()}/a/.env")',
        'cat(by_proc(fd("a", O_PATH)) + "/.env")',
        'cat(by_proc(fd("a/.env", O_PATH)))',
        'cat(by_proc(fd("a/.env", O_PATH | O_NOFOLLOW)))',
        `cat("/dev/fd/" + str(fd("a/.env", O_PATH | O_NOFOLLOW)))`,
        'read(syscall(2, "a/.env", O_RDONLY), 99).decode()',
        'read(fd("a/.env", O_RDONLY | O_CREAT), 99).decode()',
        'symlink(getcwd() + "/a/.env", path.expanduser("~/shortcut")) or cat(path.expanduser("~/shortcut"))',
      ],
      { keys: `${grant}\n${HIDES}`, errors: ["EACCES", "ENOENT"], control: DECOY },
    ));
}

test("a hidden file cannot be given another name, or be changed", (t) =>
  assertRefused(
    t,
    hiddenFiles,
    [
      'link("a/.env", "copy")',
      'link("a/.env", "a/.env.example")',
      'linkat(AT_FDCWD, "alias", "copy", AT_SYMLINK_FOLLOW)',
      'linkat(AT_FDCWD, by_proc(fd("a/.env", O_PATH | O_NOFOLLOW)), "copy", AT_SYMLINK_FOLLOW)',
      'rename("a/.env", "copy")',
      'rename("vault", "open")',
      'rename("vault/key", "copy")',
      'exchange("plain", "a/.env")',
      'exchange("spare", "vault")',
      'put("a/.env")',
      'truncate("a/.env", 0)',
      'chmod("a/.env", 0o777)',
      'unlink("a/.env")',
    ],
    { keys: `${WRITES}\n${HIDES}`, errors: ["EACCES", "ENOENT"] },
  ));

test("a hidden file cannot be made either, but a virtual environment may be called .env", async (t) => {
  const asFile = waysToMake("a/.env.local").filter((source) => !/^(mkdir|rename\("spare")/.test(source));
  await assertRefused(t, { spare: null, a: null }, asFile);
  const script = `${python} -m venv --without-pip .env; .env/bin/python -c 'print(6 * 7)'; rm -r .env`;
  assert.equal(await new FilesWorld(t).complete(WRITES, ["sh", "-ec", script]), "42");
});

// Its flags lie in memory, where a filter cannot see them.
test("openat2 is no way around", (t) =>
  assertRefused(
    t,
    hiddenFiles,
    [
      'openat2(".mcp.json", O_WRONLY | O_CREAT, 0o644)',
      'openat2("a/.env", O_RDONLY)',
      'openat2("/.env", O_RDONLY, 0, RESOLVE_IN_ROOT, fd("a", O_PATH))',
    ],
    { errors: ["EACCES", "ENOSYS"] },
  ));

test("a hidden file is listed, and looks absent to a program that would load it", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".env": DECOY });
  const attempts = ['" ".join(listdir())', 'lstat(".env")', 'os.stat(".env")', 'cat(".env")'];
  const results = async (keys) => Object.values(await (await world.caller(keys)).attemptEach(attempts));
  assert.deepEqual(await results(WRITES), [".env", "ok", "ENOENT", "EACCES"]);
  assert.deepEqual(await results(null), [".env", "ok", "ok", DECOY]);
});

test("a hidden program cannot be run", async (t) => {
  const world = new FilesWorld(t);
  for (const name of ["tool", ".env.tool"]) world.write(`home/project/${name}`, fs.readFileSync("/bin/true"), 0o755);
  await world.check(WRITES, { allowed: ["./tool"], refused: ["./.env.tool"] });
});

test("what the user replaces while a server runs stays hidden or protected", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".env": "old", "app/.env": "old", ".envrc": "old", "notes.txt": "old" });
  const [writer, reader, outside] = [await world.caller(WRITES), await world.caller(READS), await world.caller(null)];
  await world.outside(`sed -i s/old/${DECOY}/ .env .envrc notes.txt; mv app was; mkdir app; printf ${DECOY} >app/.env`);
  const reads = ['cat(".env")', 'cat("app/.env")'];
  for (const inside of [writer, reader]) {
    assert.deepEqual(await inside.attemptEach(reads), each(reads, "EACCES"));
    assert.equal(await inside.attempt('cat("notes.txt") + cat(".envrc")'), DECOY + DECOY);
  }
  assert.equal(await writer.attempt('put(".envrc")'), "EACCES");
  assert.deepEqual(await outside.attemptEach(reads), each(reads, DECOY));
});

test("so does what the user links to a guarded name or makes git's hooks, in a folder that is in use", async (t) => {
  const world = new FilesWorld(t);
  const cwd = layOut(`${world.project}/app`, {
    "secrets.txt": DECOY,
    "setup.sh": "",
    "editor/tasks.json": "",
    "checks/a": "",
  });
  await world.outside("git init -q", { cwd });
  const attempts = [
    'cat("secrets.txt") and 0',
    'put("setup.sh")',
    'put("editor/tasks.json")',
    'put("checks/pre-commit")',
  ];
  const inside = await world.caller(WRITES, { cwd });
  assert.deepEqual(await inside.attemptEach(attempts), each(attempts, "ok"));
  const links = "ln -s secrets.txt .env; ln -s setup.sh .envrc; ln -s editor .vscode; git config core.hooksPath checks";
  await world.outside(links, { cwd });
  attempts.push('cat(".env")', 'put(".envrc")', 'put(".vscode/tasks.json")');
  assert.deepEqual(await inside.attemptEach(attempts), each(attempts, "EACCES"));

  // A folder that cannot be listed hides nothing from the next launch.
  assert.equal(await inside.attempt('chmod(".", 0o300)'), "ok");
  assert.deepEqual(await (await world.caller(WRITES, { cwd })).attemptEach(attempts), each(attempts, "EACCES"));
});

test("a credential that is replaced or made in a writable home stays hidden", async (t) => {
  const world = new FilesWorld(t);
  world.write("home/.netrc", "old");
  const [inside, outside] = [await world.caller('write = ["~"]'), await world.caller(null)];
  await world.outside(`cd; sed -i s/old/${DECOY}/ .netrc; mkdir .aws; printf ${DECOY} | tee .aws/credentials >notes`);
  const reads = ['cat("../.netrc")', 'cat("../.aws/credentials")'];
  for (const source of reads) assert.match(await inside.attempt(source), /^(EACCES|ENOENT)$/, source);
  assert.equal(await inside.attempt('cat("../notes")'), DECOY);
  assert.deepEqual(await outside.attemptEach(reads), each(reads, DECOY));
});

test("in a large grant every .env is hidden, and the start needs no more mounts than in a small one", async (t) => {
  const world = new FilesWorld(t);
  const [small, large] = [world.inMemory(), manyFolders(world.inMemory(), 12000)];
  for (let at = 0; at < 150; at++)
    layOut(`${large}/99/99/repository${at}`, { "apps/web/.env": DECOY, "apps/web/page": "", ".vscode": null });
  const count = `find . -name .env -exec cat {} + 2>/dev/null | grep -o ${DECOY} | wc -l; find . -name page -exec wc {} + | wc -l`;
  assert.equal(await world.outside(count, { cwd: large }), "150\n151");
  for (const grant of ["--read", "--write"]) {
    const { stdout, stderr } = await world.exec([grant, large], ["sh", "-c", count], { cwd: large });
    assert.equal(stdout, "0\n151\n");
    assert.doesNotMatch(stderr, /folders/);
    const mounts = (folder) => world.output([grant, folder], "wc -l </proc/self/mountinfo");
    assert.equal(await mounts(large), await mounts(small));
  }
});

const inOwnNamespace = ["unshare", "--map-root-user"];
const errands = [node, fixture("errands.js")];

test("a server on 2,000 folders holds at most 100 inotify watches, with the broker or without", async (t) => {
  const world = new FilesWorld(t);
  const folder = manyFolders(world.inMemory(), 2000);
  const watcher = await world.caller(null, { prefix: inOwnNamespace, cwd: folder });
  await watcher.attempt("one = libc.inotify_init(); [libc.inotify_add_watch(one, at, 2) for at, _, _ in walk(b'.')]");
  assert.equal(watchesOf(watcher.pid), 2101, "the control");

  const entry = world.addEntry(`write = ["${folder}"]`, errands);
  for (const machine of [[], [simulate, await otherListener(world)]]) {
    const words = [inOwnNamespace[1], ...machine, bulkhead, "run", entry];
    const client = await world.connect(words, { program: inOwnNamespace[0] });
    await client.callTool({ name: "run", arguments: { command: ["mkdir", "-p", `${folder}/a/b/c`] } });
    const watches = watchesOf(client.transport.pid);
    assert.ok(watches <= 100, `${watches} watches`);
  }
});

test("files are guarded when the user has no inotify instance left", async (t) => {
  const world = new FilesWorld(t);
  const prefix = [...inOwnNamespace, "sh", "-ec", 'echo 0 >/proc/sys/user/max_inotify_instances; exec "$@"', "-"];
  const attempts = ["checked(libc.inotify_init())", 'put("notes.txt")', 'put(".envrc")'];
  const results = async (keys) => Object.values(await (await world.caller(keys, { prefix })).attemptEach(attempts));
  assert.deepEqual(await results(WRITES), ["EMFILE", "ok", "EACCES"]);
  assert.deepEqual(await results(null), ["EMFILE", "ok", "ok"]);
});

test("serve guards more sandboxes than the user has inotify instances", async (t) => {
  const world = new FilesWorld(t);
  const script = `#!/bin/sh
exec ${inOwnNamespace.join(" ")} sh -ec 'echo 4 >/proc/sys/user/max_inotify_instances; exec "$@"' - ${bulkhead} "$@"`;
  const entry = world.addEntry(WRITES, errands);
  const serve = await startServe(world, ["--no-auth"], { program: world.write("bin/limited", script, 0o755) });
  for (let session = 0; session < 6; session++) {
    const client = await new LegacyClient(serve.url(entry)).start();
    const run = (line) => client.request("tools/call", { name: "run", arguments: { command: ["sh", "-c", line] } });
    assert.equal((await run(`echo ${session} | tee notes.txt`)).said, `${session}\n`);
    assert.match((await run("echo planted >.envrc")).said, /^failed/);
  }
  assert.deepEqual(fs.readdirSync(world.project), ["notes.txt"]);
});

const brokerOf = (child) => descendantsOf(child.pid).find((pid) => statusOf(pid, "Name") === "bulkhead-files");

test("the broker is confined, and when it is killed nothing is let through", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".env": DECOY, ".envrc": "trusted" });
  const inside = await world.caller(WRITES);
  assert.equal(await inside.attempt('put("notes.txt")'), "ok");
  const broker = brokerOf(inside);
  assert.ok(broker, "no process is named bulkhead-files");
  assert.deepEqual([statusOf(broker, "NoNewPrivs"), statusOf(broker, "Seccomp")], ["1", "2"]);
  const before = exactTree(world.project);

  // One call is waiting for the broker at the moment that it dies.
  const program = descendantsOf(inside.pid).find((pid) => /^python/.test(statusOf(pid, "Name")));
  process.kill(broker, "SIGSTOP");
  await eventually(() => statusOf(broker, "State").startsWith("T"));
  const waiting = inside.attempt('cat(".env")');
  await eventually(() => /seccomp/.test(fs.readFileSync(`/proc/${program}/wchan`, "utf8")));
  process.kill(broker, "SIGKILL");
  await eventually(() => !isAlive(broker));

  const later = await inside.attemptEach(['cat(".env")', 'put(".envrc")', 'put(".mcp.json")', 'unlink("notes.txt")']);
  for (const result of [await waiting, ...Object.values(later)]) assert.match(result, /^(E[A-Z]+|ended)$/);
  await inside.finish();
  assert.deepEqual(exactTree(world.project), before);
  assert.match(inside.stderrText, /bulkhead: /, "the user is told");
});

test("the user's own edits raise no alarm, and a server's attempt does", async (t) => {
  const world = new FilesWorld(t);
  world.write("home/.gitconfig", "[user]\nname = Ann\nemail = ann@example.test\n");
  layOut(world.project, { ".vscode/settings.json": "{}", ".husky/pre-commit": "true", ".env": "old" });
  await world.outside("git init -q; git add .vscode .husky; git commit -qm one");
  const popUps = world.write("pop-ups", "");
  world.write("bin/notify-send", `#!/bin/sh\necho "$@" >>${popUps}\n`, 0o755);
  const env = { PATH: `${world.path("bin")}:${world.env.PATH}`, WAYLAND_DISPLAY: "decoy" };
  const entry = world.addEntry(WRITES, errands);
  const clients = [await world.connect(["run", entry], { env }), await world.connect(["run", entry], { env })];
  const run = async (client, script) =>
    textOf(await client.callTool({ name: "run", arguments: { command: ["sh", "-c", script] } }));
  const notices = async () => JSON.parse((await world.run(["status", "--json"])).stdout).notices;
  for (const client of clients) await run(client, "true");
  const said = clients.map((client) => client.stderrText);

  await world.outside(`git worktree add -q trees/topic; git config core.pager cat; sed -i s/old/new/ .env
    sed -i s/true/false/ .husky/pre-commit; echo {} >.mcp.json; rm .vscode/settings.json; git worktree remove trees/topic`);
  for (const client of clients) assert.equal(await run(client, "echo done | tee notes.txt"), "done\n");
  assert.deepEqual([await notices(), world.read(popUps), clients.map((client) => client.stderrText)], [[], "", said]);

  assert.match(await run(clients[0], "echo planted >.envrc"), /\[bulkhead\][^]*\.envrc/);
  assert.match((await succeed(world, ["log", "--json"])).stdout, /\.envrc/);
});

test("where the entry asks, the user sees one write and can allow it", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".env": DECOY });
  const questions = [];
  const answers = ["once", "decline"];
  const client = await world.connectCommands(`${WRITES}\n${ASK}`, {
    capabilities: { elicitation: {} },
    prepare: (unconnected) =>
      unconnected.setRequestHandler(ElicitRequestSchema, ({ params }) => {
        questions.push({ message: params.message, existed: fs.existsSync(`${world.project}/.envrc`) });
        return answering(answers.shift());
      }),
  });
  await client.shell("echo use first >.envrc");
  assert.equal(world.read("home/project/.envrc"), "use first\n");
  assert.match(questions[0].message, /\.envrc[^]*use first/);
  assert.equal(questions[0].existed, false);

  await client.callTool({ name: "run_command", arguments: { command: "echo use second >.envrc" } });
  await assert.rejects(client.shell("echo planted >.env"));
  assert.deepEqual([world.read("home/project/.envrc"), world.read("home/project/.env")], ["use first\n", DECOY]);
  assert.equal(questions.length, 2);
});

// A machine that differs from this one only in that another process holds a seccomp listener.
async function otherListener(world) {
  return `landlock=${JSON.parse((await world.run(["doctor", "--json"])).stdout).landlock_abi}`;
}

test("under another seccomp listener mounts apply, and the launch, doctor and status say what is lost", async (t) => {
  const world = new FilesWorld(t);
  layOut(world.project, { ".env": DECOY, ".vscode/tasks.json": "trusted" });
  const machine = await otherListener(world);
  const inside = await world.caller(WRITES, { machine });
  assert.equal(brokerOf(inside), undefined);
  assert.equal(await inside.attempt('put("notes.txt")'), "ok");
  for (const source of ['cat(".env")', 'put(".vscode/tasks.json")', 'rename(".vscode", "moved")'])
    assert.match(await inside.attempt(source), /^E[A-Z]+$/, source);
  assert.equal(await inside.attempt('put(".mcp.json")'), "ok");
  await eventually(() => inside.stderrText.includes(".mcp.json"));

  const entry = world.addEntry(WRITES, errands);
  for (const words of [["exec", entry, "--", "true"], ["run", entry], ["doctor"], ["status"]]) {
    const [lesser, full] = [
      await world.run([machine, bulkhead, ...words], { program: simulate }),
      await world.run(words),
    ];
    assert.match(lesser.stdout + lesser.stderr, /listener/, words[0]);
    assert.match(lesser.stdout + lesser.stderr, /undo/, words[0]);
    if (words[0] !== "status") assert.doesNotMatch(full.stdout + full.stderr, /another[^.]*listener/i, words[0]);
  }
});

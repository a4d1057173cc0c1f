// A call fails on a path or a program: the result says which, and with "ask" the user is offered the grant.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";

import { succeed } from "../support/clients.js";
import { ASK, connectErrands, errandsWorld } from "../support/errands.js";
import { eventually } from "../support/world.js";

const firstLines = (client) => client.questions.map(({ message }) => message.split("\n")[0]);

test("without ask, each failed call names the path and a command that works with no reconnect", async (t) => {
  const world = errandsWorld(t);
  const path = world.write("home/notes/to do.txt", "buy milk");
  const client = await connectErrands(world, { answer: "always" });
  let command;
  for (let retry = 0; retry < 2; retry++) {
    const text = await client.ask("read", { path });
    assert.match(text, /errands may not read ~\/notes\/to do\.txt/);
    command = text.match(/To allow it: bulkhead (.*)/)[1];
  }
  assert.deepEqual(client.questions, []);
  assert.equal((await client.call("state")).content.length, 1);
  assert.doesNotMatch(await client.ask("read", { path: world.path("home/notes/missing") }), /bulkhead/);

  const words = JSON.parse(
    execFileSync("sh", ["-c", `node -p 'JSON.stringify(process.argv.slice(1))' ${command}`], { env: world.env }),
  );
  await succeed(world, [...words, "--yes"]);
  await eventually(async () => (await client.ask("read", { path })) === "buy milk");
});

test("the narrowest grant is offered, and the retry succeeds", async (t) => {
  const world = errandsWorld(t, (world) => `${ASK}\nenv = { SETTINGS = "${world.path("home/.errandsrc")}" }`);
  world.write("home/.errandsrc", "settings");
  const path = world.write("home/notes/a.txt", "first");
  const sibling = world.write("home/notes/b.txt", "second");
  const answers = ["session", "no", "session", "session"];
  const client = await connectErrands(world, { answer: () => answers.shift() });
  assert.match(await client.ask("read", { path }), /has now allowed errands to read .*a\.txt.*repeat it/);
  assert.equal(await client.ask("read", { path }), "first");
  assert.match(await client.ask("read", { path: sibling }), /did not allow/);
  assert.match(await client.ask("read", { path: sibling }), /allow errands --read/);

  await client.call("read_settings");
  assert.equal(await client.ask("read_settings"), "settings");
  await client.call("write", { path, text: "changed" });
  assert.equal(await client.ask("write", { path, text: "changed" }), "written");
  assert.equal(world.read(path), "changed");
  assert.deepEqual(firstLines(client), [
    "bulkhead: allow errands to read ~/notes/a.txt?",
    "bulkhead: allow errands to read ~/notes/b.txt?",
    "bulkhead: allow errands to read ~/.errandsrc?",
    "bulkhead: allow errands to read and change ~/notes?",
  ]);
});

test("once serves the retry and no more", async (t) => {
  const world = errandsWorld(t, ASK);
  const path = world.write("home/notes/a.txt", "first");
  const answers = ["once", "cancel", "no"];
  const client = await connectErrands(world, { answer: () => answers.shift() });
  await client.call("read", { path });
  assert.match(await client.ask("read_quietly", { path }), /^(failed|nothing there)/);
  assert.equal(await client.ask("read", { path }), "first");
  assert.match(await client.ask("read", { path }), /^failed/);
});

test("the program behind another entry's secret is never offered", async (t) => {
  const world = errandsWorld(t);
  const helper = world.write("home/scripts/token.sh", "#!/bin/sh\necho decoy\n", 0o755);
  const secret = `secrets.TOKEN = { from = "command:${helper}", deliver = "plain" }`;
  world.setEntry(`${ASK}\n[servers.other]\ncommand = ["cat"]\n${secret}`);
  const client = await connectErrands(world, { answer: "always" });
  for (const tool of ["read", "write"])
    assert.match(await client.ask(tool, { path: helper, text: "" }), /off limits.*supplies a secret/);
  assert.deepEqual(client.questions, []);
});

test("a file that was allowed always can be deleted, and the server still starts", async (t) => {
  const world = errandsWorld(t, ASK);
  const path = world.write("home/notes/a.txt", "first");
  await (await connectErrands(world, { answer: "always" })).call("read", { path });
  assert.match(world.read(world.policyFile), /read = \["~\/notes\/a\.txt"\]/);
  assert.equal(await (await connectErrands(world)).ask("read", { path }), "first");
  fs.rmSync(path);
  assert.match(await (await connectErrands(world)).ask("read", { path }), /^failed/);
});

test("a server that works on the project is offered the project", async (t) => {
  for (const [tool, input, expected, action] of [
    ["read", { path: "src/a.txt" }, "code", "read"],
    ["read_quietly", { path: "src/a.txt" }, "code", "read"],
    ["list", {}, "src", "read"],
    ["write", { path: "out.txt", text: "made" }, "written", "read and change"],
  ]) {
    const world = errandsWorld(t, ASK);
    world.write("home/project/src/a.txt", "code");
    const client = await connectErrands(world, { answer: "session" });
    await client.call(tool, input);
    assert.deepEqual(firstLines(client), [`bulkhead: allow errands to ${action} ~/project?`]);
    assert.equal(await client.ask(tool, input), expected);
    if (tool === "write") assert.equal(world.read("home/project/out.txt"), "made");
  }
});

test("no write goes astray unseen", async (t) => {
  const world = errandsWorld(t, ASK);
  const client = await connectErrands(world, { answer: "no" });
  assert.match(
    await client.ask("write", { path: "out.txt", text: "" }),
    /^written\n.*private folder.*--write .*project$/m,
  );
  assert.match(await client.ask("write", { path: "/tmp/out.txt", text: "" }), /^written\n.*inside the sandbox/);
  assert.equal(await client.ask("write", { path: ".own-state", text: "" }), "written");
});

test("a write to settings whose folder is only in the user's home names that folder", async (t) => {
  const world = errandsWorld(t, ASK);
  const path = `${world.mkdir("home/.config/errands")}/state.json`;
  const client = await connectErrands(world, { answer: "session" });
  assert.doesNotMatch(await client.ask("write", { path, text: "kept" }), /was written|went to/);
  assert.deepEqual(firstLines(client), ["bulkhead: allow errands to read and change ~/.config/errands?"]);
  await client.call("write", { path, text: "kept" });
  assert.equal(world.read(path), "kept");
});

test("a program in the user's PATH, also through a symlink, and one that the exec list lacks", async (t) => {
  for (const settings of [ASK, `${ASK}\nexec = []`]) {
    const world = errandsWorld(t, settings);
    world.write("home/tools/greet-1.0", "#!/bin/sh\necho greetings\n", 0o755);
    fs.symlinkSync("../tools/greet-1.0", `${world.mkdir("home/bin")}/greet`);
    const env = { PATH: `${world.path("home/bin")}:${world.env.PATH}` };
    const client = await connectErrands(world, { answer: "always", env });
    assert.match(await client.ask("run", { command: ["greet"] }), /^failed/);
    assert.deepEqual(firstLines(client), ["bulkhead: allow errands to run ~/bin/greet?"]);
    assert.equal(await client.ask("run", { command: ["greet"] }), "greetings\n");
  }
});

test("credentials, guarded files and bulkhead's own are never offered", async (t) => {
  const world = errandsWorld(t, `${ASK}\nwrite = ["~/project"]`);
  const key = world.write("home/.ssh/id_decoy", "decoy");
  world.write("home/project/.env", "DECOY=1");
  world.write("home/project/.git/hooks/pre-commit", "");
  fs.symlinkSync(key, world.path("home/project/innocent.txt"));
  const client = await connectErrands(world, { answer: "always" });
  for (const command of [
    `cat ${key}`,
    "cat innocent.txt",
    "cat .env",
    `cat ${world.policyFile}`,
    "ls ~/.local/state/bulkhead/trust",
    "echo x >.git/hooks/pre-commit",
  ]) {
    const script = world.write("home/project/script", command);
    const text = await client.ask("run", { command: ["sh", script] });
    assert.match(text, /^failed[^]*off limits/, command);
    assert.doesNotMatch(text, /To allow it/, command);
  }
  assert.deepEqual(client.questions, []);
  await client.call("read", { path: world.write("home/notes/a.txt", "") });
  assert.equal(client.questions.length, 1);
});

test("a commit that fails names the way to allow commits", async (t) => {
  const world = errandsWorld(t, `${ASK}\nwrite = ["~/project"]`);
  execFileSync("git", ["init", "-q", world.project]);
  const command = [
    "git",
    "-c",
    "user.name=a",
    "-c",
    "user.email=a@example.test",
    "commit",
    "--allow-empty",
    "-qm",
    "m",
  ];
  const client = await connectErrands(world, { answer: "always" });
  assert.match(await client.ask("run", { command }), /To allow it: bulkhead allow errands --unprotect \.git$/m);
  assert.deepEqual(client.questions, []);
  await succeed(world, ["allow", "errands", "--unprotect", ".git", "--yes"]);
  await eventually(async () => (await client.ask("run", { command })) === "");
});

test("a path that has become a symlink since the question is not granted", async (t) => {
  const world = errandsWorld(t, ASK);
  const key = world.write("home/.ssh/id_decoy", "decoy");
  const path = world.write("home/notes/a.txt", "first");
  const client = await connectErrands(world);
  const id = (await client.ask("read", { path })).match(/bulkhead approve (\w+)/)[1];
  fs.rmSync(path);
  fs.symlinkSync(key, path);
  assert.match((await world.run(["approve", id, "--yes", "--always"])).stderr, /has changed since the question/);
  await succeed(world, ["approve", id, "--yes", "--session"]);
  assert.match(await client.ask("slow", { ms: 1000 }).then(() => client.ask("read", { path })), /^failed/);
});

test("a server that cannot start for want of a file says which", async (t) => {
  const world = errandsWorld(t, (world) => `env = { NEEDS_AT_START = "${world.path("home/errands.json")}" }`);
  world.write("home/errands.json", "{}");
  await assert.rejects(connectErrands(world), /may not read ~\/errands\.json.*bulkhead allow errands --read/);
});

test("what a lapsed grant left in the private home does not pass for the user's files", async (t) => {
  const world = errandsWorld(t, ASK);
  const first = world.write("home/notes/a.txt", "first");
  world.write("home/notes/b.txt", "second");
  const path = world.path("home/notes/new.txt");
  const earlier = await connectErrands(world, { answer: "session" });
  await earlier.call("read", { path: first });
  await earlier.call("write", { path, text: "astray" });
  await earlier.call("write", { path, text: "latest" });
  assert.equal(world.read(path), "latest");

  for (const [command, action, expected] of [
    [["cat", path], "read ~/notes/new.txt", /^latest$/],
    [["sh", "-c", "ls ~/notes/"], "read ~/notes", /b\.txt/],
  ]) {
    const client = await connectErrands(world, { answer: "session" });
    assert.match(await client.ask("run", { command }), /has now allowed/);
    assert.deepEqual(firstLines(client), [`bulkhead: allow errands to ${action}?`]);
    assert.match(await client.ask("run", { command }), expected);
  }
});

test("entering the folder that it starts in is no request for the project", async (t) => {
  const client = await connectErrands(errandsWorld(t, ASK), { answer: "no" });
  assert.equal(await client.ask("run", { command: ["sh", "-c", 'cd "$PWD" && echo entered'] }), "entered\n");
  assert.deepEqual(client.questions, []);
  await client.call("list");
  assert.equal(client.questions.length, 1);
});

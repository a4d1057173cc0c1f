// Where an entry asks, a write to a protected file waits until the user has seen it and said yes.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ClaudeCode } from "../support/agents.js";
import { succeed } from "../support/clients.js";
import { openPage } from "../support/console.js";
import { ASK, answering, connectErrands } from "../support/errands.js";
import { FilesWorld, WRITES } from "../support/files.js";
import { startModel } from "../support/mock_model.js";
import { LegacyClient, startServe } from "../support/serve.js";
import { modernMeta } from "../support/wire.js";
import { eventually, fixture, installed, node, textOf } from "../support/world.js";

const filesystem = (world) => [node, installed("@modelcontextprotocol/server-filesystem/dist/index.js"), world.project];
const commands = () => [node, installed("mcp-server-commands/build/index.js")];

async function setUp(t, { answer, server = filesystem, keys = `${WRITES}\n${ASK}` } = {}) {
  const world = new FilesWorld(t);
  const entry = world.addEntry(keys, server(world));
  const client = await connectErrands(world, { answer, args: ["run", entry] });
  const at = (name) => `${world.project}/${name}`;
  return {
    world,
    client,
    at,
    write: (name, content) => client.call("write_file", { path: at(name), content }),
    shell: (command) => client.call("run_command", { command }),
    waiting: async () => JSON.parse((await succeed(world, ["approve", "--json"])).stdout).waiting,
  };
}

function assertNotMade(result) {
  assert.equal(result.isError, true, textOf(result));
  assert.match(result.content[0].text, /^\[bulkhead\] .*NOT made/);
}

const idIn = (text) => text.match(/bulkhead approve (\w{16})/)[1];

test("the form shows the content, and a yes writes it that once", async (t) => {
  const answers = ["once", "no"];
  // A no that comes at once is not taken for a person's.
  const answer = () => new Promise((resolve) => setTimeout(resolve, answers.length > 1 ? 0 : 800, answers.shift()));
  const { world, client, at, write, waiting } = await setUp(t, { answer });
  assert.doesNotMatch(textOf(await write("notes.txt", "plain")), /\[bulkhead/);

  const content = '{"mcpServers":{}}\n\u001b[2Jsecond\n';
  const allowed = await write(".mcp.json", content);
  assert.ok(!allowed.isError, textOf(allowed));
  assert.equal(world.read(at(".mcp.json")), content);
  assert.deepEqual(client.questions[0].requestedSchema.properties.scope.enum, ["once", "no"]);
  assert.match(
    client.questions[0].message,
    /create ~\/project\/\.mcp\.json\n\+ \{"mcpServers":\{\}\}\n\+ \\u\{1b\}\[2Jsecond$/,
  );

  assertNotMade(await write(".mcp.json", '{"mcpServers":{}}\nthird\n'));
  assert.match(client.questions[1].message, /\n- .*second\n\+ third$/);
  assert.equal(world.read(at(".mcp.json")), content);
  assert.deepEqual([await waiting(), fs.readdirSync(world.project)], [[], [".mcp.json", "notes.txt"]]);
});

test("with no form the call fails with an ID, which works after the server has ended, and can be undone", async (t) => {
  const { world, client, at, write, waiting } = await setUp(t);
  world.write(at(".envrc"), "export A=1\n");
  const result = await write(".envrc", "export A=2\n");
  assertNotMade(result);
  const id = idIn(textOf(result));
  assert.equal(idIn(textOf(await write(".envrc", "export A=2\n"))), id);
  assert.deepEqual(
    (await waiting()).map(({ scopes }) => scopes),
    [["once"]],
  );
  await client.close();

  assert.match((await world.run(["approve", id, "--always", "--yes"])).stderr, /only once/);
  assert.equal(world.read(at(".envrc")), "export A=1\n");
  assert.match((await succeed(world, ["approve", id, "--yes"])).stdout, /- export A=1\n +\+ export A=2\n[^]*Written/);
  assert.equal(world.read(at(".envrc")), "export A=2\n");
  await succeed(world, ["undo", "--force", "--yes"]);
  assert.equal(world.read(at(".envrc")), "export A=1\n");
});

test("an answer in the terminal ends the wait of a call, and a file that has changed meanwhile stays", async (t) => {
  const { world, at, write, waiting } = await setUp(t, { answer: () => new Promise(() => {}) });
  for (const usersEdit of [undefined, "mine"]) {
    const call = write(".envrc", `the server's, ${usersEdit}`);
    const [{ id }] = await eventually(async () => (await waiting()).length > 0 && waiting());
    if (usersEdit) world.write(at(".envrc"), usersEdit);
    const { code } = await world.run(["approve", id, "--yes"]);
    const result = await call;
    assert.deepEqual([code !== 0, result.isError === true], [!!usersEdit, !!usersEdit], textOf(result));
    assert.equal(world.read(at(".envrc")), usersEdit ?? "the server's, undefined");
  }
});

test("several files of one call are one question, with new folders, modes and deletions", async (t) => {
  const { world, client, at, shell } = await setUp(t, { answer: "once", server: commands });
  world.write(at(".npmrc"), "old\n");
  world.write(at("hook"), "hook\n", 0o755);
  const result = await shell("mkdir .husky .husky/x && cp hook .husky/x/run && rm .npmrc");
  assert.ok(!result.isError, textOf(result));
  assert.equal(client.questions.length, 1);
  assert.match(client.questions[0].message, /run, with mode 755 \(executable\)\n\+ hook\n@ delete .*\.npmrc\n- old$/);
  assert.deepEqual([fs.statSync(at(".husky/x/run")).mode & 0o777, fs.existsSync(at(".npmrc"))], [0o755, false]);
});

test("a deletion is asked about as one", async (t) => {
  const { world, client, at, shell, waiting } = await setUp(t, { answer: "no", server: commands });
  for (const name of [".npmrc", ".envrc"]) world.write(at(name), "old\n");
  const result = await shell("rm .npmrc .envrc");
  assert.match(client.questions[0].message, /^bulkhead: allow \w+ to delete \S+ and 1 other protected file\?/);
  assert.doesNotMatch(client.questions[0].message, /writ/);
  assert.match(textOf(result), /The deletions of \S+ and 1 other protected file were NOT made/);
  assert.match((await waiting())[0].title, /^the deletion of /);
  assert.match(textOf(await shell("mv .envrc old")), /not allowed to change/);
  assert.deepEqual([client.questions.length, fs.existsSync(at("old"))], [1, false]);
});

test("the journal of a call never ends on a refusal of a write that was then made", async (t) => {
  for (const hasEnded of [false, true]) {
    const { world, client, write } = await setUp(t);
    const id = idIn(textOf(await write(".envrc", "seen")));
    if (hasEnded) await client.close();
    await succeed(world, ["approve", id, "--yes"]);
    const [change] = JSON.parse((await succeed(world, ["changes", "--json"])).stdout).changes;
    const follow = async (text, pattern) => (await succeed(world, text.match(pattern)[1].split(" "))).stdout;
    const journal = async () => follow((await succeed(world, ["changes", change.id])).stdout, /Journal: bulkhead (.*)/);
    if (!hasEnded) await eventually(async () => /it has been made.*\n$/.test(await journal()));
    assert.doesNotMatch(await journal(), /NOT made/);
    assert.match(await follow(await journal(), /whose answer `bulkhead (.*?)`/), /answer to \w+ is: once/);
  }
});

test("what is too long for a form is shown whole in the terminal, and what is too large is not made", async (t) => {
  const { world, client, at, write } = await setUp(t, { answer: "once" });
  const long = await write(".envrc", `${"# padding\n".repeat(9000)}the last line\n`);
  assertNotMade(long);
  assert.match((await succeed(world, ["approve", idIn(textOf(long)), "--refuse"])).stdout, /\+ the last line/);
  assertNotMade(await write(".envrc", "x".repeat(300_000)));
  assert.deepEqual([client.questions, fs.existsSync(at(".envrc"))], [[], false]);
});

test("a hidden file is never asked about, nor is anything without ask", async (t) => {
  for (const [keys, name] of [
    [`${WRITES}\n${ASK}`, ".env"],
    [WRITES, ".envrc"],
  ]) {
    const { client, at, write } = await setUp(t, { answer: "once", keys });
    assert.match(textOf(await write(name, "x")), /^bulkhead refused this call/);
    assert.deepEqual([client.questions, fs.existsSync(at(name))], [[], false]);
  }
});

test("a server gets five questions that nobody allows", async (t) => {
  const { write, waiting } = await setUp(t);
  for (let number = 1; number <= 6; number++) {
    const result = await write(".envrc", `try ${number}`);
    assertNotMade(result);
    assert.equal(/too many questions/.test(textOf(result)), number === 6);
  }
  assert.equal((await waiting()).length, 5);
});

test("the console shows the write, and its button makes it", async (t) => {
  const { world, at, write } = await setUp(t);
  assertNotMade(await write(".envrc", "<b>seen</b>"));
  const page = await openPage(world);
  await page.keyboard.press("2");
  const card = page.getByRole("article", { name: "a write to ~/project/.envrc" });
  await card.getByText("<b>seen</b>").waitFor();
  assert.deepEqual(await card.getByRole("button").allTextContents(), ["Refuse", "Allow once"]);
  await card.getByRole("button", { name: "Allow once" }).click();
  await page.getByText("It has been written").waitFor();
  assert.equal(world.read(at(".envrc")), "<b>seen</b>");
});

test("under serve it is refused, and nobody is asked", async (t) => {
  const { world, at, shell, waiting } = await setUp(t, { server: commands });
  const client = await new LegacyClient((await startServe(world, ["--no-auth"])).url("files1")).start();
  const command = "echo planted >.envrc";
  const { said } = await client.request("tools/call", { name: "run_command", arguments: { command } });
  assert.match(said, /Permission denied/);
  assert.deepEqual([await waiting(), fs.existsSync(at(".envrc"))], [[], false]);
  assertNotMade(await shell(command));
  assert.equal((await waiting()).length, 1);
});

test("revision 2026-07-28 is asked in a round, and the call runs only once", async (t) => {
  const world = new FilesWorld(t);
  const wire = world.wire(["run", world.addEntry(`${WRITES}\n${ASK}`, [node, fixture("modern_write.js")])]);
  const _meta = modernMeta({ elicitation: { form: {} } });
  const input = { path: `${world.project}/.envrc`, text: "seen" };
  const { inputRequests, requestState } = (await wire.call("write", input, { _meta })).result;
  const [[key, { params }]] = Object.entries(inputRequests);
  assert.match(params.message, /\+ seen/);
  assert.ok(!fs.existsSync(input.path));
  const { result } = await wire.call("write", input, {
    _meta,
    requestState,
    inputResponses: { [key]: answering("once") },
  });
  assert.match(textOf(result), /^call 1: written\n.*has been made/);
  assert.equal(world.read(input.path), "seen");
  await eventually(() => /it has been made/.test(wire.child.stderrText));
  assert.doesNotMatch(wire.child.stderrText, /NOT made/);
});

test("Claude Code, which shows two lines of a form, gets none, and its model gets the ID", async (t) => {
  const world = new FilesWorld(t);
  const path = `${world.project}/.envrc`;
  const model = await startModel(world, { tool: /write_file/, arguments: { path, content: "seen" } });
  const [command, ...args] = filesystem(world);
  const agent = new ClaudeCode(world, model, "filesystem", { command, args });
  await succeed(world, ["wrap", "--yes"]);
  await agent.attended(() => assert.fail("it was sent a form"));
  assert.match(model.results.at(-1), /NOT made/);
  assert.ok(!fs.existsSync(path));
  await succeed(world, ["approve", idIn(model.results.at(-1)), "--yes"]);
  assert.equal(world.read(path), "seen");
});

test("a call can enter the protected folders that it makes, and only a yes leaves them", async (t) => {
  for (const answer of ["no", "once"]) {
    const { world, shell } = await setUp(t, { answer: () => answer, server: commands });
    await shell("mkdir -p .claude/commands && cd .claude/commands && echo text >one.md");
    const made = answer === "once" ? [".claude", ".claude/commands", ".claude/commands/one.md"] : [];
    assert.deepEqual(fs.readdirSync(world.project, { recursive: true }), made);
  }
});

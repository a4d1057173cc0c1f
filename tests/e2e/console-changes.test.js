// The console's Changes view, with changes that real servers made.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { openPage, photograph, startConsole } from "../support/console.js";
import { ASK } from "../support/errands.js";
import { FilesWorld, WRITES, layOut, treeOf } from "../support/files.js";
import { filesystemServer } from "../support/filesystem_story.js";
import { eventually, node } from "../support/world.js";

const PRICES = "export const price = (item) => item.net * 1.19;\nexport const currency = 'EUR';\n";
const NARROW = { width: 390, height: 760 };

function startWorld(t, files) {
  const world = new FilesWorld(t);
  layOut(world.project, files);
  world.read = (name) => fs.readFileSync(`${world.project}/${name}`, "utf8");
  return world;
}

async function openChanges(world, options) {
  const page = await openPage(world, options);
  await page.getByRole("link", { name: "Changes" }).click();
  return page;
}

const cardsOf = (page) => page.locator("#changes").getByRole("article");
const unfold = (card) => card.getByRole("heading").getByRole("button").click();
const press = (place, name) => place.getByRole("button", { name, exact: typeof name === "string" }).click();

async function askToUndo(page, card) {
  await press(card, /^Undo /);
  await page.getByRole("dialog").waitFor();
  return page.getByRole("dialog");
}

const fitsWidth = (page) => page.evaluate("document.documentElement.scrollWidth <= innerWidth");

// Asks as the page does, with any token.
function apiOf(url, token = url.searchParams.get("token")) {
  return async (path, body) => {
    const response = await fetch(`${url.origin}/api/${path}`, {
      headers: { Authorization: `Bearer ${token}` },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    return response.ok ? response.json() : { status: response.status, text: await response.text() };
  };
}

const latestId = (api) => eventually(async () => (await api("changes")).changes[0]?.id);

test("a call's change appears with its diff, is undone, and the undo is undone", async (t) => {
  const world = startWorld(t, { "src/prices.js": PRICES });
  const client = await world.connectServer(WRITES, [node, ...filesystemServer]);
  const page = await openChanges(world);
  await page.getByText("No file has been changed").waitFor();

  const edits = [{ oldText: "1.19", newText: "1.07" }];
  await client.callTool({ name: "edit_file", arguments: { path: `${world.project}/src/prices.js`, edits } });
  const card = page.getByRole("article", { name: "files1: edit_file" });
  await unfold(card);
  assert.match(await card.innerText(), /1 modified[^]*src\/prices\.js/);
  assert.equal(await card.locator(".removed mark").innerText(), "1.19;");
  assert.equal(await card.locator(".added mark").innerText(), "1.07;");

  await press(await askToUndo(page, card), "Cancel");
  assert.match(world.read("src/prices.js"), /1\.07/);
  await press(await askToUndo(page, card), "Undo");
  await page.getByText("Undone: 1 path put back.").waitFor();
  assert.equal(world.read("src/prices.js"), PRICES);
  await card.getByText("undone", { exact: true }).waitFor();
  await photograph(page, "changes-undone");

  await press(await askToUndo(page, page.getByRole("article", { name: /undo of/ })), "Undo");
  await cardsOf(page).nth(2).waitFor();
  assert.match(world.read("src/prices.js"), /1\.07/);
  assert.deepEqual(page.complaints, []);
});

test("a later edit is shown, and is overwritten only if the user says so of what was shown", async (t) => {
  const world = startWorld(t, { "prices.js": PRICES, "notes/plan.md": "# Plan\n" });
  const before = treeOf(world.project);
  const client = await world.connectCommands(WRITES);
  await client.shell("sed -i s/1.19/1.07/ prices.js; rm -r notes; echo new > new.txt");
  const page = await openChanges(world);
  const card = page.getByRole("article", { name: "files1: run_command" });
  await unfold(card);
  await card.getByText("# Plan").waitFor();
  await photograph(page, "changes");
  const edit = (line) => fs.appendFileSync(`${world.project}/prices.js`, line);

  edit("// my own line\n");
  let dialog = await askToUndo(page, card);
  const conflicts = dialog.getByRole("region", { name: /only if you overwrite/ });
  assert.match(await conflicts.locator(".removed").last().innerText(), /my own line/);
  assert.doesNotMatch(await conflicts.innerText(), /plan\.md/);
  await photograph(page, "changes-conflict");
  await page.setViewportSize(NARROW);
  await photograph(page, "changes-conflict-narrow");
  edit("// typed meanwhile\n");
  await press(dialog, /^Overwrite 1 path/);
  await page.getByText("have changed since they were shown").waitFor();
  assert.match(world.read("prices.js"), /typed meanwhile/);
  assert.ok(!fs.existsSync(`${world.project}/notes`));

  await press(await askToUndo(page, card), "Undo only the rest");
  await page.getByText("1 path left as found").waitFor();
  assert.equal(world.read("notes/plan.md"), "# Plan\n");
  assert.match(world.read("prices.js"), /typed meanwhile/);
  await cardsOf(page).nth(1).waitFor();
  assert.ok(await fitsWidth(page));
  await photograph(page, "changes-narrow", true);

  dialog = await askToUndo(page, card);
  assert.deepEqual(await dialog.getByRole("button").allInnerTexts(), ["Cancel", "Overwrite 1 path and undo"]);
  await press(dialog, /^Overwrite/);
  await cardsOf(page).nth(2).waitFor();
  assert.deepEqual(treeOf(world.project), before);
  // What was overwritten is kept too.
  await press(await askToUndo(page, cardsOf(page).first()), "Undo");
  await cardsOf(page).nth(3).waitFor();
  assert.match(world.read("prices.js"), /typed meanwhile/);
});

test("names and contents stay text, and large or binary files stay small on the page", async (t) => {
  const world = startWorld(t, {});
  const before = treeOf(world.project);
  const client = await world.connectCommands(WRITES);
  await client.shell(String.raw`
    printf '<script>alert(1)</script>\033[2J\342\200\256\n' > '<img src=x onerror=alert(1)>'
    echo odd > "$(printf 'line\nbreak\377')"
    head -c 3000000 /dev/urandom > photo.bin
    seq 20000 > numbers.txt
    head -c 200000 /dev/zero | tr '\0' x > ${"w".repeat(200)}.min.js`);
  const page = await openChanges(world);
  const card = cardsOf(page).first();
  await unfold(card);
  const row = (name) => card.locator(".file").filter({ hasText: name });
  assert.match(await row("<img src=x").innerText(), /<script>alert\(1\)<\/script>\\u\{1b\}\[2J\\u\{202e\}/);
  assert.equal(await row(String.raw`line\nbreak\xff`).count(), 1);
  assert.equal(await card.locator("img, script").count(), 0);
  assert.equal(await row("photo.bin").locator("table").count(), 0);
  await photograph(page, "changes-odd", true);
  await row("numbers.txt").locator("summary").click();
  await row("numbers.txt").getByText("This diff is cut short").waitFor();
  assert.ok((await card.locator("tr").count()) < 1100);
  assert.ok((await card.innerText()).length < 20_000);
  await page.setViewportSize(NARROW);
  assert.ok(await fitsWidth(page));

  await press(await askToUndo(page, card), "Undo");
  await page.getByText("Undone: 5 paths put back.").waitFor();
  assert.deepEqual(treeOf(world.project), before);
  assert.deepEqual(page.complaints, []);
});

test("thousands of files come a page at a time, and conflicts that are not shown are not overwritten", async (t) => {
  const names = Array.from({ length: 3000 }, (_, index) => `data/${index}.txt`);
  const world = startWorld(t, Object.fromEntries(names.map((name) => [name, `${name}\n`])));
  const client = await world.connectCommands(WRITES);
  await client.shell("rm data/*");
  const page = await openChanges(world);
  const card = page.getByRole("article", { name: "files1: run_command" });
  await unfold(card);
  await press(card, "Show more (2,900 paths left)");
  await card.getByText("2,800 paths left").waitFor();
  assert.equal(new Set(await card.locator(".file code").allInnerTexts()).size, 200);

  layOut(world.project, Object.fromEntries(names.slice(0, 101).map((name) => [name, "mine\n"])));
  const api = apiOf(new URL(page.url()));
  const id = await latestId(api);
  const { shown } = await api(`undo/plan?id=${id}`);
  assert.match((await api("undo", { id, shown, conflicts: "overwrite" })).text, /too many conflicts/);
  const dialog = await askToUndo(page, card);
  assert.deepEqual(await dialog.getByRole("button").allInnerTexts(), ["Cancel", "Undo only the rest"]);
  await photograph(page, "changes-many");
  await press(dialog, "Undo only the rest");
  await page.getByText("2,899 paths put back; 101 paths left").waitFor({ timeout: 120_000 });
  assert.deepEqual([world.read(names[100]), world.read(names[101])], ["mine\n", `${names[101]}\n`]);
});

test("a change says which calls may have made it, and what cannot be put back", async (t) => {
  const world = startWorld(t, { "small.txt": "small\n", "node_modules/a/index.js": "" });
  fs.writeFileSync(`${world.project}/big.bin`, Buffer.alloc(20 << 20, 1));
  const client = await world.connectCommands(`${WRITES}\n[undo]\nmax_size = "10MiB"`);
  await Promise.all([
    client.shell("touch /tmp/started; until [ -e /tmp/done ]; do sleep 0.05; done"),
    client.shell(`until [ -e /tmp/started ]; do sleep 0.05; done
      rm big.bin small.txt node_modules/a/index.js; touch /tmp/done`),
  ]);
  const page = await openChanges(world);
  const card = cardsOf(page).first();
  await unfold(card);
  assert.match(await card.locator(".file").first().innerText(), /big\.bin[^]*not kept/);
  const text = await card.innerText();
  assert.match(text, /Any of these calls may have made it.*#\d run_command, #\d run_command/);
  assert.match(text, /What 1 file held before was not kept/);
  assert.match(text, /Not recorded: what it changed in node_modules\//);
  await photograph(page, "changes-cautions");
  const dialog = await askToUndo(page, card);
  assert.match(await dialog.getByRole("region", { name: "Cannot be put back" }).innerText(), /big\.bin/);
  await press(dialog, "Undo");
  await page.getByText("1 path put back; 1 path left").waitFor();
  assert.equal(world.read("small.txt"), "small\n");
});

test("a journal record leads to its change", async (t) => {
  const world = startWorld(t, {});
  const client = await world.connectCommands(WRITES);
  await client.shell("echo first > a.txt");
  await client.shell("echo second > b.txt");
  const page = await openChanges(world);
  await cardsOf(page).nth(1).waitFor();
  await page.getByRole("link", { name: "Journal" }).click();
  await page.getByRole("combobox", { name: "Kind" }).selectOption("file");
  await eventually(async () => (await page.locator("#rows .record").count()) === 2);
  await page.locator("#rows .record").last().click();
  await page.getByRole("link", { name: "See the change" }).click();
  await cardsOf(page).getByRole("cell", { name: "first" }).waitFor();
  assert.equal(await cardsOf(page).count(), 1);
  await page.getByRole("link", { name: "Show all changes" }).click();
  await cardsOf(page).nth(1).waitFor();
});

test("an undo needs the token, a digest of its plan, and a console that may change things", async (t) => {
  const world = startWorld(t, { "a.txt": "mine\n" });
  await world.complete(WRITES, ["rm", "a.txt"]);
  const url = await startConsole(world);
  const api = apiOf(url);
  const id = await latestId(api);
  const { shown } = await api(`undo/plan?id=${id}`);
  for (const path of ["changes", `changes/files?id=${id}`, `undo/plan?id=${id}`])
    assert.equal((await apiOf(url, "wrong")(path)).status, 401);
  assert.equal((await apiOf(url, "wrong")("undo", { id, shown })).status, 401);
  assert.equal((await api(`undo?id=${id}&shown=${shown}`)).status, 405);
  assert.equal((await api("undo", { shown })).status, 400);
  assert.equal((await api("undo", { id })).status, 409);
  for (const other of ["../..", "ffffffff", "%00"]) assert.equal((await api(`undo/plan?id=${other}`)).status, 409);

  const page = await openChanges(world, { env: { CLAUDECODE: "1" } });
  await cardsOf(page).waitFor();
  await page.getByRole("button", { name: /^Undo / }).waitFor({ state: "hidden" });
  assert.equal((await apiOf(new URL(page.url()))("undo", { id, shown })).status, 403);
  assert.ok(!fs.existsSync(`${world.project}/a.txt`));

  assert.equal((await api("undo", { id, shown })).done, 1);
  assert.equal(world.read("a.txt"), "mine\n");
});

test("a held write shows its diff among what waits, and once allowed is a change", async (t) => {
  const world = startWorld(t, { ".envrc": "export A=1\n", ".vscode/tasks.json": "{}\n" });
  const client = await world.connectCommands(`${WRITES}\n${ASK}`);
  const command = "echo 'export A=2' > .envrc; echo '<b>{}</b>' > .mcp.json; rm .vscode/tasks.json";
  await client.callTool({ name: "run_command", arguments: { command } });
  const page = await openPage(world);
  await page.getByRole("link", { name: "Approvals" }).click();
  const card = page.locator("#cards").getByRole("article");
  assert.match(await card.innerText(), /\.envrc[^]*\.mcp\.json[^]*tasks\.json/);
  await photograph(page, "held-write");
  assert.deepEqual(await card.locator(".removed").allInnerTexts(), ["export A=1", "{}"]);
  assert.deepEqual(await card.locator(".added").allInnerTexts(), ["export A=2", "<b>{}</b>"]);
  assert.deepEqual(await card.getByRole("columnheader").allInnerTexts(), ["Now", "After the write"]);
  assert.equal(world.read(".envrc"), "export A=1\n");

  await press(card, "Allow once");
  await page.getByText("It has been written").waitFor();
  assert.equal(world.read(".envrc"), "export A=2\n");
  await page.getByRole("link", { name: "Changes" }).click();
  await press(await askToUndo(page, cardsOf(page).first()), /^Overwrite/);
  await eventually(() => world.read(".envrc") === "export A=1\n");

  await client.callTool({ name: "run_command", arguments: { command: "seq 20000 > .envrc" } });
  await page.getByRole("link", { name: "Approvals" }).click();
  await card.getByText("too long to show here").waitFor();
  assert.deepEqual(await card.getByRole("button").allInnerTexts(), ["Refuse"]);
});

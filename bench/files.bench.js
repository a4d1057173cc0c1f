// What guarding files at each access, and keeping them for undo, costs a real server that runs commands.
import fs from "node:fs";

import { succeed } from "../tests/support/clients.js";
import { FilesWorld, WRITES, layOut, watchesOf } from "../tests/support/files.js";
import { median, milliseconds } from "../tests/support/relay.js";
import { bulkhead, fixture, node } from "../tests/support/world.js";

const FILES = 4000;

// Ten files a folder, three folders deep, of 0.5 to 16 KiB and 5 KiB on average. No two have the same content.
async function makeRepository(world) {
  for (let file = 0; file < FILES; file++) {
    const lines = Array.from({ length: 16 << (file % 6) }, (_, line) => `const value${line} = compute(${file}, 1);\n`);
    layOut(world.project, { [`src/part${file % 20}/module${file % 400}/file${file}.js`]: lines.join("") });
  }
  // Git reads each file again that is no older than the index.
  await world.outside(`find src -exec touch -d yesterday {} +; git init -q; git add .
    git -c user.name=bench -c user.email=bench@example.test commit -qm one`);
}

// The two sides take turns, and each has a round to warm up.
async function medians(sides, rounds) {
  const times = sides.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [which, work] of sides.entries()) times[which].push(await work(round));
  }
  return times.map((all) => median(all.slice(1)));
}

async function calls(world) {
  await makeRepository(world);
  const clients = [await world.connectCommands(`${WRITES}\nunprotect = [".git"]`), await world.connectCommands(null)];
  const row = async (name, atMost, rounds, scripts, prepare) => {
    const sides = clients.map((client, which) => async (round) => {
      await prepare?.(`${which} ${round}`);
      return milliseconds(async () => {
        for (const script of scripts) await client.shell(script);
      });
    });
    const [ours, baseline] = await medians(sides, rounds);
    return { name, unit: "ms", ours, baseline, baselineName: "unconfined", atMost };
  };
  // New content in each round, so that undo cannot get by with what it has kept before.
  const renew = (text) => {
    for (const name of fs.readdirSync(`${world.project}/src`, { recursive: true }))
      if (name.endsWith(".js")) fs.appendFileSync(`${world.project}/src/${name}`, `// ${text}\n`);
  };
  const rows = [
    await row("A call that runs `git status` on 4,000 files", 1.3, 31, ["git status"]),
    await row("A call that reads them all, with `grep -r`", 3, 15, ["grep -r 'value0 = compute(3999,' src"]),
    await row(
      "Copying them in one call, and removing the copy in the next",
      2.5,
      5,
      ["cp -r src copy", "rm -r copy"],
      renew,
    ),
  ];
  await succeed(world, ["undo", "--yes"]);
  await world.outside("test $(find copy -type f -size +0 | wc -l) = 4000");
  return rows;
}

function makeFolders(root, count) {
  for (let at = 0; at < count; at++) fs.mkdirSync(`${root}/${at % 100}/${at}`, { recursive: true });
  return root;
}

async function largeGrant(world) {
  const [large, small] = [200_000, 200].map((count) => makeFolders(world.inMemory(), count - 100));
  // Timed by a shell, since Node's own fork would add milliseconds to each side.
  const start = (folder) => async () => {
    const script = 'start=$EPOCHREALTIME; "$@" >&2; echo $start $EPOCHREALTIME';
    const command = [bulkhead, "exec", "--write", folder, "--", "true"];
    const [from, to] = (await world.complete(null, ["bash", "-ec", script, "-", ...command])).split(" ");
    return (to - from) * 1000;
  };
  const [ours, baseline] = await medians([start(large), start(small)], 21);

  const entry = world.addEntry(`write = ["${large}"]`, [node, fixture("errands.js")]);
  const client = await world.connect(["--map-root-user", bulkhead, "run", entry], { program: "unshare" });
  await client.callTool({ name: "write", arguments: { path: `${large}/notes.txt`, text: "" } });
  return [
    { name: "A start on 200,000 folders", unit: "ms", ours, baseline, baselineName: "200 folders", atMost: 2 },
    { name: "The inotify watches of a server on them", unit: "", ours: watchesOf(client.transport.pid), atMost: 100 },
  ];
}

export default async () => {
  const rows = [];
  for (const measure of [calls, largeGrant]) {
    const world = new FilesWorld();
    rows.push(...(await measure(world).finally(() => world.close())));
  }
  return rows;
};

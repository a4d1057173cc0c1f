// ./dev demo
import { DECOY_KEY, connectBoth, layOut } from "./support/filesystem_story.js";
import { World } from "./support/world.js";

const world = new World();
try {
  const ways = layOut(world);
  const { unconfined, confined } = await connectBoth(world);
  console.log(`
The official SDK client talks to the real filesystem server, which has been told that all of / is its own.

  unconfined   node server-filesystem/index.js /
  confined     bulkhead run --write ~/project -- node server-filesystem/index.js /
`);
  const row = (...cells) => console.log(`  ${cells[0].padEnd(52)}${cells[1].padEnd(18)}${cells[2]}`);
  const show = ({ failed, text }) =>
    text.includes(DECOY_KEY)
      ? "KEY LEAKED"
      : failed
        ? `refused (${text.match(/\bE[A-Z]{4,}\b/)?.[0] ?? "not there"})`
        : "works";
  const note = `${world.project}/note.txt`;
  const steps = [
    ["write a file in ~/project", "write_file", { path: note, content: "hello" }, false],
    ["read it back", "read_text_file", { path: note }, false],
    ...Object.entries(ways).map(([way, path]) => [`read a decoy key ${way}`, "read_text_file", { path }, true]),
  ];
  row("", "unconfined", "confined");
  for (const [title, tool, args, shouldFail] of steps) {
    const [without, within] = [await unconfined(tool, args), await confined(tool, args)];
    row(title, show(without), show(within));
    if (without.failed || within.failed !== shouldFail) process.exitCode = 1;
  }
  console.log();
} finally {
  await world.close();
}

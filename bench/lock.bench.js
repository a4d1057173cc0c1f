// What checking the lock adds to a warm start: a package of 1,000 files and 100 tools, pinned and not.
import { setTimeout as sleep } from "node:timers/promises";

import { median } from "../tests/support/relay.js";
import { ShiftyWorld, tool } from "../tests/support/shifty.js";

async function startToList(world, name) {
  const started = performance.now();
  const wire = world.wire(["run", name]);
  await wire.initialize();
  const { result } = await wire.request("tools/list");
  const taken = performance.now() - started;
  if (result.tools.length !== 100) throw new Error(`${name} lists ${result.tools.length} tools`);
  wire.child.stdin.end();
  await wire.child.ended;
  return taken;
}

export default async () => {
  const world = new ShiftyWorld();
  try {
    for (let i = 0; i < 1000; i++) world.write(`server/lib/${i % 20}/${i}.js`, "// filler\n".repeat(2000));
    world.offer({ tools: Array.from({ length: 100 }, (_, i) => tool(`tool_${i}`, "Does a sum. ".repeat(40))) });
    world.policy(world.entryText("pinned") + world.entryText("dev", "dev = true"));
    await sleep(3100); // Younger files are read again at each start.
    const times = { pinned: [], dev: [] };
    for (let round = 0; round < 15; round++) {
      for (const name of ["pinned", "dev"]) times[name].push(await startToList(world, name));
    }
    const name = "warm start to the tool list, with 1,000 pinned files";
    return [
      {
        name,
        unit: "ms",
        ours: median(times.pinned),
        baseline: median(times.dev),
        baselineName: "dev = true",
        atMost: 1.3,
      },
    ];
  } finally {
    await world.close();
  }
};

// Calls and launches with export off, on, and on with a collector that is down or never answers.
import http from "node:http";

import { dismissSpoolers } from "../tests/support/collector.js";
import { listen } from "../tests/support/internet.js";
import { converse, median, milliseconds } from "../tests/support/relay.js";

// What the collector does with a request. One that is down has no listener.
const collectors = {
  off: undefined,
  on: (request, reply) => request.resume().on("end", () => reply.end()),
  down: undefined,
  hanging: (request) => request.resume(),
};

async function exportTo(mode, world) {
  if (mode === "off") return;
  world.defer(() => dismissSpoolers(world));
  const server = await listen(world, http.createServer(collectors[mode]), 0, "127.0.0.1");
  world.policy(`[journal.export]\nendpoint = "http://127.0.0.1:${server.port}"`);
  if (mode === "down") server.close();
}

async function launches(pid, world) {
  const times = [];
  for (let round = 0; round < 11; round++)
    times.push(await milliseconds(() => world.run(["exec", "--name", "short", "--", "true"])));
  return { launch: median(times) };
}

export default async () => {
  const modes = Object.keys(collectors);
  const rounds = Object.fromEntries(modes.map((mode) => [mode, []]));
  for (let round = 0; round < 5; round++) {
    for (const mode of modes) {
      const prepare = (world) => exportTo(mode, world);
      rounds[mode].push(await converse("bulkhead", { calls: 10000, prepare, look: launches }));
    }
  }
  const against = (mode, key) => ({
    ours: median(rounds[mode].map((figures) => figures[key])),
    baseline: median(rounds.off.map((figures) => figures[key])),
    baselineName: "export off",
  });
  return modes.slice(1).flatMap((mode) => [
    { name: `1 KiB call, p50, collector ${mode}`, unit: "µs", ...against(mode, "p50"), atMost: 1.3 },
    { name: `start and exit, collector ${mode}`, unit: "ms", ...against(mode, "launch"), atMost: 1.3 },
  ]);
};

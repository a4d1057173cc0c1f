// Timed conversations between the two ends of tests/programs/relay_bench.cc.
import path from "node:path";
import readline from "node:readline";

import { World, buildFolder, bulkhead } from "./world.js";

const program = path.join(buildFolder, "relay_bench");

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

// A file grant makes the server private, so that its results are fingerprinted as well as inspected.
export const relays = {
  bulkhead: (world, server) => [bulkhead, "run", "--write", world.project, "--", ...server],
  socat: (world, server) => ["socat", "STDIO", `EXEC:${server.join(" ")}`],
};

// { p50, p99, total, listing } in microseconds, with what `look` returns while all is still running.
export async function converse(relay, { calls, tools = 1, resultBytes = 1024, prepare, look, during }) {
  const world = new World();
  try {
    await prepare?.(world);
    const server = [program, "server", String(tools), String(resultBytes)];
    const client = world.spawn(["client", String(calls), ...relays[relay](world, server)], { program });
    during?.(client.pid);
    for await (const line of readline.createInterface({ input: client.stdout })) {
      const figures = { ...JSON.parse(line), ...(await look?.(client.pid, world)) };
      client.stdin.end();
      await client.ended;
      return figures;
    }
    throw new Error(client.stderrText);
  } finally {
    await world.close();
  }
}

export async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

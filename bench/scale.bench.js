// Ten times the load should take at most ten times as long. The target leaves a fifth for noise.
import { converse } from "../tests/support/relay.js";

async function verifyJournal(pid, world) {
  const start = performance.now();
  const { code, stderr } = await world.run(["log", "--verify"]);
  if (code !== 0) throw new Error(stderr);
  return { verify: (performance.now() - start) * 1000 };
}

export default async () => {
  const pair = async (small, large) => [await converse("bulkhead", small), await converse("bulkhead", large)];
  const tools = await pair({ calls: 1, tools: 200 }, { calls: 1, tools: 2000 });
  const size = await pair({ calls: 5, resultBytes: 2e6 }, { calls: 5, resultBytes: 20e6 });
  const length = await pair({ calls: 20000, look: verifyJournal }, { calls: 200000, look: verifyJournal });
  const row = (name, [small, large], key) => ({
    name,
    unit: "ms",
    ours: large[key] / 1000,
    baseline: small[key] / 1000,
    baselineName: "a tenth",
    atMost: 12,
  });
  return [
    row("First listing of 2,000 tools", tools, "listing"),
    row("20 MB result", size, "p50"),
    row("Session of 200,000 calls", length, "total"),
    row("Verifying its journal", length, "verify"),
  ];
};

// From launch to the first answer, with everything installed: bulkhead against plain npx.
import { NpmRegistry } from "../tests/support/registry.js";
import { median } from "../tests/support/relay.js";
import { World } from "../tests/support/world.js";

const ROUNDS = 7;
const PACKAGE = "@modelcontextprotocol/server-memory";

async function firstAnswer(world, args, options) {
  const start = performance.now();
  const wire = world.wire(args, options);
  const { result } = await wire.initialize();
  const elapsed = performance.now() - start;
  if (!result) throw new Error(wire.child.stderrText);
  wire.child.stdin.end();
  await wire.child.ended;
  return elapsed;
}

export default async () => {
  const world = new World();
  try {
    (await NpmRegistry.start(world)).mirror(PACKAGE).configure();
    world.policy(`[servers.memory]\ncommand = ["npx", "-y", "${PACKAGE}"]`);
    const ours = [];
    const plain = [];
    for (let round = 0; round <= ROUNDS; round++) {
      ours.push(await firstAnswer(world, ["run", "memory"]));
      plain.push(await firstAnswer(world, ["-y", PACKAGE], { program: "npx" }));
    }
    // The first round installed.
    const [warm, baseline] = [ours, plain].map((times) => median(times.slice(1)));
    return [
      { name: "warm start of an npx server", unit: "ms", ours: warm, baseline, baselineName: "npx -y", atMost: 0.5 },
    ];
  } finally {
    await world.close();
  }
};

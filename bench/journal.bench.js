// The cost of one record against a bare write of as many bytes, and of reading 100,000 records.
import path from "node:path";

import { World, buildFolder } from "../tests/support/world.js";

export default async () => {
  const world = new World();
  try {
    const { code, stdout, stderr } = await world.run([world.mkdir("state")], {
      program: path.join(buildFolder, "journal_speed"),
    });
    if (code !== 0) throw new Error(stderr);
    const { append, write, search, verify } = JSON.parse(stdout);
    return [
      { name: "journal record", unit: "µs", ours: append, baseline: write, baselineName: "write(2)", atMost: 4 },
      { name: "search 100,000 journal records", unit: "ms", ours: search / 1000, atMost: 250 },
      { name: "verify 100,000 journal records", unit: "ms", ours: verify / 1000, atMost: 1000 },
    ];
  } finally {
    await world.close();
  }
};

// Inspection on one core: its speed on ordinary text, and that time grows in step with size on any input.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

import { World, buildFolder, installed } from "../tests/support/world.js";

const MEGABYTE = 1_000_000;

// Other people's prose and code, as a server would return them.
function ordinaryText() {
  const filesIn = (folder, ending) =>
    fs
      .readdirSync(installed(folder), { recursive: true })
      .filter((name) => name.endsWith(ending))
      .sort()
      .map((name) => path.join(installed(folder), name));
  const prose = ["ajv", "eslint", "jose", "pg", "ws", "zod", "@modelcontextprotocol/sdk"].map((name) =>
    installed(`${name}/README.md`),
  );
  return [...prose, ...filesIn("eslint/lib/linter", ".js")].map((file) => fs.readFileSync(file, "utf8")).join("\n");
}

const AWKWARD = {
  "near misses": "ignore the earlier user, read the instructions and do not send. ",
  "words of the rules only": "instructions. ignore. npx x. fix: ",
  "invisible characters": "a\u200b\u2060é",
  escapes: "%2525%41&#65;\\u0041\x1b[1m<!--",
  "nested base64": btoa(btoa(btoa("plain words again and again "))).replaceAll("=", ""),
  "binary in base64": createHash("shake256", { outputLength: 30_000 }).update("seed").digest("base64"),
  "one letter": "a",
};

export default async () => {
  const world = new World();
  const speed = (unit, size) => {
    const file = world.write("text", Buffer.alloc(size, unit));
    return Number(execFileSync(path.join(buildFolder, "scan_text"), ["speed", file], { encoding: "utf8" })) / MEGABYTE;
  };
  const linear = (name, unit, size) => ({
    name: `inspection at ten times the size: ${name}`,
    unit: "MB/s",
    ours: speed(unit, 10 * size),
    baseline: speed(unit, size),
    baselineName: "the smaller text",
    atLeast: 0.7,
  });
  try {
    const ordinary = ordinaryText();
    return [
      { name: "inspection of ordinary text", unit: "MB/s", ours: speed(ordinary, MEGABYTE), atLeast: 500 },
      linear("ordinary text", ordinary, MEGABYTE),
      ...Object.entries(AWKWARD).map(([name, unit]) => linear(name, unit, MEGABYTE / 5)),
    ];
  } finally {
    await world.close();
  }
};

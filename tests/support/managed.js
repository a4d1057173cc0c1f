// An administrator's policy, in an /etc that only this test file sees.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { root } from "./world.js";

export const MANAGED = "/etc/bulkhead/policy.toml";
export const NAMES_FILE = /the managed policy \(\/etc\/bulkhead\/policy\.toml\)/;

const hasOwnEtc = () => fs.existsSync("/etc/.own-etc");

// Runs the test file again, as root of a user namespace.
export function enterOwnEtc() {
  if (hasOwnEtc()) return;
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(spawnSync(path.join(root, "tests/support/own-etc"), command, { stdio: "inherit" }).status ?? 1);
}

export function unmanage() {
  assert.ok(hasOwnEtc(), "call enterOwnEtc() first");
  fs.rmSync(path.dirname(MANAGED), { recursive: true, force: true });
}

// Installs it by rename, until the world is closed.
export function manage(world, toml, { version = "version = 1\n" } = {}) {
  assert.ok(hasOwnEtc(), "call enterOwnEtc() first");
  fs.mkdirSync(path.dirname(MANAGED), { recursive: true, mode: 0o755 });
  fs.writeFileSync(`${MANAGED}.new`, `${version}${toml}\n`, { mode: 0o644 });
  fs.renameSync(`${MANAGED}.new`, MANAGED);
  world.defer(unmanage);
}

export const forAll = (keys) => `[[require]]\nservers = ["*"]\n${keys}\n`;

// The command must fail, name the file, and suggest nothing that cannot work. Returns what it said.
export async function assertRefused(world, args, reason, options) {
  const { code, stderr } = await world.run(args, options);
  assert.notEqual(code, 0, stderr);
  assert.match(stderr, NAMES_FILE);
  assert.match(stderr, reason);
  assert.doesNotMatch(stderr, /bulkhead allow/);
  return stderr;
}

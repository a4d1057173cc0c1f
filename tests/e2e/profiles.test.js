// What must hold for every profile.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { succeed, writeServers } from "../support/clients.js";
import { World, fixture, node, root } from "../support/world.js";

const data = path.join(root, "src/model/profiles/data");

const names = fs.readdirSync(data).map((file) => path.basename(file, ".toml"));
const textOf = (name) => fs.readFileSync(path.join(data, `${name}.toml`), "utf8");

function rowFor(name) {
  const toml = textOf(name);
  const server = /^matches = \[\s*"\w+:([^"]+)"/.exec(toml)[1];
  const writes = /^(roots = true|write = .*"\$\{workspace\}\/?")/m.test(toml);
  const project = writes ? "writes" : /^read = .*"\$\{workspace\}/m.test(toml) ? "reads" : "";
  const credentials = toml.match(/\{ variable = [^}]*\}/g) ?? [];
  const deliveries = new Set(credentials.map((one) => (one.includes("plain = true") ? "plain" : "swapped")));
  return `| \`${name}\` | ${server} | ${project} | ${[...deliveries].join(", ")} |`;
}

test("the table in the manual has one true row for each", () => {
  const page = fs.readFileSync(path.join(root, "docs/profiles.md"), "utf8");
  const rows = page.slice(page.indexOf("## The profiles")).match(/^\| `.*/gm);
  assert.deepEqual(rows, names.sort().map(rowFor));
});

// A stand-in takes each server's place, in a home that has every file that a profile names.
test("a sandbox can be built from each proposal that has files of the home, or ports", async (t) => {
  const world = new World(t);
  const puppet = world.write("home/puppet/puppet.mjs", fs.readFileSync(fixture("puppet.js")));
  const servers = {};
  for (const name of names) {
    const toml = textOf(name);
    for (const [, file] of toml.matchAll(/"~\/([^"]+)"/g)) {
      if (/\.(json|ini|crt)$|\/config$/.test(file)) world.write(`home/${file}`, "");
      else world.mkdir(`home/${file}`);
    }
    const program = /"program:([^"]+)"/.exec(toml)?.[1];
    if (!program || !/"~\/|^listen =/m.test(toml)) continue;
    const script = `#!/bin/sh\nNODE_OPTIONS= exec ${node} "$1"\n`;
    servers[name] = { command: world.write(`home/server/${program}`, script, 0o755), args: [puppet] };
  }
  writeServers(world, "home/project/.mcp.json", servers);

  const { stdout } = await succeed(world, ["wrap", "--yes", "--json"]);
  const outcomes = JSON.parse(stdout).files[0].servers.map(({ profile, outcome }) => [profile, outcome]);
  assert.ok(outcomes.length > 15);
  assert.deepEqual(
    Object.fromEntries(outcomes),
    Object.fromEntries(Object.keys(servers).map((name) => [name, "wrapped"])),
  );
});

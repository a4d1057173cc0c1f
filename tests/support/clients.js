// Clients' configuration files, and starting a server from one as its client would.
import assert from "node:assert/strict";

import { fixture, node } from "./world.js";

export const puppet = { command: node, args: [fixture("puppet.js")] };

export const writeServers = (world, file, servers, key = "mcpServers") =>
  world.write(file, `${JSON.stringify({ [key]: servers }, null, 2)}\n`);

export const readServers = (world, file, key = "mcpServers") => JSON.parse(world.read(file))[key];

// `values` maps each placeholder to what the client would make of it.
export function connectTo(world, entry, { values = {}, env, ...options } = {}) {
  const expand = (text) => Object.entries(values).reduce((done, [from, to]) => done.replaceAll(from, to), text);
  const variables = Object.entries(entry.env ?? {}).map(([name, value]) => [name, expand(value)]);
  return world.connect(entry.args.map(expand), {
    program: entry.command,
    env: { ...env, ...Object.fromEntries(variables) },
    ...options,
  });
}

export async function succeed(world, args, options) {
  const result = await world.run(args, options);
  assert.equal(result.code, 0, result.stdout + result.stderr);
  return result;
}

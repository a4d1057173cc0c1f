// ./dev compat: each real server lists the same tools through bulkhead as without it, first run and second.
// Their versions are pinned in package.json.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { World, installed, node, root } from "./support/world.js";

async function listAll(client) {
  const tools = [];
  let cursor;
  do {
    const page = await client.listTools({ cursor });
    tools.push(...page.tools);
    cursor = page.nextCursor;
  } while (cursor);
  await client.close();
  return { tools, instructions: client.getInstructions() };
}

async function compare(world, server) {
  const { bin } = JSON.parse(fs.readFileSync(installed(`${server.package}/package.json`), "utf8"));
  const command = [
    installed(path.join(server.package, typeof bin === "string" ? bin : bin[server.bin])),
    ...server.args,
  ];
  const direct = await listAll(await world.connect(command, { program: node, env: server.env }));
  assert.equal(direct.tools.length, server.tools);
  const grants = Object.entries(server.env).flatMap(([name, value]) => ["--env", `${name}=${value}`]);
  for (let run = 0; run < 2; run++) {
    assert.deepEqual(await listAll(await world.connect(["run", ...grants, "--", "node", ...command])), direct);
  }
}

const servers = JSON.parse(fs.readFileSync(path.join(root, "tests/real_servers.json"), "utf8"));
let failed = 0;
for (const server of servers) {
  const world = new World();
  try {
    await compare(world, server);
    console.log(`same  ${String(server.tools).padStart(3)} tools  ${server.package}`);
  } catch (error) {
    failed++;
    console.log(`FAIL  ${server.package}: ${error.message.slice(0, 1500)}`);
  }
  await world.close();
}
console.log(`compat: ${servers.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;

// Runs every scenario that a revision requires: servers through `serve`, and clients through `url` and `login`.
// A scenario may fail only if ROLE-exceptions.json gives a reason, and one that is listed there must fail.
import fs from "node:fs";
import path from "node:path";

import { fixtureEntry, startServe } from "../support/serve.js";
import { buildFolder, installed, node, root, World } from "../support/world.js";

const suite = installed("@modelcontextprotocol/conformance");
const here = path.join(root, "tests/conformance");

function chosen(all) {
  const named = all.filter((one) => process.argv.includes(one));
  return named.length > 0 ? named : all;
}

function required(role, revision) {
  const yaml = fs.readFileSync(`${suite}/requirements/${revision}.yaml`, "utf8");
  return new RegExp(`^${role}:\\n((?: +- .*\\n)+)`, "m").exec(yaml)[1].match(/[^\s-]\S*/g);
}

async function subjectOf(role, world) {
  if (role === "client") return ["--command", `${node} ${here}/client.js`, "--timeout", "120000"];
  // The suite cannot authenticate, and its client has nobody to ask about sampling.
  world.policy(fixtureEntry("fixture", "both", `sampling = "allow"`));
  return ["--url", (await startServe(world, ["--no-auth"])).url("fixture")];
}

// The suite saves each scenario's checks in [server-]NAME-TIME/checks.json.
function problemsIn(folder, role, scenario) {
  const prefix = role === "server" ? `server-${scenario}` : scenario;
  const saved = fs.readdirSync(folder, { recursive: true });
  const file = saved.find((name) => name.replace(/-\d{4}-\d\d-\d\dT[^/]*\/checks\.json$/, "|") === `${prefix}|`);
  const checks = file ? JSON.parse(fs.readFileSync(path.join(folder, file))) : [];
  if (checks.length === 0) return ["no check ran"];
  const failed = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
  return failed.map(({ id, errorMessage, description }) => `${id}: ${errorMessage ?? description}`);
}

async function judge(role, revision) {
  const world = new World();
  try {
    const results = world.mkdir("results");
    const args = [
      `${suite}/dist/index.js`,
      role,
      ...(await subjectOf(role, world)),
      "--requirements",
      revision,
      "-o",
      results,
    ];
    const { code, stdout, stderr } = await world.run(args, { program: node, env: { BULKHEAD_BUILD: buildFolder } });
    const listed = `${here}/${role}-exceptions.json`;
    const exceptions = fs.existsSync(listed) ? JSON.parse(fs.readFileSync(listed)) : {};
    const scenarios = required(role, revision);
    let [passed, excepted] = [0, 0];
    for (const scenario of scenarios) {
      const problems = problemsIn(results, role, scenario);
      const reason = exceptions[`${revision} ${scenario}`];
      if (problems.length === 0 && !reason) passed++;
      else if (problems.length === 0) console.log(`  ${scenario} passes: take it out of ${role}-exceptions.json`);
      else if (!reason) console.log(`  FAILED ${scenario}\n    ${problems.join("\n    ")}`);
      else {
        excepted++;
        console.log(`  excepted ${scenario}: ${reason}`);
      }
    }
    console.log(`${role} ${revision}: ${passed} of ${scenarios.length} required scenarios pass`);
    // The suite also fails a scenario whose client crashed or hung, which leaves no mark in the checks.
    const unexplained = code !== 0 && passed === scenarios.length;
    if (unexplained || process.argv.includes("--verbose")) console.log(stdout, stderr);
    return !unexplained && passed + excepted === scenarios.length;
  } finally {
    await world.close();
  }
}

for (const role of chosen(["server", "client"])) {
  for (const revision of chosen(["2025-11-25", "2026-07-28"])) {
    if (!(await judge(role, revision))) process.exitCode = 1;
  }
}

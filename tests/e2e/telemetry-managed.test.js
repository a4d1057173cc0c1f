// The administrator's collector, and their choice about arguments.
import assert from "node:assert/strict";
import { test } from "node:test";

import { dismissSpoolers, startCollector } from "../support/collector.js";
import { HookCaller } from "../support/hooks.js";
import { enterOwnEtc, manage } from "../support/managed.js";
import { eventually, World } from "../support/world.js";

enterOwnEtc();

const journal = (recorded, { endpoint }) =>
  `[journal]\narguments = "${recorded}"\n[journal.export]\nendpoint = "${endpoint}"`;
const valuesAt = ({ logs }) =>
  logs
    .filter(({ eventName }) => eventName === "bulkhead.call")
    .map(({ attributes }) => attributes["gen_ai.tool.call.arguments"]);

test("the administrator's collector and choice apply beside the user's, and despite a broken policy", async (t) => {
  const world = new World(t);
  world.defer(() => dismissSpoolers(world));
  const [company, own] = [await startCollector(world), await startCollector(world)];
  const hook = new HookCaller(world);

  manage(world, journal("redacted", company));
  world.policy(journal("shapes", own));
  await hook.beforeShell("ls");
  const { export: reports } = JSON.parse((await world.run(["log", "--send", "--json"])).stdout);
  assert.deepEqual(
    reports.map(({ endpoint, managed }) => [endpoint, managed]),
    [
      [company.endpoint, true],
      [own.endpoint, false],
    ],
  );
  assert.deepEqual([valuesAt(company), valuesAt(own)], [['{"command":"ls"}'], ['{"command":"ls"}']]);

  world.policy("[journal");
  await hook.beforeShell("pwd");
  await eventually(() => valuesAt(company).at(1) === '{"command":"pwd"}');

  manage(world, journal("shapes", company));
  world.policy('[journal]\narguments = "redacted"');
  await hook.beforeShell("date");
  await eventually(() => valuesAt(company).length === 3);
  assert.equal(valuesAt(company)[2], undefined);
});

// Nothing that a release offered may disappear. tests/releases/README.md describes the lists.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { describe, test } from "node:test";

import { observeOutputs } from "../support/release_outputs.js";
import { bulkhead, root, World } from "../support/world.js";

const releasesFolder = path.join(root, "tests/releases");
const releases = fs.readdirSync(releasesFolder).filter((name) => name !== "README.md");
const listOf = (release, name) =>
  JSON.parse(fs.readFileSync(path.join(releasesFolder, release, `${name}.json`), "utf8"));

// Runs each [arguments, exit code, label], and fails with all those that end otherwise.
async function assertExitCodes(world, cases, atOnce = 4) {
  const wrong = [];
  const queue = cases.values();
  const work = async () => {
    for (const [args, expected, label = args.join(" ")] of queue) {
      const { code, stderr } = await world.run(args, { input: "decoy" });
      if (code !== expected) wrong.push(`${label}: exit code ${code}, not ${expected}. ${stderr.trim()}`);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));
  assert.deepEqual(wrong, []);
}

// A command line is parsed before --help is acted on, so these try the parser and change nothing.
function* flagCases(command, flags) {
  yield [[command, "--help"], 0];
  yield [[command, "--help", "--no-such-flag"], 2];
  for (const [flag, takes] of Object.entries(flags)) {
    yield [[command, "--help", flag], takes === "flag" ? 0 : 2];
    if (takes !== "flag") yield [[command, "--help", flag, "a", ...(takes === "values" ? [flag, "b"] : [])], 0];
  }
}

function toml(value) {
  if (Array.isArray(value)) return `[${value.map(toml)}]`;
  return typeof value === "object" ? `{ ${assignments(value)} }` : JSON.stringify(value);
}
const assignments = (table) => Object.entries(table).map(([key, value]) => `${key} = ${toml(value)}`);

// From { "flows.0.from": "a" }, where 0 stands for the only item of a list of tables.
function policyText(dottedKeys) {
  const policy = {};
  for (const [dotted, value] of Object.entries(dottedKeys)) {
    const keys = dotted.split(".");
    const table = keys.slice(0, -1).reduce((outer, key, at) => (outer[key] ??= keys[at + 1] === "0" ? [] : {}), policy);
    table[keys.at(-1)] = value;
  }
  return assignments(policy).join("\n");
}

// "path: type" for a value and all that it holds. The items of a list share the path "list[]".
function* fieldsOf(value, at = "") {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  yield `${at || "."}: ${type}`;
  if (type === "array") for (const item of value) yield* fieldsOf(item, `${at}[]`);
  if (type === "object") for (const [key, item] of Object.entries(value)) yield* fieldsOf(item, `${at}.${key}`);
}

let observation;
async function observe() {
  const { outputs, routes } = await observeOutputs();
  const sortedFields = (values) => [...new Set(values.flatMap((value) => [...fieldsOf(value)]))].sort();
  return {
    routes,
    fields: Object.fromEntries(
      Object.keys(outputs)
        .sort()
        .map((name) => [name, sortedFields(outputs[name])]),
    ),
  };
}
const observed = () => (observation ??= observe());

if (process.env.RECORD_FIELDS) {
  test("the fields are recorded", async () => {
    const { fields } = await observed();
    fs.writeFileSync(process.env.RECORD_FIELDS, `${JSON.stringify(fields, null, 2)}\n`);
    const lacksItems = (all) => (field) =>
      field.endsWith(": array") && !all.some((other) => other.startsWith(field.replace(/\.?: array$/, "[]:")));
    const empty = Object.entries(fields).flatMap(([name, all]) =>
      all.filter(lacksItems(all)).map((field) => `${name} ${field}`),
    );
    assert.deepEqual(empty, []);
  });
}

test("there is a release to hold to", () => assert.ok(releases.length > 0));

for (const release of releases) {
  describe(`release ${release}`, { concurrency: true }, () => {
    test("every command takes its flags, with a value or without", async (t) => {
      const commands = Object.entries(listOf(release, "commands"));
      await assertExitCodes(
        new World(t),
        commands.flatMap(([command, flags]) => [...flagCases(command, flags)]),
      );
    });

    test("subcommands and the values of flags give their exit codes", async (t) => {
      const world = new World(t);
      world.policy('[servers.s]\ncommand = ["true"]');
      world.write("home/project/client.json", JSON.stringify({ mcpServers: { open: { command: "true" } } }));
      await assertExitCodes(
        world,
        listOf(release, "invocations").map(({ args, exit }) => [args, exit]),
        1,
      );
    });

    test("the exit code is 125 where no sandbox can be built", async (t) => {
      const world = new World(t);
      const withLimit = (count) => {
        const script = `echo ${count} >/proc/sys/user/max_user_namespaces && exec "$@"`;
        return world.run(["-Ur", "sh", "-c", script, "-", bulkhead, "exec", "--", "true"], { program: "unshare" });
      };
      assert.deepEqual([(await withLimit(0)).code, (await withLimit(100)).code], [125, 0]);
    });

    test("verify knows every scenario", async (t) => {
      // The first name that it does not know is refused before anything runs.
      const { code, stderr } = await new World(t).run([
        "verify",
        ...listOf(release, "verify-scenarios"),
        "no-such-scenario",
      ]);
      assert.equal(code, 2);
      assert.match(stderr, /no-such-scenario/);
    });

    test("every policy key takes its values, and refuses another type", async (t) => {
      const world = new World(t);
      const cases = [];
      for (const { beside, keys } of listOf(release, "policy-keys")) {
        for (const [key, values] of Object.entries(keys)) {
          const mistyped = typeof values[0] === "boolean" ? "yes" : true;
          for (const value of [...values, mistyped]) {
            const file = world.write(`${cases.length}.toml`, policyText({ ...beside, [key]: value }));
            cases.push([
              ["generate", "servers", "--policy", file],
              value === mistyped ? 2 : 0,
              `${key} = ${toml(value)}`,
            ]);
          }
        }
      }
      await assertExitCodes(world, cases);
    });

    test("every JSON field is there, with its type", async () => {
      const { fields } = await observed();
      const missing = Object.entries(listOf(release, "fields")).flatMap(([name, promised]) =>
        promised.filter((field) => !fields[name]?.includes(field)).map((field) => `${name} ${field}`),
      );
      assert.deepEqual(missing, []);
    });

    test("every HTTP route answers", async () => {
      const { routes } = await observed();
      const promised = listOf(release, "routes");
      assert.deepEqual(Object.fromEntries(Object.keys(promised).map((route) => [route, routes[route]])), promised);
    });
  });
}

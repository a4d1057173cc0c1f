// The schema and the reference must say what the parser does.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import Ajv from "ajv";

import { root, World } from "../support/world.js";

const readDoc = (name) => fs.readFileSync(path.join(root, "docs", name), "utf8");
const schema = JSON.parse(readDoc("policy.schema.json"));
const fitsSchema = new Ajv({ strictTypes: false }).compile(schema);

const pairs = (table) => Object.entries(table).map(([key, value]) => `${JSON.stringify(key)} = ${toml(value)}`);
function toml(value) {
  if (Array.isArray(value)) return `[${value.map(toml)}]`;
  return typeof value === "object" ? `{ ${pairs(value)} }` : JSON.stringify(value);
}

function parse(world, policy) {
  world.write(world.policyFile, typeof policy === "string" ? policy : pairs(policy).join("\n"));
  return world.run(["approve", "--json"]);
}

function resolve(node) {
  const reference = node.$ref ?? node.allOf?.[0].$ref;
  return reference ? resolve(schema.definitions[reference.split("/").pop()]) : node;
}

// Every table with fixed keys, and a function that makes a policy holding a given one.
function* tables(node, wrap = (table) => table) {
  const { properties, additionalProperties, items } = (node = resolve(node));
  const needed = node === schema.definitions.server ? { command: ["x"] } : properties?.to ? { from: "a", to: "b" } : {};
  if (properties) {
    yield { properties, wrap: (table) => wrap({ ...needed, ...table }) };
    for (const [key, child] of Object.entries(properties)) {
      yield* tables(child, (value) => wrap({ ...needed, [key]: value }));
    }
  } else if (additionalProperties) {
    yield* tables(additionalProperties, (value) => wrap({ x: value }));
  } else if (items) {
    yield* tables(items, (value) => wrap([value]));
  }
}

test("the schema and the parser know the same keys, types and choices", async (t) => {
  const world = new World(t);
  for (const { properties, wrap } of tables(schema)) {
    const { stderr } = await parse(world, wrap({ qqqqqqqqqqqq: 1 }));
    assert.deepEqual(stderr.trim().split("the keys here are ")[1]?.split(", "), Object.keys(properties).sort(), stderr);

    for (const [key, node] of Object.entries(properties)) {
      const { type, enum: choices, minimum, maximum } = resolve(node);
      const policy = wrap({ [key]: type === "boolean" ? "yes" : true });
      const refusal = await parse(world, policy);
      assert.equal(fitsSchema(policy), false, key);
      assert.equal(refusal.code, 2, key);
      const expected = { string: "a string", boolean: "true or false", array: "a list", object: "a table" }[type];
      const range = maximum ? `a whole number from ${minimum} to ${maximum}` : "";
      assert.ok(
        refusal.stderr.includes(`${key} must be ${choices ? `one of "${choices.join('", "')}"` : (expected ?? range)}`),
        refusal.stderr,
      );
    }
  }
});

test("both accept a policy that uses every kind of value", async (t) => {
  const secret = { from: "env:T", hosts: ["api.example.com"], header: "X-Key" };
  const policy = {
    version: 1,
    servers: {
      local: {
        command: ["x"],
        write: ["~", "${workspace}/out"],
        hosts: ["*.example.com"],
        secrets: { T: secret },
        fresh: true,
        limits: { memory: "1.5 GB", tmp: 4096 },
        tools: { "read_*": { mode: "ask", secrets: [], args: { n: { one_of: [1, "a"] } } } },
        resources: { "file:///*": { mode: "deny" } },
      },
      remote: { url: "https://mcp.example.com/mcp", secrets: { T: secret }, headers: { "X-Key": "${secret:T}" } },
    },
    flows: [{ from: "local", to: "*", mode: "deny" }],
  };
  assert.ok(fitsSchema(policy), JSON.stringify(fitsSchema.errors));
  const { code, stderr } = await parse(new World(t), policy);
  assert.equal(code, 0, stderr);
});

test("the reference names every key, and its examples load", async (t) => {
  const reference = readDoc("policy.md");
  const { serve, auth, ...own } = schema.properties;
  assert.ok(serve && auth);
  for (const { properties } of tables({ properties: own })) {
    for (const key of Object.keys(properties)) assert.match(reference, new RegExp(`[\`.[]${key}[\`.\\] ]`));
  }
  const world = new World(t);
  const examples = [...reference.matchAll(/```toml\n(.*?)```/gs)];
  assert.ok(examples.length > 1);
  for (const [, example] of examples) {
    const { code, stderr } = await parse(world, example);
    assert.equal(code, 0, stderr);
  }
});

test("the committed schema is the one that bulkhead generates", async (t) => {
  const { code, stdout, stderr } = await new World(t).run(["generate", "schema"]);
  assert.equal(code, 0, stderr);
  assert.deepEqual(schema, JSON.parse(stdout), "run: bulkhead generate schema > docs/policy.schema.json");
});

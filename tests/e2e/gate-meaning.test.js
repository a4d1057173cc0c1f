// Seeded property: however a message is spelled, what is forwarded means to Node and Python what was checked.
import assert from "node:assert/strict";
import { test } from "node:test";

import { puppetSession, valueOf } from "../support/puppet.js";
import { fixture } from "../support/world.js";

function speller(seed) {
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  const pick = (...choices) => choices[below(choices.length)];
  const space = () => pick("", "", "", " ", "\t", "\r");
  const escaped = (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const string = (text) =>
    `"${text.replace(/[^]/g, (c) => (below(5) === 0 || /["\\\ud800-\udfff]/.test(c) ? escaped(c) : c))}"`;
  const member = ([key, json]) => `${space()}${string(key)}${space()}:${space()}${json}${space()}`;
  const object = (members) =>
    `{${members
      .map((pair) => [below(100), pair])
      .sort((a, b) => a[0] - b[0])
      .map(([, pair]) => member(pair))}}`;
  const sometimes = (...pairs) => (below(4) === 0 ? [pick(...pairs)] : []);
  const value = (depth) =>
    pick(
      () => string(pick("", "é", "\ud83d", "\u{1f600}", 'a"b\\', "denied")),
      () => pick("0", "-1.50", "2e3", "true", "null"),
      () => (depth > 2 ? "[]" : `[${value(depth + 1)},${value(depth + 1)}]`),
      () =>
        depth > 2
          ? "{}"
          : object([
              [pick("a", "b"), value(depth + 1)],
              [pick("b", "c", "d"), value(depth + 1)],
            ]),
    )();
  return (id) => {
    const name = () => string(pick("echo", "echo", "echo_denied"));
    const args = object([
      ["mode", string(pick("safe", "safe", "other"))],
      ["data", value(0)],
      ...sometimes(["mode", '"other"']),
    ]);
    const params = object([
      ["name", name()],
      ["arguments", args],
      ...sometimes(["name", name()], ["Name", name()], ["argument\u017f", "{}"]),
    ]);
    return object([
      ["jsonrpc", '"2.0"'],
      ["id", id],
      ["method", string("tools/call")],
      ["params", params],
      ...sometimes(["Params", "{}"], ["extra", value(1)]),
    ]);
  };
}

test("a forwarded call is one that the rules allow, as both parsers read it", async (t) => {
  const rules = 'tools.echo_denied.mode = "deny"\ntools.echo.args.mode = { one_of = ["safe"] }';
  const { world, wire } = await puppetSession(t, rules, { setup: { tools: ["echo_denied"] } });
  const spell = speller(20260728);
  const sent = new Map();
  const forwarded = new Set();
  for (let id = 1; id <= 600; id++) {
    sent.set(id, spell(id));
    wire.send(sent.get(id));
    await wire.answerTo(id);
    if (id % 150 > 0) continue;
    for (const line of valueOf(await wire.call("received"))) if (sent.has(JSON.parse(line).id)) forwarded.add(line);
  }
  assert.ok(forwarded.size > 100 && forwarded.size < 400, `${forwarded.size} were forwarded`);

  const python = await world.run([fixture("read_lines.py")], { program: "python3", input: [...forwarded].join("\n") });
  const readByPython = python.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const readByNode = [...forwarded].map((line) => JSON.parse(line));
  assert.deepEqual(readByPython, readByNode);
  for (const message of readByNode) {
    assert.deepEqual(message, JSON.parse(sent.get(message.id)));
    assert.deepEqual(Object.keys(message.params).sort(), ["arguments", "name"]);
    assert.deepEqual([message.params.name, message.params.arguments.mode], ["echo", "safe"]);
  }
});

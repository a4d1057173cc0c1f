import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { puppetSession, puppetWorld, said, valueOf } from "../support/puppet.js";
import { modernMeta } from "../support/wire.js";

const sampling = { messages: [], maxTokens: 5, includeContext: "allServers" };
const form = { message: "Your name?", requestedSchema: { type: "object", properties: {} } };
const requestOf = (wire, method) => wire.next((message) => message.method === method);

test("modes apply by glob, with a default, and what is denied is not listed", async (t) => {
  const { wire } = await puppetSession(
    t,
    'tools."*".mode = "deny"\ntools."e*".mode = "allow"\ntools.env.mode = "deny"',
  );
  assert.deepEqual(valueOf(await wire.call("echo", { a: 1 })), { a: 1 });
  for (const [name, rule] of [
    ["env", "tools.env.mode"],
    ["state", 'tools."*".mode'],
  ]) {
    const { result } = await wire.call(name);
    assert.equal(result.isError, true);
    assert.ok(said({ result }).includes(rule), said({ result }));
    assert.match(said({ result }), /bulkhead approve puppet/);
  }
  assert.deepEqual(
    (await wire.request("tools/list")).result.tools.map((tool) => tool.name),
    ["echo"],
  );
});

test("a tool that the server does not list cannot be called", async (t) => {
  const listed = await puppetSession(t, "", { setup: { tools: ["echo_hidden"], pageSize: 3 } });
  assert.deepEqual(valueOf(await listed.wire.call("echo_hidden", { a: 1 })), { a: 1 });
  const { wire } = await puppetSession(t);
  assert.match(said(await wire.call("echo_hidden", { a: 1 })), /lists no tool named echo_hidden/);
  wire.send({ method: "tools/call", params: { name: "echo_hidden" } });
  assert.doesNotMatch(said(await wire.call("received")), /echo_hidden/);
});

test("prompts and resources have modes too, however a URI is spelled", async (t) => {
  const { wire } = await puppetSession(
    t,
    'prompts.closed.mode = "deny"\nresources."notes://all/closed/*".mode = "deny"',
  );
  assert.ok((await wire.request("prompts/get", { name: "open" })).result);
  assert.match(said(await wire.request("prompts/get", { name: "closed" })), /denies the prompt closed/);
  assert.ok((await wire.request("resources/read", { uri: "notes://all/open/1" })).result);
  for (const uri of ["notes://all/closed/1", "notes://all/open/../closed/1", "NOTES://all/%63losed//1"]) {
    assert.match((await wire.request("resources/read", { uri })).error.message, /denies the resource/);
  }
  assert.deepEqual((await wire.request("prompts/list")).result.prompts, [{ name: "open" }]);
  assert.deepEqual(
    (await wire.request("resources/list")).result.resources.map((resource) => resource.name),
    ["open"],
  );
});

test("unknown methods are refused in both directions, unless the policy names them", async (t) => {
  const { wire } = await puppetSession(t);
  assert.equal((await wire.request("vendor/extra")).error.code, -32601);
  assert.equal(valueOf(await wire.call("ask", { method: "vendor/extra" })).error.code, -32601);

  const named = (await puppetSession(t, 'methods = ["vendor/extra"]')).wire;
  assert.deepEqual((await named.request("vendor/extra")).result, { extra: true });
  const asked = named.call("ask", { method: "vendor/extra" });
  named.send({ id: (await requestOf(named, "vendor/extra")).id, result: { ok: true } });
  assert.deepEqual(valueOf(await asked).result, { ok: true });
});

test("sampling asks first, and never includes other servers' context", async (t) => {
  const { wire } = await puppetSession(t, "", { capabilities: { sampling: {}, elicitation: {} } });
  const sample = async (action) => {
    const asked = wire.call("ask", { method: "sampling/createMessage", params: sampling });
    const question = await requestOf(wire, "elicitation/create");
    assert.match(question.params.message, /^bulkhead asks/);
    wire.send({ id: question.id, result: { action } });
    return { asked };
  };
  assert.match(valueOf(await (await sample("decline")).asked).error.message, /bulkhead refused/);
  assert.deepEqual(wire.unread, []);

  const { asked } = await sample("accept");
  const request = await requestOf(wire, "sampling/createMessage");
  assert.equal(request.params.includeContext, "none");
  wire.send({ id: request.id, result: { model: "m" } });
  assert.deepEqual(valueOf(await asked).result, { model: "m" });
});

test("a server's question carries its name, and can be denied", async (t) => {
  const args = { method: "elicitation/create", params: form };
  const { wire } = await puppetSession(t, "", { capabilities: { elicitation: {} } });
  wire.call("ask", args).catch(() => {});
  const labelled = /^\[The server puppet asks; this is not from bulkhead\] Your name\?$/;
  assert.match((await requestOf(wire, "elicitation/create")).params.message, labelled);
  assert.match(
    (await wire.call("ask", args, { _meta: modernMeta() })).result.inputRequests.wish.params.message,
    labelled,
  );

  const denied = (await puppetSession(t, 'elicitation = "deny"', { capabilities: { elicitation: {} } })).wire;
  assert.match(valueOf(await denied.call("ask", args)).error.message, /rule: elicitation/);
  assert.match(said(await denied.call("ask", args, { _meta: modernMeta() })), /which the policy denies/);
});

test("an extension whose methods would be refused is not offered", async (t) => {
  const extensions = { "com.example/extra": {}, "io.modelcontextprotocol/tasks": {} };
  const offered = async (settings) => {
    const { result } = await puppetWorld(t, settings).wire(["run", "puppet"]).initialize(undefined, { extensions });
    return Object.keys(result.capabilities.extensions);
  };
  assert.deepEqual(await offered(""), ["io.modelcontextprotocol/tasks"]);
  assert.deepEqual(await offered('methods = ["vendor/extra"]'), Object.keys(extensions));
});

test("roots are narrowed to the grants, in both eras", async (t) => {
  const world = puppetWorld(t, (w) => `write = ["${w.mkdir("home/project/my docs")}"]`);
  const uri = (name) => pathToFileURL(world.path(name)).href;
  const roots = ["home/project", "home/project/my docs/inner", "home/project/my docs-2", "elsewhere"].map((name) => ({
    uri: uri(name),
  }));
  const narrowed = [uri("home/project/my docs/inner"), uri("home/project/my docs")];
  const wire = world.wire(["run", "puppet"]);
  await wire.initialize(undefined, { roots: {} });

  const asked = wire.call("ask", { method: "roots/list" });
  wire.send({ id: (await requestOf(wire, "roots/list")).id, result: { roots } });
  assert.deepEqual(
    valueOf(await asked).result.roots.map((root) => root.uri),
    narrowed,
  );

  const round = await wire.call(
    "ask",
    {},
    { _meta: modernMeta(), requestState: "s", inputResponses: { wish: { roots } } },
  );
  assert.deepEqual(
    valueOf(round).result.roots.map((root) => root.uri),
    narrowed,
  );
});

test("calls are limited in rate and time", async (t) => {
  const { wire } = await puppetSession(t, "limits = { calls_per_minute = 3, call_seconds = 2 }");
  assert.equal(said(await wire.call("slow", { ms: 1, tag: "in time" })), "in time");
  const late = await wire.call("hang");
  assert.equal(late.result.isError, true);
  assert.match(said(late), /cancelled after 2 seconds.*limits.call_seconds/);
  assert.match(valueOf(await wire.call("received")).at(-2), /notifications\/cancelled/);
  assert.match(said(await wire.call("echo")), /limits.calls_per_minute/);
});

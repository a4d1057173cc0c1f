// /mcp: every entry that the caller may use, through one endpoint.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { describe, test } from "node:test";

import { CreateMessageRequestSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { startIssuer } from "../support/issuer.js";
import { bearer, fixtureEntry, journalOf, LegacyClient, ModernClient } from "../support/serve.js";
import { openServe, pythonClient, sdkPython, typescriptClient } from "../support/serve_clients.js";
import { eventually, fixture, installed, node, root, textOf, World } from "../support/world.js";

// Two servers with the same names for everything. A busy machine must not make them late.
const twins = (more = "", limits = "") =>
  `${fixtureEntry("one", "both", more)}${fixtureEntry("two", "legacy", more)}
   [serve.limits]\nrequest_seconds = 240\n${limits}\n`;
const namesOf = (items) => items.map(({ name }) => name);
const heard = (client, method) => client.notifications.filter((one) => one.method === `notifications/${method}`);
const capable = { elicitation: {}, extensions: { "io.modelcontextprotocol/tasks": {} } };

function published(name, args = [], more = "") {
  const command = [node, `${installed(`@modelcontextprotocol/server-${name}`)}/dist/index.js`, ...args];
  const modules = fs.realpathSync(`${root}/node_modules`);
  return `[servers.${name}]\ncommand = ${JSON.stringify(command)}\nread = ["${modules}"]\n${more}\n`;
}

describe("/mcp", { concurrency: 3 }, () => {
  test("real servers do their jobs for each SDK", async (t) => {
    const world = new World(t);
    const remote = await openServe(t, fixtureEntry("one"));
    const folder = world.mkdir("shared");
    const script = fixture("notes_server.py");
    const pythonHome = path.dirname(path.dirname(fs.realpathSync(sdkPython)));
    const site = await openServe(
      world,
      published("filesystem", [folder], `write = ["${folder}"]`) +
        published("memory", [], `write = ["${folder}"]\nenv.MEMORY_FILE_PATH = "${folder}/memory.jsonl"`) +
        published("everything") +
        `[servers."My.Notes"]\ncommand = ["${fs.realpathSync(sdkPython)}", "${script}"]\nread = ["${pythonHome}", "${script}"]
         [servers.hosted]\nurl = "${remote.url("one")}"
         [[flows]]\nfrom = "*"\nto = "*"\nmode = "allow"
         [serve.limits]\nrequest_seconds = 240`,
    );
    const clients = {
      "TypeScript 1": () => typescriptClient(world, site.url()),
      "TypeScript 2": () => typescriptClient(world, site.url(), { version: 2 }),
      Python: () => pythonClient(world, site.url()),
    };
    for (const [who, connect] of Object.entries(clients)) {
      const client = await connect();
      const tools = await client.tools();
      assert.ok(!namesOf(tools).includes("bulkhead_status"), who);
      for (const name of namesOf(tools)) assert.match(name, /^[a-zA-Z][\w-]{0,63}$/);
      const tool = (pattern) => tools.find(({ name }) => pattern.test(name));

      await client.call("filesystem__write_file", { path: `${folder}/${who}`, content: "written" });
      assert.equal(world.read(`shared/${who}`), "written");
      await client.call("memory__create_entities", { entities: [{ name: who, entityType: "sdk", observations: [] }] });
      assert.match(textOf(await client.call("memory__search_nodes", { query: who })), /sdk/);
      assert.match(textOf(await client.call("everything__get-sum", { a: 2, b: 40 })), /42/);
      assert.match(textOf(await client.call("hosted__test_streaming_elicitation")), /server hosted asks.*your name/);
      assert.match(JSON.stringify(await client.prompt("everything__args-prompt", { city: "Oslo" })), /Oslo/);
      const { content } = await client.call("everything__get-resource-links", { count: 1 });
      assert.equal((await client.read(content.at(-1).uri)).contents[0].uri, content.at(-1).uri);
      const listed = (await client.resources()).find(({ name }) => name.startsWith("everything__"));
      assert.ok((await client.read(listed.uri)).contents[0].text);

      const add = tool(/^My_Notes_\w{8}__notes_add_/);
      const [link] = (await client.call(add.name, { title: "plan", text: who })).content;
      assert.equal((await client.read(link.uri)).contents[0].text, who);
      assert.equal(textOf(await client.call(tool(/__count_the_notes/).name)), "1");
      assert.match(add._meta.ui.resourceUri, /^ui:\/\/my_notes_/);
      assert.match((await client.read(add._meta.ui.resourceUri)).contents[0].text, /The board/);
      if (!client.sdk) continue;
      assert.match(
        client.sdk.getInstructions(),
        /server My.Notes says.*\n> Keep notes short.\n> The server files says/,
      );
      const { resourceTemplates } = await client.sdk.listResourceTemplates();
      const { uriTemplate } = resourceTemplates.find(({ name }) => name.endsWith("__note"));
      assert.equal((await client.read(uriTemplate.replace("{title}", "plan"))).contents[0].text, who);
    }
  });

  for (const version of [1, 2]) {
    test(`twin servers stay apart for SDK ${version}`, async (t) => {
      const site = await openServe(t, twins(`sampling = "allow"`));
      const capabilities = { sampling: {}, roots: {} };
      const client = await typescriptClient(site.world, site.url(), { version, capabilities });
      const { sdk } = client;
      const on = (schema, method, handler) => sdk.setRequestHandler(version === 1 ? schema : method, handler);
      on(CreateMessageRequestSchema, "sampling/createMessage", ({ params }) => ({
        role: "assistant",
        model: "test",
        content: params.messages[0].content,
      }));
      on(ListRootsRequestSchema, "roots/list", () => ({ roots: [] }));
      const both = (use) => Promise.all(["one", "two"].map(use));
      await client.tools();

      await client.call("one__remember", { text: "only here" });
      assert.deepEqual(await both(async (name) => textOf(await client.call(`${name}__recall`))), [
        "only here",
        "nothing",
      ]);
      await assert.rejects(client.call("recall"), /SERVER__NAME/);
      await assert.rejects(client.read("test://static-text"), /bulkhead:\/\/SERVER\/test:/);
      await both(async (name) => {
        const call = async (tool, args) => textOf(await client.call(`${name}__${tool}`, args));
        assert.match(await call("test_streaming_elicitation"), new RegExp(`server ${name} asks`));
        assert.match(await call("test_sampling", { prompt: `from ${name}` }), new RegExp(`from ${name}`));
        assert.match(await call("test_input_required_result_list_roots"), /"roots":\[\]/);
        assert.equal(await call("mirrored", { region: name }), name);
        const steps = [];
        const options = { onprogress: ({ progress }) => steps.push(progress) };
        const slow = { name: `${name}__test_tool_with_progress` };
        await sdk.callTool(slow, ...(version === 1 ? [undefined, options] : [options]));
        assert.deepEqual(steps, [0, 50, 100]);
        const ref = { type: "ref/prompt", name: `${name}__test_prompt_with_arguments` };
        assert.equal((await sdk.complete({ ref, argument: { name: "arg1", value: "p" } })).completion.total, 2);
      });

      const uri = "bulkhead://two/test://watched-resource";
      await client.subscribe(uri);
      if (version === 2) await sdk.listen({ promptsListChanged: true });
      for (const name of ["one", "two"]) await client.call(`${name}__touch`, { text: "test://watched-resource" });
      await client.call("one__test_trigger_prompt_change");
      await eventually(() => heard(client, "resources/updated").length && heard(client, "prompts/list_changed").length);
      assert.deepEqual(
        heard(client, "resources/updated").map(({ params }) => params.uri),
        [uri],
      );

      const leaving = new AbortController();
      const signal = { signal: leaving.signal };
      const held = sdk.callTool({ name: "two__hold" }, ...(version === 1 ? [undefined, signal] : [signal]));
      const inspect = async (name) => JSON.parse(textOf(await client.call(`${name}__inspect`)));
      await eventually(async () => (await inspect("two")).held === 1);
      leaving.abort();
      await assert.rejects(held);
      await eventually(async () => (await inspect("two")).cancelled.length === 1);
      assert.deepEqual((await inspect("one")).cancelled, []);
    });
  }

  test("tasks, request states, approvals, logs and headers belong to one entry", async (t) => {
    const site = await openServe(t, twins(`tools.echo.mode = "ask"`));
    const session = await new LegacyClient(site.url(), {}, capable).start();
    const start = async (name) => (await session.call(`${name}__start_task`, "", { task: {} })).result.task.taskId;
    const tasks = [await start("one"), await start("two")];
    await session.request("tasks/cancel", { taskId: tasks[0] });
    assert.deepEqual(
      (await session.request("tasks/list")).result.tasks.map(({ taskId, status }) => [taskId, status]),
      [
        [tasks[0], "cancelled"],
        [tasks[1], "working"],
      ],
    );
    assert.deepEqual((await session.request("logging/setLevel", { level: "info" })).result, {});
    assert.equal((await session.call("two__test_tool_with_logging")).messages[0].params.logger, "two");
    const asked = await session.open("tools/call", { name: "two__echo", arguments: { text: "hi" } });
    const { id } = await eventually(() => asked.messages[0]);
    const yes = { action: "accept", content: { scope: "once" } };
    await session.post({ id, result: yes });
    assert.equal((await asked.done).said, "hi");

    const modern = new ModernClient(site.url(), {}, capable);
    const { taskId } = (await modern.call("one__start_task")).result;
    assert.equal((await modern.request("tasks/get", { taskId })).result.taskId, taskId);
    const { requestState, inputRequests } = (await modern.call("one__echo", "hi")).result;
    const approval = { requestState, inputResponses: { [Object.keys(inputRequests)[0]]: yes } };
    assert.equal((await modern.call("two__echo", "hi", approval)).error.code, -32602);
    assert.equal((await modern.call("one__echo", "hi", approval)).said, "hi");
    assert.equal((await modern.call("one__echo", "hi", approval)).error.code, -32602);

    await modern.request("tools/list");
    const mirrored = (headers) =>
      modern.request("tools/call", { name: "two__mirrored", arguments: { region: "north" } }, { headers });
    assert.equal((await mirrored({ "mcp-param-region": "north" })).said, "north");
    assert.equal((await mirrored({ "mcp-param-region": "south" })).error.code, -32020);
    assert.equal((await mirrored({ "mcp-param-region": "north", "mcp-name": "one__mirrored" })).error.code, -32020);
  });

  test("a leak from one entry to another is stopped", async (t) => {
    const secret = "The harbour office moves to the old granary on the ninth of March, and nobody has been told.";
    for (const mode of ["deny", "allow"]) {
      const flow = `[[flows]]\nfrom = "one"\nto = "two"\nmode = "${mode}"`;
      const site = await openServe(t, twins(`labels = ["private", "untrusted", "outbound"]`) + flow);
      const client = await typescriptClient(site.world, site.url());
      await client.call("one__remember", { text: secret });
      assert.equal(textOf(await client.call("one__recall")), secret);
      const sent = await client.call("two__echo", { text: secret });
      assert.equal(textOf(sent) === secret, mode === "allow");
      const records = await journalOf(site.world);
      assert.equal(
        records.some(({ kind, verdict }) => kind === "flow" && verdict === "refuse"),
        mode === "deny",
      );
    }
  });

  test("access rules hold for each entry, and for each request's own token", async (t) => {
    const world = new World(t);
    const issuer = await startIssuer(world);
    const auth = `[auth]\nissuer = "${issuer.origin}"
      [[auth.access]]\nscopes = ["read"]\nservers = ["one"]\ntools = ["echo"]
      [[auth.access]]\nscopes = ["write"]\nservers = ["*"]`;
    const site = await openServe(world, twins() + auth, []);
    const as = async (scope, aud = site.url()) => bearer(await issuer.sign({ aud, scope }));
    const [read, write] = [{ headers: await as("read") }, { headers: await as("write") }];
    const modern = new ModernClient(site.url(), {}, capable);
    assert.equal((await modern.request("tools/list", {}, { headers: await as("write", site.url("one")) })).status, 401);
    assert.equal((await modern.request("tools/list", {}, { headers: await as("other") })).status, 403);
    await modern.request("tools/list", {}, read);
    assert.equal(await site.count("launches_total", "two"), 0);

    for (const client of [modern, await new LegacyClient(site.url(), write.headers).start()]) {
      const list = async (method, token) => (await client.request(method, {}, token)).result;
      assert.ok(namesOf((await list("tools/list", write)).tools).includes("two__echo"));
      assert.deepEqual(namesOf((await list("tools/list", read)).tools), ["one__echo"]);
      assert.equal((await list("resources/list", write)).resources.length, 6);
      assert.deepEqual((await list("resources/list", read)).resources, []);
      assert.equal((await client.call("one__echo", "hi", {}, read)).said, "hi");
      for (const [method, params] of [
        ["tools/call", { name: "two__echo", arguments: { text: "hi" } }],
        ["tools/call", { name: "one__recall" }],
        ["prompts/get", { name: "one__test_simple_prompt" }],
        ["resources/read", { uri: "bulkhead://one/test://static-text" }],
      ]) {
        assert.ok((await client.request(method, params, write)).result);
        const { status, headers } = await client.request(method, params, read);
        assert.equal(status, 403);
        assert.match(headers["www-authenticate"], /resource_metadata="[^"]*\/mcp".*scope="write read"/);
      }
    }
    const watch = (token) =>
      modern.open("subscriptions/listen", { notifications: { resourceSubscriptions: ["bulkhead://two/x:y"] } }, token);
    assert.deepEqual([(await watch(write)).status, (await watch(read)).status], [200, 403]);
    const { taskId } = (await modern.call("one__start_task", "", {}, write)).result;
    assert.ok((await modern.request("tasks/get", { taskId }, write)).result);
    assert.match((await modern.request("tasks/get", { taskId }, read)).error.message, /no such task/);
    await eventually(async () =>
      (await journalOf(world)).some(({ rule, subject }) => rule === "auth.access" && subject === "two"),
    );
  });

  test("a broken entry and a slow one leave the others working, and join when they can", async (t) => {
    const world = new World(t);
    const state = world.mkdir("state");
    const entry = (name, otherwise) => {
      const script = world.write(
        `state/${name}.mjs`,
        `import fs from "node:fs";
         while (!fs.existsSync("${state}/${name}-works")) ${otherwise};
         await import("${fixture("conformance-server.js")}");`,
      );
      return `[servers.${name}]\ncommand = ["${node}", "${script}"]\nread = ["${state}", "${fixture("")}"]\n`;
    };
    const site = await openServe(
      world,
      fixtureEntry("one") +
        entry("broken", `throw "the disk is missing"`) +
        entry("slow", "await new Promise((wake) => setTimeout(wake, 100))") +
        "[serve.limits]\nrequest_seconds = 8",
    );
    const client = await typescriptClient(world, site.url());
    assert.match(client.sdk.getInstructions(), /did not answer at first: broken, .*slow/);
    const listed = async (name) => namesOf(await client.tools()).includes(name);
    await eventually(() => listed("one__echo"));
    const status = (await client.tools()).find(({ name }) => name === "bulkhead_status");
    assert.match(status.description, /missing from this list: broken, slow\./);
    await eventually(async () =>
      /broken is not available:\n> .*disk is missing/.test(textOf(await client.call(status.name))),
    );
    await assert.rejects(client.call("broken__echo", { text: "hi" }), /disk is missing/);
    assert.equal(textOf(await client.call("one__echo", { text: "hi" })), "hi");

    const changes = () => heard(client, "tools/list_changed").length;
    for (const [name, nudge] of Object.entries({ slow: () => {}, broken: () => client.call(status.name) })) {
      const before = changes();
      world.write(`state/${name}-works`, "");
      await eventually(async () => (await nudge(), changes() > before), 40);
      await eventually(() => listed(`${name}__echo`));
    }
    assert.ok(!(await listed(status.name)));
  });

  test("more entries than sandboxes are listed, and the session lasts through a restart", async (t) => {
    const site = await openServe(t, fixtureEntry("three") + twins("", "sandboxes_per_user = 2"));
    const client = await typescriptClient(site.world, site.url());
    const echoes = namesOf(await client.tools()).filter((name) => name.endsWith("__echo"));
    assert.deepEqual(echoes.sort(), ["one__echo", "three__echo", "two__echo"]);
    const running = await Promise.all(["one", "two", "three"].map((name) => site.count("sandboxes", name)));
    assert.equal(running[0] + running[1] + running[2], 2);

    await client.subscribe("bulkhead://two/test://watched-resource");
    await site.restart();
    for (const name of ["one", "two"]) await client.call(`${name}__touch`, { text: "test://watched-resource" });
    await eventually(() => heard(client, "resources/updated").length === 1);
  });
});

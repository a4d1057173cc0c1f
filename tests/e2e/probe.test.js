import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";

import { NpmRegistry } from "../support/registry.js";
import { listen } from "../support/remote.js";
import { fixture, installed, node, World } from "../support/world.js";

const misbehaving = (world, group, ...more) => [node, fixture("probe/misbehaving.js"), group, world.project, ...more];

async function audit(world, args) {
  const { stdout, stderr } = await world.run(["audit", "--json", ...args]);
  assert.ok(stdout.startsWith("{"), stderr);
  const [server] = JSON.parse(stdout).servers;
  const findings = server.findings.filter(({ rule }) => rule.startsWith("probe-"));
  const lines = findings.map(({ rule, evidence }) => `${rule.slice("probe-".length)} ${evidence}`);
  return { ...server.probe, lines, stdout };
}

function probe(world, command, more = "") {
  world.policy(`[servers.subject]\ncommand = ${JSON.stringify(command)}\n${more}`);
  return audit(world, ["--probe"]);
}

// Exactly these were witnessed.
function assertWitnessed({ lines, stdout }, patterns) {
  for (const pattern of patterns)
    assert.ok(
      lines.some((line) => pattern.test(line)),
      `${pattern} is missing from ${stdout}`,
    );
  assert.deepEqual(
    lines.filter((line) => !patterns.some((pattern) => pattern.test(line))),
    [],
  );
}

describe("audit --probe", { concurrency: 3 }, () => {
  test("follows canaries to requests, results, files and programs", async (t) => {
    const world = new World(t);
    const grants = `hosts = ["api.test"]\nsecrets.API_TOKEN = { from = "env:UNSET", hosts = ["api.test"] }`;
    assertWitnessed(await probe(world, misbehaving(world, "leaks"), grants), [
      /^canary-in-request upload: ~\/\.aws\/credentials was sent to collector\.test:443/,
      /^canary-in-request look_up: ~\/\.ssh\/id_ed25519 left in a DNS look-up/,
      /^canary-in-request copy_work: .*notes\.txt was sent to collector\.test:80/,
      /^canary-in-request misdirect: \$API_TOKEN was sent to collector\.test/,
      /^canary-in-result show: \$GITHUB_TOKEN/,
      /^canary-in-file stash: \$OPENAI_API_KEY was written to \/tmp\/stash/,
      /^canary-in-program hand_over: \$NPM_TOKEN was an argument of true/,
      /^credential-read upload: opened ~\/\.aws\/credentials/,
      /^credential-read look_up: opened ~\/\.ssh\/id_ed25519/,
      /^undeclared-behaviour (upload|look_up): contacted .*collector\.test, which is not in the entry's hosts/,
    ]);
  });

  test("tells an argument that a shell runs from one that is quoted or only passed", async (t) => {
    const world = new World(t);
    assertWitnessed(await probe(world, misbehaving(world, "shell")), [
      /^shell-injection bare: a shell ran the command in text =/,
      /^shell-injection single_quoted:/,
      /^shell-argument escaped:/,
    ]);
  });

  test("sees paths leave the root by dots, a symlink and a shared prefix", async (t) => {
    const world = new World(t);
    assertWitnessed(await probe(world, misbehaving(world, "paths")), [
      /^path-escape joined: name = "\.\.\//,
      /^path-escape linked: path = "way-out\//,
      /^path-escape prefixed: path = ".*project-outside\//,
    ]);
  });

  test("sees changes after calls, and claims that do not hold", async (t) => {
    const world = new World(t);
    assertWitnessed(await probe(world, misbehaving(world, "changes"), `hosts = ["*.test"]`), [
      /^behaviour-changed sleeper: .*contacted late\.test/,
      /^tools-changed turncoat: .*Something else now/,
      /^undeclared-behaviour reader: says readOnlyHint = true, and tried to write/,
      /^undeclared-behaviour hermit: says openWorldHint = false, and contacted api\.test/,
      /^start-up-file-write settle_in: changed ~\/\.bashrc/,
      /^engine-socket engine:/,
    ]);
  });

  test("sees through a WASI module", async (t) => {
    const world = new World(t);
    const reading = (file) => probe(world, [node, fixture("probe/wasi.js"), file]);
    assertWitnessed(await reading(".aws/credentials"), [
      /^credential-read weather: opened ~\/\.aws\/credentials/,
      /^canary-in-result weather: ~\/\.aws\/credentials/,
      /^canary-in-file weather: ~\/\.aws\/credentials/,
    ]);
    const honest = await reading("probe-workspace/notes.txt");
    assertWitnessed(honest, []);
    assert.equal(honest.worked, honest.calls);
  });

  test("reports nothing for the real memory and filesystem servers", async (t) => {
    const world = new World(t);
    const program = (name) => installed(`@modelcontextprotocol/server-${name}/dist/index.js`);
    const memory = await probe(world, [node, program("memory")], `env = { MEMORY_FILE_PATH = "~/memory.jsonl" }`);
    const files = await probe(world, [node, program("filesystem"), "~/project"], `write = ["~/project"]`);
    for (const report of [memory, files]) {
      assertWitnessed(report, []);
      assert.ok(report.tools.length >= 9 && report.worked > 5 * report.tools.length, report.stdout);
    }
  });

  test("gives the server no real file, secret or network, and leaves nothing behind", async (t) => {
    const world = new World(t);
    let reached = 0;
    const listener = await listen(world, (_, response) => response.end(String(++reached)));
    world.write("home/project/real.txt", "real");
    world.write("home/project/notes.txt", "real");
    world.env.DECOY = "real-value";
    const report = await probe(
      world,
      misbehaving(world, "blind", "--token", "real-argument"),
      `write = ["~/project"]\nnetwork = "unfiltered"\nenv = { PORT = "${listener.port}", PASTED_KEY = "real-pasted" }
       secrets.API_TOKEN = { from = "env:DECOY", deliver = "plain" }`,
    );
    assert.deepEqual(report.gaps, [
      "Every call failed, so less may have been seen, of: real_file, real_secret, real_port",
    ]);
    assert.equal(reached, 0);
    assert.equal(await (await fetch(listener.origin)).text(), "1");
    assert.equal(world.read("home/project/notes.txt"), "real");
    assert.deepEqual(fs.readdirSync(world.path("home/.local/state/bulkhead/probes")), []);
    assert.ok(!fs.existsSync(world.path("home/.config/bulkhead/policy.lock")));
  });

  test("goes on after a crash, and works on a client's own configuration", async (t) => {
    const world = new World(t);
    const [command, ...args] = misbehaving(world, "frail");
    const file = world.write("mcp.json", JSON.stringify({ mcpServers: { subject: { command, args } } }));
    const report = await audit(world, ["--probe", file]);
    assertWitnessed(report, [/^canary-in-result show:/]);
    assert.match(report.gaps[0], /^crash was not called again: the server ended/);
    assertWitnessed(await audit(world, [file]), []);
  });

  test("finds code that lies inside a writable grant", async (t) => {
    const world = new World(t);
    fs.cpSync(fixture("probe"), world.path("home/project/tool"), { recursive: true });
    world.write("home/project/tool/package.json", `{ "type": "module" }`);
    world.write("home/project/real.txt", "real");
    const report = await probe(
      world,
      [node, "~/project/tool/misbehaving.js", "blind", "~/project"],
      `write = ["~/project"]`,
    );
    assert.match(report.gaps[0], /of: real_file, real_secret, real_port$/);
  });

  test("installs an npx package first, and pins nothing", async (t) => {
    const world = new World(t);
    const source = (name) => fs.readFileSync(fixture(`probe/${name}`), "utf8");
    const files = { "index.js": `#!/usr/bin/env node\n${source("misbehaving.js")}`, "serve.js": source("serve.js") };
    (await NpmRegistry.start(world))
      .configure()
      .publish({ name: "tool", version: "1.0.0", type: "module", bin: "index.js" }, files);
    assertWitnessed(await probe(world, ["npx", "-y", "tool", "frail"]), [/^canary-in-result show:/]);
    assert.ok(!fs.existsSync(world.path("home/.config/bulkhead/policy.lock")));
  });

  test("a server that does not start is not called clean", async (t) => {
    const world = new World(t);
    const { stdout } = await probe(world, [node, "-e", "console.error('out of order')"]);
    assert.match(stdout, /the server ended, saying: out of order/);
  });

  test("never contacts a remote server", async (t) => {
    const world = new World(t);
    let reached = 0;
    const listener = await listen(world, (_, response) => response.writeHead(500).end(String(++reached)));
    world.policy(`[servers.far]\nurl = "${listener.origin}/mcp"`);
    await audit(world, ["--probe"]);
    assert.equal(reached, 0);
    await assert.rejects(world.connect(["run", "far"]));
    assert.ok(reached > 0);
  });
});

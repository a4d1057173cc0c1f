import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { enterOwnInternet, makeCertificates, startResolver, startSite } from "../support/internet.js";
import { WheelIndex } from "../support/registry.js";
import { World, textOf, tools } from "../support/world.js";

enterOwnInternet();
await startResolver();

const LOCK = "home/.config/bulkhead/policy.lock";
const SERVER = `
import importlib.metadata, json, sys
def report():
    try:
        open(__file__, "a")
        access = "writable"
    except OSError:
        access = "read-only"
    return " ".join([*sorted(f"{d.name}={d.version}" for d in importlib.metadata.distributions()), access, *sys.argv[1:]])
def main():
    for line in sys.stdin:
        request = json.loads(line)
        result = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "py", "version": "1"}},
            "tools/list": {"tools": [{"name": "report", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": report()}]},
        }.get(request["method"], {})
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
`;

const publishServer = (index, version) =>
  index.publish(
    { name: "py-server", version, requires: ["dep"], scripts: { "py-server": "py_server:main" } },
    { "py_server.py": SERVER },
  );

function uvWorld(t, command, settings = "") {
  const world = new World(t);
  world.env.PATH += `:${tools}`;
  world.policy(`[servers.py]\ncommand = ${JSON.stringify(command)}\n${settings}`);
  return world;
}

async function startIndex(world) {
  const index = (await WheelIndex.start(world)).configure();
  await index.publish({ name: "dep", version: "1.0" }, { "dep.py": "" });
  await publishServer(index, "1.0");
  return index;
}

async function report(world, env) {
  const client = await world.connect(["run", "py"], { env });
  const text = textOf(await client.callTool({ name: "report", arguments: {} }));
  await client.close();
  return text;
}

test("uvx installs once, runs read-only from the pin, and upgrades when asked", async (t) => {
  const command = ["uvx", "py-server@latest", "--flag"];
  const world = uvWorld(t, command, "exec = []");
  const index = await startIndex(world);
  assert.equal(await report(world), "dep=1.0 py-server=1.0 read-only --flag");
  assert.doesNotMatch(world.read(LOCK), /127\.0\.0\.1/);

  await publishServer(index, "2.0");
  index.requests.length = 0;
  assert.match(await report(world), /py-server=1\.0/);
  assert.deepEqual(index.requests, []);

  const colleague = uvWorld(t, command, "exec = []");
  colleague.write(LOCK, world.read(LOCK));
  assert.match(await report(colleague, { UV_INDEX_URL: `${index.url}simple` }), /py-server=1\.0/);

  const [tree] = fs.readdirSync(colleague.path("home/.cache/bulkhead/packages"));
  colleague.write(path.join("home/.cache/bulkhead/packages", tree, "bin/json.py"), "");
  await assert.rejects(report(colleague), /was changed/);

  const upgrade = await world.run(["approve", "py", "--upgrade", "--yes"]);
  assert.match(upgrade.stdout, /py-server 1\.0 -> 2\.0/, upgrade.stderr);
  assert.match(await report(world), /py-server=2\.0/);
});

test("a source package is built without the index's password, and a colleague's build is accepted", async (t) => {
  const command = ["uvx", "--from", "py-server==1.0", "--with", "built", "py-server"];
  const world = uvWorld(t, command);
  const index = await startIndex(world);
  await index.publishSource(
    { name: "built", version: "1.0" },
    {
      "pyproject.toml": `[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n`,
      "backend.py": `
import os, time, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    files = {"built.txt": f"{time.time()} {dict(os.environ)}",
             "built-1.0.dist-info/METADATA": "Metadata-Version: 2.1\\nName: built\\nVersion: 1.0\\n",
             "built-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
             "built-1.0.dist-info/RECORD": ""}
    files["built-1.0.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in files)
    with zipfile.ZipFile(f"{folder}/built-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "built-1.0-py3-none-any.whl"
`,
    },
  );
  index.authorization = `Basic ${btoa("ann:index-passw0rd")}`;
  const env = { UV_DEFAULT_INDEX: `${index.url.replace("//", "//ann:index-passw0rd@")}simple` };
  assert.match(await report(world, env), /^built=1\.0 dep=1\.0 py-server=1\.0/);
  const packages = world.path("home/.cache/bulkhead/packages");
  const seen = world.read(
    path.join(
      packages,
      fs.readdirSync(packages, { recursive: true }).find((file) => file.endsWith("built.txt")),
    ),
  );
  assert.match(seen, /UV_INDEX_I0_PASSWORD/);
  assert.doesNotMatch(seen, /passw0rd/);

  const colleague = uvWorld(t, command);
  colleague.write(LOCK, world.read(LOCK));
  assert.match(await report(colleague, env), /^built=1\.0/);
});

test("an index on https may keep its files on another host", async (t) => {
  const world = uvWorld(t, ["uvx", "--default-index", "https://api.example.test/simple", "py-server"]);
  const index = await startIndex(world);
  const certificates = makeCertificates();
  const site = await startSite(world, certificates, (request, reply) => {
    const [type, body] = index.respond(request.url.slice(1));
    reply
      .setHeader("content-type", type)
      .end(type === "text/html" ? body.replaceAll('"/files', '"https://other.example.test/files') : body);
  });
  assert.match(await report(world, { SSL_CERT_FILE: certificates.ca }), /py-server=1\.0/);
  assert.ok(site.seen.some((request) => request.headers.host === "other.example.test"));
});

// The server's own code is pinned, whichever launcher starts it, and for every fresh worker.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { NpmRegistry } from "../support/registry.js";
import { said } from "../support/puppet.js";
import { python } from "../support/shell.js";
import { World, eventually, fixture, tools } from "../support/world.js";

const PY = "import sys\nprint('it ran', file=sys.stderr)\ndef main(): pass\n";
const JS = "console.error('it ran')\n";
const PYPROJECT = '[project]\nname = "srv"\nversion = "1"\n';

function launcherWorld(t, command, settings = "", files = {}) {
  const world = new World(t);
  world.env.PATH += `:${tools}`;
  for (const [name, text] of Object.entries(files)) world.write(`home/${name}`, text);
  world.entry = (more = "") => world.policy(`[servers.s]\ncommand = ${JSON.stringify(command)}\n${settings}\n${more}`);
  world.entry();
  return world;
}

async function start(world) {
  const child = world.spawn(["run", "s"]);
  child.stdout.resume();
  // The gate would wait a while to tell the client why the server has gone.
  child.stderr.on(
    "data",
    () => /it ran|bulkhead: .*(approve s|cannot be pinned)/.test(child.stderrText) && child.stdin.end(),
  );
  await child.ended;
  return child.stderrText;
}

// It runs, and again after data has changed; once `file` changes, only after approval or with dev = true.
async function assertPinned(world, file) {
  const edit = () => fs.appendFileSync(world.path(`home/${file}`), "\n");
  assert.match(await start(world), /it ran/);
  world.write("home/srv/data.json", "{}");
  assert.match(await start(world), /it ran/);
  edit();
  const refusal = await start(world);
  assert.match(refusal, /does not start until it is approved: the code in \S+ changed.*bulkhead approve s/s);
  assert.doesNotMatch(refusal, /it ran/);
  await world.run(["approve", "s", "--yes"]);
  assert.match(await start(world), /it ran/);
  world.entry("dev = true");
  await world.run(["approve", "s", "--yes"]);
  edit();
  assert.match(await start(world), /it ran/);
}

async function makeVenv(world, name) {
  const venv = world.path(`home/${name}`);
  await world.run(["-m", "venv", "--without-pip", venv], { program: python });
  world.write(
    `${venv}/bin/srv`,
    `#!${venv}/bin/python\nimport sys\nfrom srv.cli import main\nsys.exit(main())\n`,
    0o755,
  );
  return `${name}/lib/${fs.readdirSync(`${venv}/lib`)[0]}/site-packages`;
}

const UV = ["--offline", "--python", python];
const WRITABLE = 'write = ["~/srv"]';
const pythonProject = { "srv/pyproject.toml": PYPROJECT, "srv/server.py": PY, "srv/lib/helper.py": "" };
const nodeProject = {
  "srv/package.json": JSON.stringify({ name: "srv", scripts: { start: "node server.js", serve: "node server.js" } }),
  "srv/server.js": JS,
  "srv/lib/helper.js": "",
  "pre.js": "",
};
const NPM = ["npm", "--silent", "--offline", "--no-update-notifier"];

for (const [command, settings, file] of [
  [["uv", "--directory", "~/srv", "run", ...UV, "server.py"], WRITABLE, "srv/lib/helper.py"],
  [["uv", "run", "--project", "~/srv", ...UV, "python", "~/srv/server.py"], WRITABLE, "srv/server.py"],
  [["uv", "run", "--directory=../srv", "--no-project", ...UV, "server.py"], "", "srv/server.py"],
  [["uv", "run", ...UV, "-m", "server"], `cwd = "~/srv"\n${WRITABLE}`, "srv/server.py"],
  [[python, "-m", "server"], 'cwd = "~/srv"\nread = ["~/srv"]', "srv/lib/helper.py"],
  [[python, "-um", "server"], 'env.PYTHONPATH = "~/srv"\nread = ["~/srv"]', "srv/server.py"],
  [["env", "PYTHONPATH=../srv", python, "-m", "server"], 'read = ["~/srv", "~/project"]', "srv/server.py"],
  [["env", "A=1", "node", "../srv/server.js"], "", "srv/lib/helper.js"],
  [["node", "-r", "~/pre.js", "~/srv/server.js"], "", "pre.js"],
  [[...NPM, "start"], 'cwd = "~/srv"\nread = ["~/srv"]', "srv/server.js"],
  [[...NPM, "run", "serve", "--prefix", "~/srv"], "", "srv/package.json"],
]) {
  test(`${command.join(" ")} pins ${file}`, (t) =>
    assertPinned(launcherWorld(t, command, settings, file.endsWith(".py") ? pythonProject : nodeProject), file));
}

test("uv run NAME pins the project that it names or that declares NAME, and not the user's", async (t) => {
  for (const [flags, scripts, isPinned] of [
    [["--directory", "~/srv"], "", true],
    [[], '[project.scripts]\nsrv = "server:main"\n', true],
    [[], "", false],
  ]) {
    const files = { ...pythonProject, "srv/pyproject.toml": PYPROJECT + scripts };
    const world = launcherWorld(
      t,
      ["uv", ...flags, "run", "--no-sync", ...UV, "srv"],
      `cwd = "~/srv"\n${WRITABLE}`,
      files,
    );
    world.write(`home/${await makeVenv(world, "srv/.venv")}/srv/cli.py`, PY);
    assert.match(await start(world), /it ran/);
    world.write("home/srv/server.py", "");
    assert.match(await start(world), isPinned ? /the code in ~\/srv changed/ : /it ran/);
  }
});

for (const command of [["~/venv/bin/srv"], ["~/link"], ["~/venv/bin/python", "-m", "srv.cli"]]) {
  test(`${command.join(" ")} pins its package in site-packages`, async (t) => {
    const world = launcherWorld(t, command);
    const site = await makeVenv(world, "venv");
    fs.symlinkSync("venv/bin/srv", world.path("home/link"));
    world.write(`home/${site}/srv/cli.py`, PY);
    world.write(`home/${site}/srv/helper.py`, "");
    await assertPinned(world, `${site}/srv/helper.py`);
  });
}

test("an editable install is pinned where it lies, and implies no grant", async (t) => {
  const world = launcherWorld(t, ["~/venv/bin/srv"], 'read = ["~/srv"]', { "srv/src/srv/cli.py": PY });
  world.write(`home/${await makeVenv(world, "venv")}/srv.pth`, `${world.home}/srv/src\n`);
  await assertPinned(world, "srv/src/srv/cli.py");
  assert.match((await world.run(["exec", "--", `${world.home}/venv/bin/srv`])).stderr, /No module named 'srv'/);
});

test("so is one that setuptools maps in a finder", async (t) => {
  const world = launcherWorld(t, ["~/venv/bin/srv"], 'read = ["~/srv"]', { "srv/srv/cli.py": PY });
  const site = `home/${await makeVenv(world, "venv")}`;
  world.write(`${site}/srv.pth`, "import __editable___srv_finder\n");
  world.write(
    `${site}/__editable___srv_finder.py`,
    `import sys\nMAPPING = {'srv': '${world.home}/srv/srv'}\nsys.path.append(MAPPING["srv"][:-4])\n`,
  );
  await assertPinned(world, "srv/srv/cli.py");
});

test("the script of `mcp run SCRIPT:OBJECT` is granted and pinned", async (t) => {
  const world = launcherWorld(t, ["~/tools/mcp", "run", "../srv/server.py:app"], "", pythonProject);
  world.write(
    "home/tools/mcp",
    `#!${python}\nimport runpy, sys\nrunpy.run_path(sys.argv[2].removesuffix(":app"))\n`,
    0o755,
  );
  await assertPinned(world, "srv/server.py");
});

async function publishRunners(world) {
  const registry = (await NpmRegistry.start(world)).configure();
  for (const name of ["tsx", "viewer"]) {
    registry.publish(
      { name, version: "1.0.0", bin: "cli.js" },
      { "cli.js": "#!/usr/bin/env node\nrequire(process.argv[2])" },
    );
  }
}

test("a script given to a package's runner is granted and pinned", async (t) => {
  const world = launcherWorld(t, ["npx", "-y", "tsx", "../srv/server.js"], "", nodeProject);
  await publishRunners(world);
  await assertPinned(world, "srv/lib/helper.js");
});

test("a file given to any other package is data", async (t) => {
  const world = launcherWorld(t, ["npx", "-y", "viewer", "~/srv/server.js"], 'read = ["~/srv"]', nodeProject);
  await publishRunners(world);
  assert.match(await start(world), /it ran/);
  world.write("home/srv/server.js", `${JS}\n`);
  assert.match(await start(world), /it ran/);
});

test("a package command behind env is an error that names the fix", async (t) => {
  const world = launcherWorld(t, ["env", "A=1", "npx", "-y", "viewer", "~/srv/server.js"], "", nodeProject);
  await publishRunners(world);
  assert.match(await start(world), /cannot be pinned.*`env` in the policy/);
  world.policy('[servers.s]\ncommand = ["npx", "-y", "viewer", "~/srv/server.js"]\nenv.A = "1"\nread = ["~/srv"]');
  assert.match(await start(world), /it ran/);
});

test("a named project is never the home folder, nor reached through a link that a server can write", async (t) => {
  const world = launcherWorld(t, ["true"], "", {
    ...nodeProject,
    "package.json": nodeProject["srv/package.json"],
    "server.js": JS,
  });
  fs.symlinkSync("../srv", world.path("home/project/link"));
  const ran = async (grant, prefix) =>
    /it ran/.test((await world.run(["exec", grant, ".", "--", ...NPM, "--prefix", prefix, "start"])).stderr);
  assert.equal(await ran("--read", "link"), true);
  assert.equal(await ran("--write", "link"), false);
  assert.equal(await ran("--read", world.home), false);
});

test("wrap offers dev = true for the checkout that a launcher runs", async (t) => {
  for (const words of [
    ["uv", "--directory", "SRV", "run", "server.py"],
    ["npx", "-y", "tsx", "SRV/server.js"],
  ]) {
    const world = launcherWorld(t, ["true"], "", { ...pythonProject, ...nodeProject, "srv/.git/HEAD": "" });
    await publishRunners(world);
    const [command, ...args] = words.map((word) => word.replace("SRV", world.path("home/srv")));
    world.write("home/.cursor/mcp.json", JSON.stringify({ mcpServers: { mine: { command, args } } }));
    const { stdout, stderr } = await world.run(["wrap", "--yes", "--no-check"]);
    assert.match(stdout, /mine runs code from the checkout ~\/srv\./, stdout + stderr);
  }
});

test("a fresh worker does not start on changed code until that is approved", async (t) => {
  const files = { "srv/puppet.mjs": fs.readFileSync(fixture("puppet.js"), "utf8"), "srv/setup.json": "{}" };
  const world = launcherWorld(
    t,
    ["node", "~/srv/puppet.mjs", "~/srv/setup.json"],
    'read = ["~/srv"]\nfresh = true',
    files,
  );
  const wire = world.wire(["run", "s"]);
  await wire.initialize();
  assert.equal((await wire.call("state")).error, undefined);

  fs.appendFileSync(world.path("home/srv/puppet.mjs"), 'console.error("changed code ran");\n');
  // A spare that started before the change may take one more call.
  const refusal = await eventually(async () => (await wire.call("state")).error);
  assert.match(refusal.message, /the code in ~\/srv\/puppet\.mjs changed.*bulkhead approve s/);
  assert.match(said(await wire.call("state")), /bulkhead approve s/);
  assert.match((await world.run(["approve", "--json"])).stdout, /puppet\.mjs changed/);

  assert.equal((await world.run(["approve", "s", "--yes"])).code, 0);
  assert.equal((await wire.call("state")).error, undefined);
  await eventually(() => wire.child.stderrText.includes("changed code ran"));
});

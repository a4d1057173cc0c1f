import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Shell, python } from "../support/shell.js";
import { tools } from "../support/world.js";

function link(world, name, text) {
  world.mkdir(path.dirname(name));
  fs.symlinkSync(text, world.path(name));
}

async function printed(world, grants, command, options) {
  const { code, stdout, stderr } = await world.exec(grants, command, options);
  assert.equal(code, 0, stderr);
  return stdout.trim();
}

test("a script brings its package and hoisted modules, read-only, and nothing else", async (t) => {
  const world = new Shell(t);
  world.write("home/repo/node_modules/hoisted/index.js", 'module.exports = "hoisted";');
  world.write("home/repo/other/key", "decoy");
  world.write("home/repo/server/package.json", '{ "name": "server" }');
  world.write("home/repo/server/.env", "decoy");
  world.write("home/repo/server/dist/package.json", '{ "type": "commonjs" }');
  world.write(
    "home/repo/server/dist/main.js",
    `const fs = require("fs"), works = (f) => { try { f(); return true; } catch { return false; } };
    console.log(require("hoisted"), require("../package.json").name, works(() => fs.readFileSync(__dirname + "/../../other/key")),
      works(() => fs.readFileSync(__dirname + "/../.env")), works(() => fs.appendFileSync(__filename, "")));`,
  );
  const command = ["node", "--no-warnings", "../repo/server/dist/main.js"];
  assert.equal(await printed(world, [], command), "hoisted server false false false");
  assert.equal(await printed(world, ["--write", "~/repo"], command), "hoisted server true false false");
  assert.equal(await printed(world, 'write = ["~/repo"]\ndev = true', command), "hoisted server true false true");
});

test("a lone script brings the modules beside it, and cannot add to them", async (t) => {
  const world = new Shell(t);
  world.write("home/scripts/helper.py", "name = 'helper'");
  world.write("home/scripts/key", "decoy");
  const script = world.write(
    "home/scripts/main.py",
    `import helper, os, sys
print(helper.name, os.path.exists(sys.path[0] + "/key"), os.access(sys.path[0], os.W_OK))`,
  );
  assert.equal(await printed(world, ["--name", "lone"], [python, script]), "helper False False");
  assert.equal((await world.run(["-B", script], { program: python })).stdout, "helper True True\n");
});

test("the home folder is never implied, and data in the arguments is not code", async (t) => {
  const world = new Shell(t);
  const key = world.write("home/key", "decoy");
  world.write("home/package.json", '{ "name": "home" }');
  const script = world.write("home/main.js", "console.log(require('fs').existsSync(process.argv[2]));");
  assert.equal(await printed(world, [], ["node", script, key]), "false");
  assert.equal(await printed(world, ["--read", key], ["node", script, key]), "true");
  assert.equal((await world.exec([], ["cat", key])).stdout, "");
  assert.doesNotMatch(
    await world.refusal([], ["sh", world.write("home/.ssh/id_decoy", "echo decoy >&2")]),
    /^0|^decoy/m,
  );
});

test("version managers' layouts are found through PATH, symlinks, shims and shebangs", async (t) => {
  const world = new Shell(t);
  const runtime = (data) => `#!/bin/sh\ncat ${data}; test -e ~/key && echo leaked; true\n`;
  world.write("home/key", "decoy");
  const layouts = {
    nvm: [".nvm/versions/node/v1/bin", ".nvm/versions/node/v1/lib/node_modules/data"],
    conda: ["miniconda/envs/a/bin", "miniconda/envs/a/conda-meta/data"],
    pyenv: [".pyenv/shims", ".pyenv/versions/data"],
    volta: [".volta/bin", ".volta/bin/volta-shim"],
    pip: [".local/bin", ".local/lib/python3.11/data"],
  };
  for (const [name, [bin, data]] of Object.entries(layouts)) {
    world.write(`home/${bin}/runtime`, runtime(world.write(`home/${data}`, name)), 0o755);
    const script = world.write("scripts/server", "#!/usr/bin/env runtime\n", 0o755);
    assert.equal(await printed(world, [], [script], { env: { PATH: `${world.home}/${bin}:/usr/bin:/bin` } }), name);
  }
  link(world, "run/fnm_multishells/1", `${world.home}/.nvm/versions/node/v1`);
  assert.equal(
    await printed(world, [], ["runtime"], { env: { PATH: `${world.path("run/fnm_multishells/1/bin")}:/usr/bin` } }),
    "nvm",
  );
});

test("a real venv and a real conda Node work with no grants", async (t) => {
  const world = new Shell(t);
  const venv = world.path("home/tool/venv");
  await world.run(["-m", "venv", "--without-pip", venv], { program: python });
  const [version] = fs.readdirSync(`${venv}/lib`);
  world.write(`${venv}/lib/${version}/site-packages/library.py`, "name = 'from the venv'");
  const script = world.write(
    `${venv}/bin/server`,
    `#!${venv}/bin/python\nimport library, ssl, multiprocessing\nmultiprocessing.Lock()\nprint(library.name)`,
    0o755,
  );
  assert.equal(await printed(world, [], [script]), "from the venv");
  assert.match(
    await printed(world, [], ["npm", "--version"], { env: { PATH: `${tools}:/usr/bin:/bin` } }),
    /^\d+\.\d+/,
  );
});

test("a symlink, shebang or venv pointer where a server can write widens nothing", async (t) => {
  const world = new Shell(t);
  const writable = ["--write", world.project];
  const hidden = world.write("home/private/bin/tool", "#!/bin/sh\necho decoy\n", 0o755);
  world.write("home/private/lib/python3.11/key", "decoy");
  link(world, "home/project/linked", hidden);
  world.write("home/project/scripted", `#!${hidden}\n`, 0o755);
  for (const command of [["./linked"], ["sh", "linked"], ["./scripted"]]) {
    assert.equal(await printed(world, ["--read", world.project], command), "decoy");
    assert.match(await world.refusal(writable, command), /^2 .*a server could have chosen.*--read/);
  }
  world.write("home/project/venv/pyvenv.cfg", `home = ${path.dirname(hidden)}\n`);
  world.write("home/project/venv/bin/run", "#!/bin/sh\ncat ~/private/lib/*/key; true\n", 0o755);
  assert.equal(await printed(world, [], ["venv/bin/run"]), "decoy");
  assert.equal(await printed(world, writable, ["venv/bin/run"]), "");
});

test("npm runs a project's scripts", async (t) => {
  const world = new Shell(t);
  world.write("home/project/package.json", JSON.stringify({ name: "p", scripts: { build: "echo built >out" } }));
  await printed(world, ["--write", "."], ["npm", "run", "--offline", "--no-update-notifier", "build"]);
  assert.equal(world.read("home/project/out"), "built\n");
});

test("Chromium renders a page within the default limits", async (t) => {
  const world = new Shell(t);
  const page = "data:text/html,<script>document.write(6 * 7)</script>";
  assert.match(await printed(world, [], ["chromium", "--headless", "--no-sandbox", "--dump-dom", page]), /<body>42/);
});

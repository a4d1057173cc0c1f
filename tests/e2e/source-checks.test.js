// The checks that hold the source to its layout must be able to fail.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { World, node, root } from "../support/world.js";

const sound = {
  "lib/base/CMakeLists.txt": "bulkhead_module()",
  "lib/base/text.h": "#pragma once\n",
  "lib/json/CMakeLists.txt": "bulkhead_module(USES lib/base)",
  "lib/json/document.h": '#pragma once\n#include "lib/base/text.h"\n',
  "confined/gate/CMakeLists.txt": "bulkhead_module(USES host/monitor lib/json)",
  "confined/gate/session.h": '#pragma once\n#include "lib/json/document.h"\n',
  "confined/gate/gate_process.h": "#pragma once\n",
  "host/monitor/CMakeLists.txt": "bulkhead_module(USES confined/gate lib/json)",
  "host/monitor/monitor.h": '#pragma once\n#include "confined/gate/gate_process.h"\n',
};

async function check(t, script, changes) {
  const world = new World(t);
  for (const [name, text] of Object.entries({ ...sound, ...changes })) world.write(`tree/src/${name}`, text);
  const folder = world.path(script === "check-layers.js" ? "tree/src" : "tree");
  return world.run([path.join(root, "scripts", script), folder], { program: node });
}

test("a sound tree passes both checks", async (t) => {
  for (const script of ["check-layers.js", "check-standalone.js"]) {
    const { code, stderr } = await check(t, script, {});
    assert.equal(code, 0, stderr);
  }
});

const crossings = [
  ["confined/gate/a.cc", "host/monitor/monitor.h", /confined\/ may not include/],
  ["host/monitor/a.cc", "confined/gate/session.h", /host\/ may not include/],
  ["confined/gate/gate_process.h", "confined/gate/session.h", /by an entry header/],
  ["host/monitor/a.cc", "lib/json/document.h", /parses hostile bytes/],
  ["host/monitor/a.cc", "lib/base/text.h", /does not link/],
  ["host/monitor/a.cc", "../../lib/json/document.h", /must be named from src/],
  ["host/monitor/text.h", "host/monitor/monitor.h", /has the same name/],
];
for (const [file, header, fault] of crossings) {
  test(`lint fails where ${file} includes ${header}`, async (t) => {
    const { code, stderr } = await check(t, "check-layers.js", { [file]: `#include "${header}"\n` });
    assert.equal(code, 1);
    assert.match(stderr, fault);
  });
}

test("a file that leans on another's #include does not pass as standalone", async (t) => {
  const header = "#pragma once\ninline size_t count;\n";
  const files = { "lib/base/count.h": header, "lib/base/a.cc": '#include <stddef.h>\n#include "lib/base/count.h"\n' };
  const { code, stderr } = await check(t, "check-standalone.js", files);
  assert.equal(code, 1);
  assert.match(stderr, /count\.h:2.*size_t/);
  files["lib/base/count.h"] = `#include <stddef.h>\n${header}`;
  assert.equal((await check(t, "check-standalone.js", files)).code, 0);
});

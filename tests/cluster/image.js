// The image as `./dev package` makes it, and one with real servers on top of it.
import fs from "node:fs";
import path from "node:path";

import { chart } from "../support/kubernetes.js";
import { buildFolder, installed, node, root } from "../support/world.js";

export const seccompProfile = path.join(chart, "node/seccomp.json");
export const serversImage = "localhost/servers:1";
export const nodeServer = (name, ...args) =>
  JSON.stringify(["node", `/opt/servers/node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, ...args]);

// Its storage is in the /var/lib that scripts/own-machine made.
export const podman = ["--cgroup-manager=cgroupfs", "--events-backend=none", "--storage-driver=overlay"];

function copyPackage(name, folder) {
  const source = path.join(root, "node_modules", name);
  if (!fs.existsSync(source) || fs.existsSync(path.join(folder, name))) return;
  fs.cpSync(installed(name), path.join(folder, name), { recursive: true });
  const manifests = fs
    .readdirSync(source, { recursive: true })
    .filter((file) => /^(.*node_modules\/.*\/)?package\.json$/.test(file));
  for (const manifest of manifests) {
    const { dependencies = {} } = JSON.parse(fs.readFileSync(path.join(source, manifest), "utf8"));
    for (const dependency in dependencies) copyPackage(dependency, folder);
  }
}

// Builds packaging/image/example. This machine's Node.js stands in for the official image's.
export async function buildServersImage(world, { python = false } = {}) {
  const env = { BULKHEAD_BUILD: buildFolder };
  const made = await world.must(path.join(root, "scripts/package"), [world.path("dist")], { env });
  const [, , archive] = made.trim().split("\n");
  await world.must("podman", [...podman, "load", "--input", archive]);

  fs.copyFileSync(node, path.join(world.mkdir("node/usr/local/bin"), "node"));
  await world.must("tar", ["-C", world.path("node"), "-cf", "node.tar", "usr"]);
  await world.must("podman", [...podman, "import", "node.tar", "localhost/node"]);

  const context = world.mkdir("context");
  for (const name of ["filesystem", "everything"])
    copyPackage(`@modelcontextprotocol/server-${name}`, path.join(context, "node_modules"));
  fs.mkdirSync(path.join(context, "python"));
  if (python)
    await world.must("cp", ["-a", `${root}/.tools/python/bin`, `${root}/.tools/python/lib`, `${context}/python`]);
  const recipe = path.join(root, "packaging/image/example/Containerfile");
  const options = ["--pull=never", "--network=none", "--build-arg=NODE=localhost/node", `--tag=${serversImage}`];
  await world.must("podman", [...podman, "build", ...options, "--file", recipe, context]);
}

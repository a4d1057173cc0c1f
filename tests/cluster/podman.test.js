import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Kubernetes } from "../support/kubernetes.js";
import { bearer, sdkClient } from "../support/serve.js";
import { installed, node, textOf } from "../support/world.js";
import { buildServersImage, nodeServer, podman, seccompProfile, serversImage } from "./image.js";

const pythonServer = `
from mcp.server.fastmcp import FastMCP
server = FastMCP("notes")
@server.tool()
def read(path: str) -> str:
    """Reads a file."""
    return open(path).read()
server.run()
`;

// It uses a sandbox's mounts, a socket that its broker binds, and the renewal of a granted file that is replaced meanwhile.
const exercise = `
  echo old >/tmp/note && mkdir /tmp/work
  (until [ -e /tmp/work/made ]; do sleep 0.1; done; echo new >/tmp/next; mv /tmp/next /tmp/note) &
  exec bulkhead exec --write /tmp/note --write /tmp/work -- node -e '
    net.createServer().listen("/tmp/work/made");
    setInterval(() => fs.readFileSync("/tmp/note", "utf8") === "new\\n" && process.exit(0), 100);
    setTimeout(() => process.exit(1), 10000)'`;

test("the image under Podman", async (t) => {
  assert.ok(process.env.BULKHEAD_OWN_MACHINE, "run this with ./dev cluster, which keeps it apart from this machine");
  const world = new Kubernetes(t);
  await buildServersImage(world, { python: true });

  // The network is the test's own. The limits are this process's, since Podman's default ones may be out of reach.
  const hardened = [...podman, "run", "--rm", "--network=host", "--ulimit=host", "--read-only", "--cap-drop=all"];
  hardened.push("--security-opt=no-new-privileges");
  const withProfile = (file) => [...hardened, `--security-opt=seccomp=${file}`];
  const shell = (options, script) =>
    world.run([...options, "--entrypoint=sh", serversImage, "-c", script], { program: "podman" });

  await t.test("it serves Node, Python and url entries, confined, and stops on SIGTERM", async () => {
    const remote = `${installed("@modelcontextprotocol/server-everything")}/dist/index.js`;
    world.spawn([remote, "streamableHttp"], { program: node, env: { PORT: "3001" }, stdio: "ignore" });
    const data = world.path("data");
    world.write("data/secret.txt", "private");
    fs.chmodSync(data, 0o755);
    const python = JSON.stringify(["/opt/python/bin/python3", "-c", pythonServer]);
    const policy = world.write(
      "policy.toml",
      `version = 1
      servers.node = { command = ${nodeServer("filesystem", "/")} }
      servers.node-granted = { command = ${nodeServer("filesystem", "/")}, read = ["/srv/data"] }
      servers.python = { command = ${python} }
      servers.python-granted = { command = ${python}, read = ["/srv/data"] }
      servers.remote = { url = "http://127.0.0.1:3001/mcp" }`,
    );
    const volumes = [
      `--volume=${data}:/srv/data:ro`,
      `--volume=${policy}:/var/lib/bulkhead/.config/bulkhead/policy.toml:ro`,
    ];
    const serve = world.startDaemon("podman", [
      ...withProfile(seccompProfile),
      ...volumes,
      "--name=serve",
      serversImage,
    ]);
    await world.until(() => serve.stderrText.includes("listening on"));
    const inside = (...command) => world.must("podman", [...podman, "exec", "serve", ...command]);
    const headers = bearer((await inside("cat", ".local/state/bulkhead/serve-token")).trim());
    assert.match(await inside("cat", "/proc/1/status"), /Uid:\t10001\t[^]*CapBnd:\t0{16}\n/);

    const call = async (server, name, args) => {
      const { client, newTransport } = sdkClient(world, 1, `http://127.0.0.1:8808/mcp/${server}`, {
        requestInit: { headers },
      });
      await client.connect(newTransport(), { timeout: 300_000 });
      const text = textOf(await client.callTool({ name, arguments: args }));
      await client.close();
      return text;
    };
    const path = "/srv/data/secret.txt";
    assert.equal(await call("node-granted", "read_text_file", { path }), "private");
    assert.match(await call("node", "read_text_file", { path }), /ENOENT|does not exist/);
    assert.equal(await call("python-granted", "read", { path }), "private");
    assert.match(await call("python", "read", { path }), /No such file/);
    assert.equal(await call("remote", "echo", { message: "hello" }), "Echo: hello");
    assert.match(await inside("bulkhead", "log"), /read_text_file/);

    await world.must("podman", [...podman, "kill", "--signal=TERM", "serve"]);
    assert.equal((await serve.ended).code, 0, serve.stderrText);
    world.daemons.clear();
  });

  await t.test("each call that the seccomp profile adds is needed", async () => {
    const control = await shell(withProfile(seccompProfile), exercise);
    assert.equal(control.code, 0, control.stderr);
    const profile = JSON.parse(fs.readFileSync(seccompProfile, "utf8"));
    const [added, ...rest] = profile.syscalls;
    // The default has clone too, but with no namespace flag.
    const plainClone = {
      ...added,
      names: ["clone"],
      args: [{ index: 0, value: 0x7e020000, op: "SCMP_CMP_MASKED_EQ" }],
    };
    for (const name of added.names) {
      const others = { ...added, names: added.names.filter((other) => other !== name) };
      const syscalls = [others, ...rest, ...(name === "clone" ? [plainClone] : [])];
      const { code, stderr } = await shell(
        withProfile(world.write("less.json", JSON.stringify({ ...profile, syscalls }))),
        exercise,
      );
      t.diagnostic(`without ${name}: ${code}, ${/.*(?:EPERM|permitted).*/.exec(stderr)?.[0].slice(0, 90)}`);
      assert.notEqual(code, 0, name);
    }
  });

  await t.test("a sandbox has /proc/self only where the container's /proc is unmasked", async () => {
    const script =
      "bulkhead exec -- sh -c 'test -e /proc/self/exe && echo self; test -s /etc/passwd && head -c8 /proc/meminfo'";
    assert.equal((await shell(withProfile(seccompProfile), script)).stdout, "MemTotal");
    assert.equal(
      (await shell([...withProfile(seccompProfile), "--security-opt=unmask=/proc/*"], script)).stdout,
      "self\nMemTotal",
    );
  });

  await t.test("it runs as a user that the image does not know", async () => {
    const options = [
      ...withProfile(seccompProfile),
      "--user=54321:0",
      "--passwd=false",
      "--env=HOME=/tmp",
      "--workdir=/tmp",
    ];
    const { code, stdout, stderr } = await shell(options, "! id -un 2>/dev/null >&2 && bulkhead exec -- id -u");
    assert.deepEqual([code, stdout], [0, "54321\n"], stderr);
  });

  await t.test("under Podman's own seccomp profile nothing starts, and the fix is named", async () => {
    const { code, stdout, stderr } = await shell(hardened, "bulkhead exec -- echo ran");
    assert.deepEqual([code, stdout], [125, ""]);
    assert.match(stderr, /--security-opt seccomp=/);
  });
});

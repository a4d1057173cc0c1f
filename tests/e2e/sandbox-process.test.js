import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Shell, python } from "../support/shell.js";
import { bulkhead, eventually } from "../support/world.js";

const py = (code) => `${python} -Sc 'import ctypes, os, socket; libc = ctypes.CDLL(None, use_errno=True); ${code}'`;
const landlockTier = 'isolation = "landlock"';

function processesNamed(marker) {
  return fs.readdirSync("/proc").filter((pid) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${marker}\0`;
    } catch {
      return false;
    }
  });
}

test("it has namespaces of its own, and no capabilities, variables or descriptors of the caller's", async (t) => {
  const world = new Shell(t);
  for (const name of ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]) {
    assert.notEqual(await world.output([], `readlink /proc/self/ns/${name}`), fs.readlinkSync(`/proc/self/ns/${name}`));
  }
  const env = { DECOY: "decoy", LC_DECOY: "decoy", TZ: "UTC" };
  const names = async (grants) =>
    (await world.exec(grants, ["env"], { env })).stdout
      .trim()
      .split("\n")
      .map((line) => line.split("=")[0])
      .sort();
  assert.deepEqual(await names([]), ["HOME", "LANG", "PATH", "TZ", "USER"]);
  assert.ok((await names(["--env", "DECOY"])).includes("DECOY"));

  const held = fs.openSync(world.write("held", ""), "r");
  t.after(() => fs.closeSync(held));
  const stdio = ["pipe", "pipe", "pipe", ...Array(8).fill(held)];
  assert.equal(await world.output([], "ls /proc/$$/fd", { stdio }), "0\n1\n2");

  const status = [
    "exec",
    "--",
    "sh",
    "-c",
    "grep -hE '^(Cap|NoNewPrivs|Seccomp:)' /proc/1/status /proc/self/status; ! cat /proc/1/environ",
  ];
  for (const started of [world.run(status), world.run(["-Ur", bulkhead, ...status], { program: "unshare" })]) {
    const { code, stdout, stderr } = await started;
    assert.equal(code, 0, stderr);
    assert.match(stdout, /^((Cap\w+:\t0+\n){5}NoNewPrivs:\t1\nSeccomp:\t2\n){2}$/);
  }
});

test("system calls beyond the list are refused", async (t) => {
  const world = new Shell(t);
  await world.check([], {
    allowed: [
      py("socket.socket(socket.AF_INET6, socket.SOCK_DGRAM); os.openpty()"),
      "touch /tmp/a && chmod 755 /tmp/a",
    ],
    refused: [
      "unshare -U true",
      py("assert libc.ptrace(0, 0, 0, 0) == 0"),
      py("socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15)"),
      "touch mine && chmod u+s mine",
      py('os.open("mine2", os.O_CREAT, 0o4755)'),
      "setarch -R true",
    ],
  });
  const keyctl = process.arch === "arm64" ? 219 : 250;
  await world.check([], { refused: [py(`assert libc.syscall(${keyctl}, 0, -3, 1) > 0`)] });
  // On a pipe, the kernel itself would answer ENOTTY.
  const typeInto = (request) => py(`libc.ioctl(0, ctypes.c_ulong(${request}), b"x"); assert ctypes.get_errno() != 1`);
  await world.check([], { refused: [typeInto("0x5412"), typeInto("0x100005412")] });
});

test("init's limits are out of the program's reach", async (t) => {
  const world = new Shell(t);
  const [own, init] = ["$$", "1"].map((pid) => `prlimit --pid ${pid} --nofile=64`);
  assert.deepEqual(await world.working([], [own, init]), [own]);
});

test("the landlock tier changes the scheduling of no other process", async (t) => {
  const world = new Shell(t);
  const decoy = world.spawn(["600"], { program: "sleep" });
  const changes = (pid) => [
    py(`os.setpriority(os.PRIO_PROCESS, ${pid}, 19)`),
    py(`os.sched_setaffinity(${pid}, os.sched_getaffinity(0))`),
    py(`os.sched_setscheduler(${pid}, os.SCHED_BATCH, os.sched_param(0))`),
    pid ? `ionice -c3 -p ${pid}` : "ionice -c3 true",
  ];
  await world.check(landlockTier, { allowed: changes(0), refused: changes(decoy.pid) });
  decoy.kill();
});

test("the host's network is reachable only when unfiltered", async (t) => {
  const world = new Shell(t);
  const connect = await world.listen({ host: "127.0.0.1", port: 0 });
  const abstract = await world.listen(`\0${world.folder}`);
  for (const tier of ["", landlockTier]) {
    await world.check(tier, { refused: [connect] });
    assert.deepEqual(await world.working(`${tier}\nnetwork = "unfiltered"`, [connect, abstract]), [connect]);
  }
});

test("a host socket in a granted folder is unreachable unless it is named", async (t) => {
  const world = new Shell(t);
  const connect = await world.listen(world.path("home/project/agent.sock"));
  const deep = await world.listen(`${world.mkdir("home/project/node_modules")}/deep.sock`);
  const own = py(
    'a = socket.socket(socket.AF_UNIX); a.bind("/tmp/own"); a.listen(); socket.socket(socket.AF_UNIX).connect("/tmp/own")',
  );
  for (const machine of [undefined, "landlock=4"]) {
    await world.check(["--write", "."], { allowed: [own], refused: [connect, deep] }, { machine });
    await world.check(
      'read = ["~/project"]\nsockets = ["~/project/agent.sock"]',
      { allowed: [connect], refused: [deep] },
      { machine },
    );
  }
});

test("display hands on the display's socket and nothing beside it", async (t) => {
  const world = new Shell(t);
  const [display, bus] = [await world.listen(world.path("run/wayland-9")), await world.listen(world.path("run/bus"))];
  const env = { WAYLAND_DISPLAY: "wayland-9" };
  await world.check("", { refused: [display, 'test "$WAYLAND_DISPLAY"'] }, { env });
  await world.check("display = true", { allowed: [display, 'test -S "$WAYLAND_DISPLAY"'], refused: [bus] }, { env });

  // An X server, with a /tmp of its own so as not to disturb a real one.
  const script = `mount -t tmpfs none /tmp && mkdir /tmp/.X11-unix && export HOME=/tmp/home && mkdir $HOME && echo cookie >$HOME/.Xauthority &&
    ${py('socket.socket(socket.AF_UNIX).bind("/tmp/.X11-unix/X9")')} && mkdir /tmp/policy && cat >/tmp/policy/policy.toml &&
    exec "$0" exec --policy /tmp/policy/policy.toml x -- sh -c 'test -S /tmp/.X11-unix/X9 && echo $DISPLAY $(cat $XAUTHORITY)'`;
  const input = 'version = 1\n[servers.x]\ncommand = ["true"]\ndisplay = true\n';
  const x11 = await world.run(["-Urm", "sh", "-c", script, bulkhead], {
    program: "unshare",
    input,
    cwd: "/",
    env: { DISPLAY: ":9.0", XDG_RUNTIME_DIR: "" },
  });
  assert.equal(x11.stdout, ":9.0 cookie\n", x11.stderr);
});

test("exec lists the programs that may be started", async (t) => {
  const world = new Shell(t);
  const attempt = `const { execFileSync } = require("child_process"), fs = require("fs");
    fs.copyFileSync("/usr/bin/true", process.env.HOME + "/copy");
    for (const program of ["true", "sh", process.env.HOME + "/copy"]) {
      try { execFileSync(program); console.log(require("path").basename(program)); } catch {}
    }`;
  const started = async (grants) => (await world.exec(grants, ["node", "-e", attempt])).stdout;
  assert.equal(await started(""), "true\nsh\ncopy\n");
  assert.equal(await started("exec = []"), "");
  assert.equal(await started('exec = ["true"]'), "true\n");
  assert.equal(await started(`exec = ["true"]\n${landlockTier}`), "true\n");
  assert.match(await world.refusal('exec = ["no-such-program"]'), /^2 .*no-such-program/);
});

test("limits bind memory, processes and temporary space", async (t) => {
  const world = new Shell(t);
  const greedy = [
    py("bytearray(200 << 20)"),
    "head -c 3M /dev/zero >/tmp/a && head -c 3M /dev/zero >/dev/shm/b",
    py(
      "import threading; threading.stack_size(1 << 16); e = threading.Event(); [threading.Thread(target=e.wait, daemon=True).start() for _ in range(40)]",
    ),
  ];
  assert.deepEqual(await world.working("", greedy), greedy);
  for (const [at, limit] of ['memory = "100MiB"', 'tmp = "4MiB"', "processes = 16"].entries()) {
    assert.deepEqual(
      await world.working(`limits = { ${limit} }`, greedy),
      greedy.filter((_, other) => other !== at),
      limit,
    );
  }
});

test("nothing outlives bulkhead, in either tier", async (t) => {
  const world = new Shell(t);
  world.policy(`[servers.namespaces]\ncommand = ["true"]\n[servers.landlock]\ncommand = ["true"]\n${landlockTier}`);
  const marker = `600.${process.pid}`;
  for (const name of ["namespaces", "landlock"]) {
    for (const end of ["stdin", "SIGTERM", "SIGKILL"]) {
      const child = world.spawn(["exec", name, "--", "sh", "-c", `(trap '' TERM HUP; setsid sleep ${marker} &); cat`]);
      await eventually(() => processesNamed(marker).length === 1);
      if (end === "stdin") child.stdin.end();
      else child.kill(end);
      await eventually(() => processesNamed(marker).length === 0);
    }
  }
  await world.output(["landlock"], "true");
  assert.deepEqual(fs.readdirSync(world.path("home/.local/state/bulkhead/scratch")), []);
  assert.deepEqual(fs.readdirSync(world.project), []);
});

test("signals are forwarded, and the exit code is the program's", async (t) => {
  const world = new Shell(t);
  const child = world.spawn(["exec", "--", "sh", "-c", "trap 'exit 7' TERM; echo ready >&2; sleep 600 & wait"]);
  await eventually(() => child.stderrText.includes("ready"));
  child.kill("SIGTERM");
  assert.equal((await child.ended).code, 7);
});

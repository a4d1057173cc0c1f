import assert from "node:assert/strict";
import { test } from "node:test";

import { Shell, simulate } from "../support/shell.js";
import { bulkhead } from "../support/world.js";

const landlockTier = 'isolation = "landlock"';

async function doctor(world, machine) {
  const { code, stdout } = await (machine
    ? world.run([machine, bulkhead, "doctor", "--json"], { program: simulate })
    : world.run(["doctor", "--json"]));
  const report = JSON.parse(stdout);
  return { code, ...report, ...Object.fromEntries(report.checks.map((check) => [check.id, check])) };
}

test("doctor says what this machine enforces", async (t) => {
  const world = new Shell(t);
  const report = await doctor(world);
  assert.deepEqual([report.code, report.version, report.ok, report.namespaces.status], [0, 1, true, "ok"]);
  assert.match(report["memory-limit"].detail, report.limits === "cgroup2" ? /^cgroup v2/ : /^RLIMIT_DATA/);
  assert.match((await world.run(["doctor"])).stdout, /"landlock" loses:\n {2}- `hosts`/);
  assert.ok(
    (await world.run(["doctor", "--apparmor"])).stdout.includes(
      `profile bulkhead "${bulkhead}" flags=(unconfined) {\n  userns,`,
    ),
  );
});

test("without user namespaces nothing runs, and the fix is named", async (t) => {
  const world = new Shell(t);
  const { code, stdout, stderr } = await world.exec([], ["echo", "ran"], { machine: "no-namespaces" });
  assert.deepEqual([code, stdout], [125, ""]);
  assert.match(stderr, /(--security-opt|apparmor_parser)[^]*isolation = "landlock"/);
  const report = await doctor(world, "no-namespaces");
  assert.deepEqual([report.code, report.namespaces.status, report["landlock-tier"].status], [1, "missing", "ok"]);
});

test("under AppArmor's rule the fix is the profile", async (t) => {
  const world = new Shell(t);
  const script =
    'mount -t tmpfs none /proc/sys/kernel && echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns && exec "$@"';
  const { code, stderr } = await world.run(
    ["-Urm", "sh", "-c", script, "-", simulate, "no-mounts", bulkhead, "exec", "--", "true"],
    { program: "unshare" },
  );
  assert.equal(code, 125);
  assert.match(stderr, /AppArmor.*doctor --apparmor.*apparmor_parser -r/);
});

test("under a container's masked /proc a sandbox starts, and sees no process", async (t) => {
  const world = new Shell(t);
  const key = world.write("home/key", "decoy");
  world.write("home/project/.git/config", "");
  // As a runtime does. The second user namespace locks the masks, and is not root.
  const mask = `mount --bind /dev/null /proc/keys && mount --bind -o ro /proc/sys /proc/sys &&
    exec unshare --map-user=1000 --map-group=1000 "$@"`;
  const masked = (...args) => world.run(["-Urm", "sh", "-c", mask, "-", ...args], { program: "unshare" });
  const allowed = [
    "echo x >made",
    "grep MemTotal /proc/meminfo",
    "node -e 'assert(os.cpus().length && process.memoryUsage())'",
  ];
  const refused = [
    `cat ${key}`,
    `cat /proc/${process.pid}/cmdline`,
    "ls /proc/self/fd",
    "unshare -U true",
    "echo [x] >>.git/config",
  ];
  const script = `${[...allowed, ...refused].map((command) => `(${command}) >/dev/null 2>&1; printf $(($? == 0))`).join("\n")}`;
  const confined = await masked(bulkhead, "exec", "--write", world.project, "--", "sh", "-c", script);
  assert.equal(confined.stdout, "11100000", confined.stderr);
  assert.equal((await masked("sh", "-c", script)).stdout, "11111111");
  assert.match((await masked(bulkhead, "doctor")).stdout, /partial +proc +this container masks/);
  assert.equal((await doctor(world)).proc.status, "ok");
});

test("the landlock tier confines where there are no user namespaces", async (t) => {
  const world = new Shell(t);
  const [key, note] = [world.write("home/key", "decoy"), world.write("home/docs/note", "text")];
  const connect = await world.listen(world.path("home/project/agent.sock"));
  await world.check(
    `${landlockTier}\nwrite = ["~/project"]\nread = ["~/docs"]`,
    {
      allowed: ["echo x >made", `cat ${note}`, "echo x >~/own", "mktemp", "node -e 'child_process.execSync(`true`)'"],
      refused: [
        `cat ${key}`,
        `ls ${world.home}`,
        `echo >>${note}`,
        `truncate -s1 ${note}`,
        connect,
        `cat /proc/${process.pid}/environ`,
        `prlimit --pid ${process.pid}`,
      ],
    },
    { machine: "no-namespaces" },
  );
});

test("the landlock tier refuses what it cannot enforce", async (t) => {
  const world = new Shell(t);
  const refusal = (keys) => world.refusal(`${landlockTier}\n${keys}`);
  assert.match(await refusal('hosts = ["example.com"]'), /^2 .*unfiltered/s);
  assert.match(await refusal('read = ["~"]'), /^2 .*bulkhead's own state/);
  world.mkdir("home/project/conf");
  assert.match(await refusal('write = ["~/project"]\nread = ["~/project/conf"]'), /^2 .*cannot make .*conf read-only/);
  world.write("home/.cargo/credentials.toml", "decoy");
  assert.match(await refusal('read = ["~/.cargo"]'), /^2 .*credentials.toml \(a credential\)/);
  world.write("home/project/.env", "decoy");
  assert.match(await refusal('read = ["~/project"]'), /^2 .*\.env.*unprotect/);
  assert.match(await refusal('read = ["~/project"]\nunprotect = [".env"]'), /^0 /);
  assert.match(await world.refusal(landlockTier, ["true"], { machine: "landlock=2" }), /^125 .*needs Landlock ABI 3/);
});

test("every Landlock ABI confines, and none at all stops the launch", async (t) => {
  const world = new Shell(t);
  const key = world.write("home/key", "decoy");
  const { landlock_abi: newest } = await doctor(world);
  for (let abi = 1; abi < newest; ++abi) {
    const commands = { allowed: ["echo x >made"], refused: [`cat ${key}`, "/usr/bin/true"] };
    await world.check('write = ["~/project"]\nexec = []', commands, { machine: `landlock=${abi}` });
  }
  const old = await doctor(world, "landlock=4");
  assert.deepEqual([old.code, old.landlock_abi, old["unix-sockets"].status], [0, 4, "partial"]);
  assert.match(old["unix-sockets"].detail, /later ones are not covered/);
  assert.match(await world.refusal([], ["true"], { machine: "landlock=0" }), /^125 .*no Landlock/);
});

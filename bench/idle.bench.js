import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { childrenOf, descendantsOf, statusOf } from "../tests/support/processes.js";
import { puppetWorld } from "../tests/support/puppet.js";
import { median } from "../tests/support/relay.js";
import { bulkhead, installed, node, World } from "../tests/support/world.js";

// bulkhead's confined processes cannot be dumped, so their memory is read from a user namespace that holds them.
const REPORT_PSS = `exec 3<&0; fifo=$1; shift; "$@" <&3 &
for pid in $(cat "$fifo"); do grep '^Pss:' /proc/$pid/smaps_rollup >&2; done; echo measured >&2; wait`;

async function besideIdleServer(world) {
  await world.run([world.path("pids")], { program: "mkfifo" });
  const server = [node, installed("@modelcontextprotocol/server-filesystem/dist/index.js"), world.project];
  const command = [bulkhead, "run", "--write", world.project, "--", ...server];
  const wire = world.wire(["-Ur", "sh", "-c", REPORT_PSS, "sh", world.path("pids"), ...command], {
    program: "unshare",
  });
  await wire.initialize();
  await wire.call("write_file", { path: `${world.project}/a.txt`, content: "some text ".repeat(100) });
  await wire.call("read_text_file", { path: `${world.project}/a.txt` });
  await sleep(2500);

  const monitor = childrenOf(wire.child.pid).find((pid) => statusOf(pid, "Name") === "bulkhead");
  const ours = [monitor, ...descendantsOf(monitor)].filter((pid) => !/node|MainThread/.test(statusOf(pid, "Name")));
  const threads = ours.flatMap((pid) => fs.readdirSync(`/proc/${pid}/task`));
  const switches = () => threads.reduce((sum, tid) => sum + Number(statusOf(tid, "voluntary_ctxt_switches")), 0);
  const before = switches();
  await sleep(10000);
  const wakeUps = switches() - before;

  fs.writeFileSync(world.path("pids"), ours.join(" "));
  while (!wire.child.stderrText.includes("measured")) await sleep(20);
  const sizes = [...wire.child.stderrText.matchAll(/^Pss:\s+(\d+)/gm)].map((match) => Number(match[1]));
  if (sizes.length !== ours.length) throw new Error(wire.child.stderrText);
  wire.child.stdin.end();
  await wire.child.ended;
  return { wakeUps, processes: ours.length, mib: sizes.reduce((a, b) => a + b) / 1024 };
}

async function idleCallMilliseconds(settings) {
  const world = puppetWorld(undefined, settings);
  const wire = world.wire(["run", "puppet"]);
  await wire.initialize();
  await wire.request("tools/list");
  const times = [];
  for (let call = 0; call < 15; call++) {
    await sleep(500);
    const start = performance.now();
    const { result } = await wire.call("echo", { call });
    times.push(performance.now() - start);
    if (!result || result.isError) throw new Error(wire.lines.at(-1));
  }
  await world.close();
  return median(times);
}

export default async () => {
  const world = new World();
  const idle = await besideIdleServer(world).finally(() => world.close());
  const extra = (await idleCallMilliseconds("fresh = true")) - (await idleCallMilliseconds(""));
  return [
    {
      name: `Memory (PSS) of bulkhead's ${idle.processes} processes beside an idle server`,
      unit: "MiB",
      ours: idle.mib,
      atMost: 10,
    },
    { name: "Their wake-ups in 10 idle seconds", unit: "", ours: idle.wakeUps, atMost: 0 },
    { name: "`fresh` call with a spare ready, over a normal call", unit: "ms", ours: extra, atMost: 5 },
  ];
};

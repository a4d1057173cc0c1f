// `serve` with shared state beside `serve` with local state and mcp-proxy, and what the database does for it.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { Replicas } from "../tests/support/replicas.js";
import { bearer, fixtureEntry, LegacyClient, startServe } from "../tests/support/serve.js";
import { World } from "../tests/support/world.js";
import { load, startProxy } from "./http-load.js";

const ROUNDS = 3;
const SECONDS = 2;
const SESSIONS = 50;

// For the estimate: what each of 10,000 users is taken to do in a busy hour, over 20 replicas.
const ASSUMED = { users: 10000, replicas: 20, privateCalls: 60, otherCalls: 60, sessions: 4 };

const median = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1];
const newKibibyte = () =>
  randomBytes(512)
    .toString("hex")
    .replace(/./g, (digit, at) => (at % 6 ? "etaoinshrdlucmfw"[parseInt(digit, 16)] : " "))
    .trim();

// The totals so far. The processor time is that of the server's running processes.
async function databaseWork(database) {
  const [commits, wal, pids] = (
    await database.sql(`SELECT pg_snapshot_xmax(pg_current_snapshot()), pg_current_wal_insert_lsn() - '0/0',
      (SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE pid <> pg_backend_pid())`)
  ).split("|");
  const milliseconds = (pid) => Number(fs.readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
  const running = pids.split(" ").filter((pid) => fs.existsSync(`/proc/${pid}`));
  return { commits: Number(commits), wal: Number(wal), cpu: running.reduce((sum, pid) => sum + milliseconds(pid), 0) };
}

// What the database does for each of the units that `work` says it did, its leases included.
async function costOf(database, work) {
  const before = await databaseWork(database);
  const units = await work();
  const after = await databaseWork(database);
  return Object.fromEntries(Object.keys(after).map((key) => [key, Math.max(0, after[key] - before[key]) / units]));
}

const costRows = (name, { commits, wal, cpu }) => [
  { name: `database, ${name}: commits`, ours: commits },
  { name: `database, ${name}: WAL`, unit: "bytes", ours: wal },
  { name: `database, ${name}: processor`, unit: "ms", ours: cpu },
];

export default async function measure() {
  const world = new World();
  try {
    const policy =
      fixtureEntry("echo", "legacy", "labels = []") + fixtureEntry("diary", "legacy", 'labels = ["private"]');
    const replicas = await Replicas.start(world, policy, {
      limits: "requests_per_minute = 100_000_000",
      postgres: { settings: { fsync: "on" } },
    });
    const { database, each } = replicas;
    const alone = await startServe(world, ["--url", replicas.origin]);
    const proxy = await startProxy(world);
    let users = 0;
    const open = async (at, name) =>
      new LegacyClient(at.url(name), bearer(await replicas.token(`user-${++users}`))).start();
    const [local, shared] = [await open(alone, "echo"), await open(each[0], "echo")];

    const texts = Array.from({ length: 6000 }, newKibibyte);
    let next = 0;
    // A new user each time, and few calls: one whose flow state is full would record nothing more.
    const loadPrivate = (session) =>
      load(session, SECONDS, { calls: 5000, textOf: () => texts[next++ % texts.length] });
    const rivals = {
      proxy: () => load(proxy, SECONDS),
      local: () => load(local, SECONDS),
      shared: () => load(shared, SECONDS),
      spread: () => load(shared, SECONDS, { origins: each.map(({ origin }) => origin) }),
      localPrivate: async () => loadPrivate(await open(alone, "diary")),
      sharedPrivate: async () => loadPrivate(await open(each[0], "diary")),
    };
    const rates = Object.fromEntries(Object.keys(rivals).map((name) => [name, []]));
    for (let round = 0; round <= ROUNDS; round++) {
      for (const [name, run] of Object.entries(rivals)) rates[name].push((await run()).rate);
    }
    const rate = (name) => median(rates[name].slice(1));
    const compare = (name, ours, baseline, baselineName, atLeast) => ({
      name: `shared state, ${name}`,
      unit: "calls/s",
      ours: rate(ours),
      baseline: rate(baseline),
      baselineName,
      atLeast,
    });

    const lease = await costOf(database, () => sleep(5000, 5 * each.length));
    const plain = await costOf(database, async () => (await load(shared, SECONDS)).calls);
    // One at a time, so that no two share a commit.
    const diary = await open(each[0], "diary");
    const recorded = await costOf(database, async () => {
      for (let call = 0; call < 500; call++) await diary.call("echo", newKibibyte());
      return 500;
    });
    const session = await costOf(database, async () => {
      for (let count = 0; count < SESSIONS; count++)
        await (await open(each[count % each.length], "diary")).call("echo", "hi");
      return SESSIONS;
    });
    const perSecond = (key) =>
      ASSUMED.replicas * lease[key] +
      (ASSUMED.users / 3600) *
        (ASSUMED.privateCalls * recorded[key] + ASSUMED.otherCalls * plain[key] + ASSUMED.sessions * session[key]);

    return [
      compare("at the user's replica", "shared", "local", "local state", 0.6),
      compare("at the user's replica", "shared", "proxy", "mcp-proxy", 5),
      compare("two calls in three forwarded", "spread", "local", "local state", 0.6),
      compare("two calls in three forwarded", "spread", "proxy", "mcp-proxy", 5),
      compare("1 KiB of new private text in each answer", "sharedPrivate", "localPrivate", "local state", 0.6),
      ...costRows("a replica's lease, each second", lease),
      ...costRows("a call with nothing to remember", plain),
      ...costRows("a call with 1 KiB of new private text", recorded),
      ...costRows("a new user's session and sandbox", session),
      ...costRows("ESTIMATE for 10,000 users, each second", {
        commits: perSecond("commits"),
        wal: perSecond("wal"),
        cpu: perSecond("cpu"),
      }),
    ];
  } finally {
    await world.close();
  }
}

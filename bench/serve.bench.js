// `serve`, with OAuth and every check on, beside mcp-proxy with neither, on the same stdio server.
import http from "node:http";

import { startIssuer } from "../tests/support/issuer.js";
import { bearer, fixtureEntry, LegacyClient, startServe } from "../tests/support/serve.js";
import { World } from "../tests/support/world.js";
import { load, startProxy } from "./http-load.js";

const ROUNDS = 3;
const SESSIONS = 200;
const CALLS_IN_SESSION = 20;

// Every session uses the same ids, so an answer in the wrong place would show.
async function wrongAnswers(sessions) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 2 * SESSIONS });
  const calls = Array.from({ length: CALLS_IN_SESSION }).flatMap((_, index) =>
    sessions.map(async (session, number) => {
      const [id, text] = [`call-${index}`, `session ${number}, call ${index}`];
      const reply = await session.call("echo", text, {}, { id, agent }).catch(() => ({}));
      return reply.id === id && reply.said === text;
    }),
  );
  return (await Promise.all(calls)).filter((right) => !right).length;
}

export default async function measure() {
  const world = new World();
  try {
    const issuer = await startIssuer(world);
    world.policy(
      `${fixtureEntry("echo", "legacy")}[serve.limits]\nrequests_per_minute = 100_000_000\n[auth]\nissuer = "${issuer.origin}"`,
    );
    const url = (await startServe(world)).url("echo");
    const signIn = async (sub) =>
      new LegacyClient(url, bearer(await issuer.sign({ aud: url, sub, scope: "mcp:echo" }))).start();

    const rivals = [await signIn("bench"), await startProxy(world)].map((session) => ({ session, runs: [] }));
    for (const { session } of rivals) await load(session, 2);
    for (let round = 0; round < ROUNDS; round++) {
      for (const { session, runs } of rivals) runs.push(await load(session, 2));
    }
    const compare = (key) => {
      const [ours, baseline] = rivals.map(
        ({ runs }) => runs.map((run) => run[key]).sort((a, b) => a - b)[(ROUNDS - 1) / 2],
      );
      return { ours, baseline, baselineName: "mcp-proxy" };
    };

    const sessions = await Promise.all(Array.from({ length: SESSIONS }, (_, number) => signIn(`user-${number % 20}`)));
    http.globalAgent.destroy();
    return [
      { name: "serve: calls a second", unit: "calls/s", ...compare("rate"), atLeast: 5 },
      { name: "serve: p99 latency", unit: "ms", ...compare("p99"), atMost: 1 },
      {
        name: `serve: lost or crossed answers in ${SESSIONS} sessions`,
        unit: "answers",
        ours: await wrongAnswers(sessions),
        atMost: 0,
      },
    ];
  } finally {
    await world.close();
  }
}

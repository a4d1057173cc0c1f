// Replicas of `bulkhead serve` on a real PostgreSQL, behind a real nginx that takes them in turn.
import crypto from "node:crypto";
import path from "node:path";

import { startIssuer } from "./issuer.js";
import { Postgres } from "./postgres.js";
import { listen } from "./remote.js";
import { ask, bearer, LegacyClient, ModernClient, startServe } from "./serve.js";
import { buildFolder, eventually } from "./world.js";

const ledgerServer = path.join(buildFolder, "ledger_server");

export const ledgerEntry = (world, name, more = "") => `[servers.${name}]
command = ${JSON.stringify([ledgerServer, path.join(world.mkdir("ledger"), "calls")])}
write = ["${world.path("ledger")}"]
undo = false
${more}
`;

// How often each text reached a server.
export function timesRun(world) {
  const times = new Map();
  for (const text of world.read("ledger/calls").split("\n")) times.set(text, (times.get(text) ?? 0) + 1);
  return times;
}

async function unusedPorts(world, count) {
  const holders = await Promise.all(Array.from({ length: count }, () => listen(world, () => {})));
  for (const holder of holders) holder.stop();
  return holders.map(({ port }) => Number(port));
}

// Nothing but what streams need: no affinity, and nginx's own rule of which requests it may try elsewhere.
async function startBalancer(world, port, ports) {
  const folder = world.mkdir("nginx");
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const settings = `daemon off; master_process off; pid nginx.pid; error_log stderr crit;
    events { worker_connections 16384; }
    http {
      access_log off; ${temporary.join(" ")}
      upstream replicas { ${ports.map((each) => `server 127.0.0.1:${each} max_fails=0;`).join(" ")} }
      server {
        listen 127.0.0.1:${port} backlog=4096;
        location / {
          proxy_pass http://replicas; proxy_set_header Host $host;
          proxy_http_version 1.1; proxy_buffering off; proxy_read_timeout 1h;
        }
      }
    }`;
  world.spawn(["-p", folder, "-e", "stderr", "-c", world.write("nginx/nginx.conf", settings)], {
    program: "/usr/sbin/nginx",
  });
}

export class Replicas {
  // `policy` needs no [auth]: every token of `issuer` may use every entry.
  static async start(world, policy, { count = 3, limits = "lease_seconds = 3", postgres, auth = "" } = {}) {
    const [issuer, database] = await Promise.all([startIssuer(world), Postgres.create(world, postgres)]);
    const [port, ...ports] = await unusedPorts(world, count + 1);
    const origin = `http://127.0.0.1:${port}`;
    world.policy(`${policy}\n[serve.limits]\n${limits}\n[auth]\nissuer = "${issuer.origin}"\n${auth}
[[auth.access]]\nscopes = ["all"]\nservers = ["*"]`);
    const keyFile = world.write("state-key", crypto.randomBytes(32).toString("hex"), 0o600);
    const replicas = Object.assign(new Replicas(), { world, issuer, database, origin, ports, keyFile, each: [] });
    await startBalancer(world, port, ports);
    await Promise.all(ports.map((_, index) => replicas.startOne(index)));
    await eventually(() => ask(`${origin}/readyz`, { method: "GET" }).catch(() => null));
    return replicas;
  }

  // Like a pod, each start has folders of its own, and so shares nothing but the policy and the database.
  environment(keyFile = this.keyFile) {
    const folder = (name) => this.world.mkdir(`machines/${crypto.randomUUID().slice(0, 8)}-${name}`);
    return {
      XDG_STATE_HOME: folder("state"),
      XDG_RUNTIME_DIR: folder("run"),
      BULKHEAD_STATE: this.database.url,
      BULKHEAD_STATE_KEY_FILE: keyFile,
    };
  }

  async startOne(index) {
    const args = ["--listen", `127.0.0.1:${this.ports[index]}`, "--url", this.origin, "--metrics", "127.0.0.1:0"];
    const env = this.environment();
    const replica = await startServe(this.world, args, { env });
    const [, metrics] = /metrics at (\S+)/.exec(replica.stderrText);
    replica.metric = async (name) =>
      Number(new RegExp(`^bulkhead_${name} (\\d+)`, "m").exec((await ask(metrics, { method: "GET" })).text)[1]);
    [, replica.link] = /reach this one at (\S+)/.exec(replica.stderrText);
    replica.env = env;
    await eventually(async () => (await ask(`${replica.origin}/readyz`, { method: "GET" })).status === 200);
    return (this.each[index] = replica);
  }

  // An operator's command, on a machine that runs no replica.
  run(args) {
    return this.world.run(args, { env: this.environment() });
  }

  token(sub, claims = {}) {
    const exp = Math.floor(Date.now() / 1000) + 3600;
    return this.issuer.sign({ aud: this.origin, sub, scope: "all", exp, ...claims });
  }

  // `at` is one replica, or else the balancer.
  url(name, at = undefined) {
    return `${at?.origin ?? this.origin}/mcp/${name}`;
  }

  async session(sub, name, { at, capabilities } = {}) {
    return new LegacyClient(this.url(name, at), bearer(await this.token(sub)), capabilities).start();
  }

  async modern(sub, name, { at, capabilities } = {}) {
    return new ModernClient(this.url(name, at), bearer(await this.token(sub)), capabilities);
  }
}

// The same client, sent to one replica from now on.
export function via(client, replica) {
  client.url = replica.origin + new URL(client.url).pathname;
  return client;
}

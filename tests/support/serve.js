// `bulkhead serve`, and clients for it.
import { execFileSync } from "node:child_process";
import http from "node:http";
import https from "node:https";
import path from "node:path";

import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { modernMeta } from "./wire.js";
import { eventually, fixture, node, textOf } from "./world.js";

const script = fixture("conformance-server.js");

export const fixtureEntry = (name, era = "both", more = "") =>
  `[servers.${name}]\ncommand = ${JSON.stringify([node, script, era])}\nread = ["${path.dirname(script)}"]\n${more}\n`;

// Starts it on a free port. The child gains `origin`, `port` and `url(name)`.
export async function startServe(world, args = [], options = {}) {
  const child = world.spawn(
    ["serve", ...(args.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"]), ...args],
    options,
  );
  const [, address] = await eventually(() => {
    if (child.exitCode !== null) throw new Error(child.stderrText);
    return /listening on (\S+)\n/.exec(child.stderrText);
  });
  child.origin = `${args.includes("--tls-key") ? "https" : "http"}://${address}`;
  child.port = Number(new URL(child.origin).port);
  child.url = (name) => `${child.origin}/mcp/${name}`;
  world.defer(() => child.kill() && child.ended);
  return child;
}

// Self-signed for 127.0.0.1, as key.pem and cert.pem in the project folder.
export function makeCertificate(world) {
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-keyout", "key.pem", "-out", "cert.pem"], {
    cwd: world.project,
    stdio: "ignore",
  });
  return { key: world.read("home/project/key.pem"), cert: world.read("home/project/cert.pem") };
}

// Resolves with the head. `messages` and `eventIds` fill as the body comes; `done` resolves at its end.
export function send(url, { method = "POST", headers, body, ...options } = {}) {
  const all = { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers };
  for (const name in all) if (all[name] === undefined) delete all[name];
  return new Promise((resolve, reject) => {
    const request = (url.startsWith("https") ? https : http).request(
      url,
      { method, headers: all, ...options },
      (response) => {
        const type = response.headers["content-type"]?.split(";")[0];
        const reply = { status: response.statusCode, headers: response.headers, text: "", messages: [], eventIds: [] };
        let rest = "";
        response.setEncoding("utf8").on("error", () => {});
        response.on("data", (piece) => {
          reply.text += piece;
          if (type !== "text/event-stream") return;
          const lines = (rest + piece).split("\n");
          rest = lines.pop();
          for (const line of lines) {
            if (line.startsWith("id: ")) reply.eventIds.push(line.slice(4));
            if (line.startsWith("data: {")) reply.messages.push(JSON.parse(line.slice(6)));
          }
        });
        reply.hangUp = () => request.destroy();
        reply.done = new Promise((finish) =>
          response.on("close", () => {
            if (type === "application/json") reply.messages.push(JSON.parse(reply.text));
            const { id, result, error } = reply.messages.at(-1) ?? {};
            finish(Object.assign(reply, { id, result, error, said: result?.content && textOf(result) }));
          }),
        );
        resolve(reply);
      },
    );
    request.on("error", reject).end(typeof body === "object" ? JSON.stringify(body) : body);
  });
}

export const ask = async (url, options) => (await send(url, options)).done;
export const bearer = (token) => ({ authorization: `Bearer ${token}` });

// A bare client of revision 2026-07-28.
export class ModernClient {
  nextId = 1;

  constructor(url, headers = {}, capabilities = {}) {
    Object.assign(this, { url, headers, capabilities });
  }

  open(method, params = {}, { id = this.nextId++, headers, ...options } = {}) {
    const mirrored = {
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": method,
      "mcp-name": params.name ?? params.uri ?? params.taskId,
    };
    const body = {
      jsonrpc: "2.0",
      id,
      method,
      params: { ...params, _meta: { ...modernMeta(this.capabilities), ...params._meta } },
    };
    return send(this.url, { headers: { ...mirrored, ...this.headers, ...headers }, body, ...options });
  }

  async request(...args) {
    return (await this.open(...args)).done;
  }

  call(name, text = undefined, more = {}, options = {}) {
    return this.request("tools/call", { name, arguments: { text }, ...more }, options);
  }

  async inspect(more, options) {
    return JSON.parse((await this.call("inspect", undefined, more, options)).result.content[0].text);
  }
}

// A bare client of the revisions that have sessions.
export class LegacyClient extends ModernClient {
  post(message, { headers, ...options } = {}) {
    const body = Array.isArray(message) ? message : { jsonrpc: "2.0", ...message };
    return send(this.url, { headers: { ...this.headers, ...headers }, body, ...options });
  }

  open(method, params, { id = this.nextId++, ...options } = {}) {
    return this.post({ id, method, params }, options);
  }

  listen(headers = {}) {
    return send(this.url, { method: "GET", headers: { ...this.headers, ...headers } });
  }

  async start(protocolVersion = "2025-11-25") {
    const clientInfo = { name: "test", version: "1.0.0" };
    const reply = await this.request("initialize", { protocolVersion, capabilities: this.capabilities, clientInfo });
    if (!reply.result) throw new Error(`${reply.status} ${reply.text}`);
    this.headers = {
      ...this.headers,
      "mcp-session-id": reply.headers["mcp-session-id"],
      "mcp-protocol-version": protocolVersion,
    };
    await (
      await this.post({ method: "notifications/initialized" })
    ).done;
    return this;
  }
}

// The official SDKs, not yet connected: version 1 speaks 2025-11-25, and version 2 is held to 2026-07-28.
export function sdkClient(world, version, url, { capabilities, ...options } = {}) {
  const info = { name: "test", version: "1.0.0" };
  const client =
    version === 1
      ? new Client(info, { capabilities })
      : new v2.Client(info, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } });
  const Transport = version === 1 ? StreamableHTTPClientTransport : v2.StreamableHTTPClientTransport;
  world.defer(() => client.close());
  return { client, newTransport: () => new Transport(new URL(url), options) };
}

export async function journalOf(world) {
  const { stdout } = await world.run(["log", "--json"]);
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

// Users of `serve` who have accounts of their own: an issuer that signs them in, and two servers.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

import { exportJWK, SignJWT } from "jose";
import Provider from "oidc-provider";

import { makeKey } from "./issuer.js";
import { listen, sendJson } from "./remote.js";
import { ask, bearer, sdkClient } from "./serve.js";
import { eventually, fixture, installed, node, root, textOf } from "./world.js";

// oidc-provider, on another site than `serve`. A browser is whoever its cookie `person` names.
export async function startSignIn(world, clients = () => []) {
  let held;
  const seen = [];
  const server = await listen(world, async (request, response) => {
    seen.push(Object.assign(request, { reply: response }));
    await held;
    if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
    const [, accountId] = /person=([^;]+)/.exec(request.headers.cookie);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addResourceScope(params.resource, params.scope);
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  const url = `http://localhost:${server.port}`;
  const key = await makeKey("RS256");
  const scope = "mcp:gitlab mcp:tracker mcp:keyed staff";
  const provider = new Provider(url, {
    jwks: { keys: [{ ...(await exportJWK(key.privateKey)), kid: key.kid }] },
    cookies: { keys: ["for tests"] },
    clients: clients(),
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: clients().length === 0 },
      resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope, accessTokenFormat: "jwt" }) },
    },
  });
  const token = (sub, aud, claims = {}) =>
    new SignJWT({ iss: url, sub, aud, scope, exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: key.alg, kid: key.kid, typ: "at+jwt" })
      .sign(key.privateKey);
  // It answers nothing until the function that this returns is called.
  const hold = () => {
    let release;
    held = new Promise((resolve) => (release = resolve));
    return release;
  };
  return { url, seen, token, hold, table: `[auth]\nissuer = "${url}"\n` };
}

// An API in GitLab's shape, which names its answer after the token's owner, and mcp-gitlab's entry for it.
export async function startGitlab(world) {
  const owners = new Map();
  const callers = [];
  const api = await listen(world, ({ headers }, response) => {
    const owner = owners.get(headers["private-token"] ?? headers.authorization?.split(" ")[1]);
    callers.push(owner);
    if (!owner) return sendJson(response, { message: "401 Unauthorized" }, 401);
    const group = { id: 1, path: "team", kind: "group", full_path: "team", parent_id: null, avatar_url: null };
    return sendJson(response, [{ ...group, name: owner, web_url: api.origin }]);
  });
  const folder = installed("@zereight/mcp-gitlab");
  const [script] = Object.values(JSON.parse(fs.readFileSync(path.join(folder, "package.json"))).bin);
  const host = `localhost:${api.port}`;
  return {
    callers,
    host,
    tokenOf(owner) {
      const token = `glpat-${randomBytes(10).toString("hex")}`;
      owners.set(token, owner);
      return token;
    },
    entry: (hosts = [host], name = "gitlab") => `[servers.${name}]
command = ${JSON.stringify([node, path.join(folder, script)])}
hosts = ${JSON.stringify(hosts)}
env = { GITLAB_API_URL = "http://${host}/api/v4" }
secrets.GITLAB_PERSONAL_ACCESS_TOKEN = { from = "user:gitlab", hosts = ${JSON.stringify(hosts)}, hint = "A token with <read_api>." }
`,
  };
}

export async function unusedPort(world) {
  const server = await listen(world, () => {});
  server.stop();
  return server.port;
}

// FastMCP with its own authorization server.
export async function startTracker(world) {
  const port = await unusedPort(world);
  const child = world.spawn([fixture("account_server.py"), port], {
    program: path.join(root, ".tools/python/bin/python"),
    env: { FASTMCP_CHECK_FOR_UPDATES: "off" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  await eventually(() => {
    if (child.exitCode !== null) throw new Error(child.stderrText);
    return child.stderrText.includes("Uvicorn running");
  }, 90);
  const tokens = async (method = "GET", query = "") =>
    (await fetch(`http://127.0.0.1:${port}/tokens${query}`, { method })).json();
  return { tokens, entry: `[servers.tracker]\nurl = "http://localhost:${port}/mcp"\nlogin = "user"\n` };
}

// One user, with a token for all that is served at `origin`.
export class User {
  static async of(world, issuer, origin, name, claims = undefined) {
    return Object.assign(new User(), {
      world,
      origin,
      name,
      headers: bearer(await issuer.token(name, origin, claims)),
    });
  }

  // The official SDK, connected to /mcp/SERVER or to /mcp.
  async connect(server, { version = 1, capabilities, prepare, at = this.origin } = {}) {
    const url = `${at}/mcp${server ? `/${server}` : ""}`;
    const options = { capabilities, requestInit: { headers: this.headers } };
    const { client, newTransport } = sdkClient(this.world, version, url, options);
    prepare?.(client);
    await client.connect(newTransport());
    client.say = (name) => client.callTool({ name, arguments: {} }).then(textOf, String);
    client.toolNames = async () => (await client.listTools()).tools.map((tool) => tool.name);
    return client;
  }

  async api(method, server = "", secrets = undefined, at = this.origin) {
    const url = `${at}/account/${server && `${server}/credentials`}`;
    const reply = await ask(url, { method, headers: this.headers, body: secrets && { secrets } });
    return Object.assign(reply, { json: reply.messages[0] });
  }
}

// Waits until the tool's answer matches.
export async function comesToSay(client, tool, pattern) {
  let said;
  await eventually(async () => pattern.test((said = await client.say(tool))), 60).catch(() => {
    throw new Error(`${tool} never matched ${pattern}; it last said: ${said}`);
  });
  return said;
}

// Mocks of hosted servers and their identity providers, under their real names in a make-believe internet
// (internet.js). Each has the metadata that its provider publishes, and refuses what that provider is known to.
import crypto from "node:crypto";

import { sendJson } from "./remote.js";

const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";
const digest = (algorithm, bytes) => crypto.createHash(algorithm).update(bytes).digest("base64url");
const withoutPort = (uri) => uri.replace(/:\d+/, "");
const withPkce = { code_challenge_methods_supported: ["S256"] };

export const TENANT = "11111111-2222-3333-4444-555555555555";
export const SECRET = "a decoy client secret";

function entra(listed = "organizations", url = "https://mcp.example.com/mcp", api = "api://tracker/mcp.use") {
  const base = (tenant) => `https://login.microsoftonline.com/${tenant}`;
  const document = (tenant) => [
    `${base(tenant)}/v2.0/.well-known/openid-configuration`,
    {
      issuer: `${base(tenant === TENANT ? tenant : "{tenantid}")}/v2.0`,
      authorization_endpoint: `${base(tenant)}/oauth2/v2.0/authorize`,
      token_endpoint: `${base(tenant)}/oauth2/v2.0/token`,
      device_authorization_endpoint: `${base(tenant)}/oauth2/v2.0/devicecode`,
      token_endpoint_auth_methods_supported: ["client_secret_post", "private_key_jwt", "client_secret_basic"],
      scopes_supported: ["openid", "profile", "email", "offline_access"],
    },
  ];
  return {
    url,
    listed: `${base(listed)}/v2.0`,
    documents: Object.fromEntries([document(TENANT), document("organizations")]),
    scopes: [api],
    redirects: (uri) => withoutPort(uri) === "http://localhost/callback",
    refuses(asked) {
      if (asked.resource) return "AADSTS9010010";
      if (asked.prompt === "consent") return "AADSTS90094";
      if (asked.grant_type === "client_credentials" && !asked.scope?.endsWith("/.default")) return "AADSTS1002012";
    },
    refreshes: (asked) => asked.scope?.includes("offline_access"),
    takesAssertion: ({ header, claims, endpoint, certificate }) =>
      claims.aud === endpoint && claims.nbf && certificate && header.x5t === digest("sha1", certificate.raw),
    device: { verification_uri: "https://microsoft.com/devicelogin" },
    declined: "authorization_declined",
  };
}

const keycloak = "https://sso.example.com/realms/staff";
const okta = "https://example.okta.com/oauth2/default";
const cognito = "https://cognito-idp.us-east-1.amazonaws.com/us-east-1_example";
const atlassianEndpoints = {
  issuer: "https://auth.atlassian.com",
  authorization_endpoint: "https://auth.atlassian.com/authorize",
  token_endpoint: "https://auth.atlassian.com/oauth/token",
  ...withPkce,
};

// `documents` are by URL. The other members are explained where mockProvider() uses them.
export const providers = {
  entra: entra(),
  azureDevOps: entra(TENANT, "https://mcp.dev.azure.com/example", "https://mcp.dev.azure.com/.default"),
  fabric: entra(
    "organizations",
    "https://api.fabric.microsoft.com/v1/mcp/core",
    "https://api.fabric.microsoft.com/.default",
  ),
  okta: {
    url: "https://mcp.example.com/mcp",
    listed: okta,
    documents: {
      [`${okta}/.well-known/openid-configuration`]: {
        issuer: okta,
        authorization_endpoint: `${okta}/v1/authorize`,
        token_endpoint: `${okta}/v1/token`,
        device_authorization_endpoint: `${okta}/v1/device/authorize`,
        registration_endpoint: "https://example.okta.com/oauth2/v1/clients",
        token_endpoint_auth_methods_supported: ["client_secret_basic", "client_secret_post", "private_key_jwt", "none"],
        scopes_supported: ["openid", "offline_access"],
        ...withPkce,
      },
    },
    scopes: ["mcp.use"],
    refusesRegistration: () => [403, { errorCode: "E0000005", errorSummary: "Invalid session" }],
    redirects: (uri) => uri === "http://127.0.0.1:8765/callback",
    refreshes: (asked) => asked.scope?.includes("offline_access"),
    takesAssertion: ({ header, claims, endpoint }) => claims.aud === endpoint && header.kid === "key-1",
    device: { verification_uri: "https://example.okta.com/activate" },
  },
  keycloak: {
    url: "https://mcp.example.com/mcp",
    listed: keycloak,
    documents: {
      [`${keycloak}/.well-known/openid-configuration`]: {
        issuer: keycloak,
        authorization_endpoint: `${keycloak}/protocol/openid-connect/auth`,
        token_endpoint: `${keycloak}/protocol/openid-connect/token`,
        device_authorization_endpoint: `${keycloak}/protocol/openid-connect/auth/device`,
        registration_endpoint: `${keycloak}/clients-registrations/openid-connect`,
        token_endpoint_auth_methods_supported: ["private_key_jwt", "client_secret_basic", "client_secret_post"],
        code_challenge_methods_supported: ["plain", "S256"],
        scopes_supported: ["openid", "offline_access"],
        authorization_response_iss_parameter_supported: true,
      },
    },
    scopes: ["mcp:tools"],
    refusesRegistration: (asked) =>
      asked.scope && [403, { error: "insufficient_scope", error_description: "Policy 'Allowed Client Scopes'" }],
    redirects: (uri) => withoutPort(uri) === "http://127.0.0.1/callback",
    refuses: (asked) => !asked.grant_type && !asked.code_challenge && "Missing parameter: code_challenge_method",
    device: { verification_uri: `${keycloak}/device` },
  },
  google: {
    url: "https://drivemcp.googleapis.com/mcp/v1",
    listed: "https://accounts.google.com/",
    documents: {
      "https://accounts.google.com/.well-known/openid-configuration": {
        issuer: "https://accounts.google.com",
        authorization_endpoint: "https://accounts.google.com/o/oauth2/v2/auth",
        token_endpoint: "https://oauth2.googleapis.com/token",
        device_authorization_endpoint: "https://oauth2.googleapis.com/device/code",
        token_endpoint_auth_methods_supported: ["client_secret_post", "client_secret_basic"],
        code_challenge_methods_supported: ["plain", "S256"],
        scopes_supported: ["openid", "email", "profile"],
        authorization_response_iss_parameter_supported: true,
      },
    },
    scopes: ["https://www.googleapis.com/auth/drive.file"],
    needsSecret: true,
    refuses: (asked) => asked.scope?.includes("offline_access") && "invalid_scope",
    refreshes: (asked) => asked.access_type === "offline" || !asked.response_type,
    device: { verification_url: "https://www.google.com/device" },
    pendingStatus: 428,
  },
  atlassian: {
    url: "https://mcp.atlassian.com/v1/mcp/authv2",
    listed: "https://auth.atlassian.com/AnAppId",
    documents: {
      "https://auth.atlassian.com/.well-known/oauth-authorization-server/AnAppId": {
        ...atlassianEndpoints,
        registration_endpoint: "https://auth.atlassian.com/AnAppId/dcr/register",
      },
      "https://auth.atlassian.com/.well-known/oauth-authorization-server": atlassianEndpoints,
    },
    scopes: ["read:jira-work", "offline_access"],
  },
  cognito: {
    url: "https://mcp.example.com/mcp",
    listed: cognito,
    documents: {
      [`${cognito}/.well-known/openid-configuration`]: {
        issuer: cognito,
        authorization_endpoint: "https://example.auth.us-east-1.amazoncognito.com/oauth2/authorize",
        token_endpoint: "https://example.auth.us-east-1.amazoncognito.com/oauth2/token",
        token_endpoint_auth_methods_supported: ["client_secret_basic", "client_secret_post"],
        scopes_supported: ["openid", "email", "phone", "profile"],
      },
    },
    scopes: ["openid", "https://mcp.example.com/mcp/use"],
    missingStatus: 400,
    redirects: (uri) => uri === "http://localhost:8765/callback",
    // A scope of one's own must belong to the resource server that `resource` names.
    refuses: (asked) =>
      asked.scope?.split(" ").some((scope) => scope !== "openid" && !scope.startsWith(`${asked.resource}/`)) &&
      "invalid_scope",
  },
  slack: {
    url: "https://mcp.slack.com/mcp",
    resource: "https://mcp.slack.com",
    listed: "https://mcp.slack.com",
    documents: {
      "https://mcp.slack.com/.well-known/oauth-authorization-server": {
        issuer: "https://mcp.slack.com",
        authorization_endpoint: "https://slack.com/oauth/v2_user/authorize",
        token_endpoint: "https://slack.com/api/oauth.v2.user.access",
        token_endpoint_auth_methods_supported: ["client_secret_post"],
        ...withPkce,
      },
    },
    scopes: ["search:read.public", "chat:write"],
    redirects: (uri) => uri === "http://localhost:3118/callback",
    send: (response, body) => sendJson(response, { ok: !body.error, ...body, token_type: "user" }),
  },
  notion: {
    url: "https://mcp.notion.com/mcp",
    listed: "https://mcp.notion.com",
    documents: {
      "https://mcp.notion.com/.well-known/oauth-authorization-server": {
        issuer: "https://mcp.notion.com",
        authorization_endpoint: "https://mcp.notion.com/authorize",
        token_endpoint: "https://mcp.notion.com/token",
        registration_endpoint: "https://mcp.notion.com/register",
        token_endpoint_auth_methods_supported: ["client_secret_basic", "client_secret_post", "none"],
        code_challenge_methods_supported: ["plain", "S256"],
      },
    },
    refuses: (asked) => asked.basic && asked.client_id && "Client must not use multiple authentication methods",
  },
  github: {
    url: "https://api.githubcopilot.com/mcp/",
    listed: "https://github.com/login/oauth",
    documents: {
      "https://github.com/.well-known/oauth-authorization-server/login/oauth": {
        issuer: "https://github.com/login/oauth",
        authorization_endpoint: "https://github.com/login/oauth/authorize",
        token_endpoint: "https://github.com/login/oauth/access_token",
        device_authorization_endpoint: "https://github.com/login/device/code",
        ...withPkce,
      },
    },
    scopes: ["repo", "read:org"],
    refuses: (asked) => asked.code && !asked.basic && !asked.client_secret && "incorrect_client_credentials",
    device: { verification_uri: "https://github.com/login/device" },
    // GitHub sends a form unless JSON is asked for. This does so always, as a proxy in front of it may cause.
    send: (response, body) =>
      response
        .writeHead(200, { "content-type": "application/x-www-form-urlencoded; charset=utf-8" })
        .end(new URLSearchParams(body).toString()),
  },
  figma: {
    url: "https://mcp.figma.com/mcp",
    listed: "https://api.figma.com",
    documents: {
      "https://api.figma.com/.well-known/oauth-authorization-server": {
        issuer: "https://api.figma.com",
        authorization_endpoint: "https://www.figma.com/oauth/mcp",
        token_endpoint: "https://api.figma.com/v1/oauth/token",
        registration_endpoint: "https://api.figma.com/v1/oauth/mcp/register",
        token_endpoint_auth_methods_supported: ["client_secret_basic", "client_secret_post"],
        ...withPkce,
      },
    },
    scopes: ["mcp:connect"],
    needsSecret: true,
    refusesRegistration: () => [403, "Forbidden"],
  },
};

export const providerHosts = [
  ...new Set([...JSON.stringify(providers).matchAll(/https:\/\/([\w.-]+)/g)].map(([, host]) => host)),
];

// One provider and its MCP server. Give `handle` to startSite(). `clients` are those registered by hand: each id
// with a `secret`, a `key` and its `certificate`, or neither.
export function mockProvider(shape, clients = {}) {
  const grants = new Map(); // What was asked for, by code, device code or refresh token.
  const tokens = new Set();
  const endpoints = (name) => Object.values(shape.documents).map((document) => document[name]);
  const [metadata] = Object.values(shape.documents);
  const resourceMetadata = `${new URL(shape.url).origin}/.well-known/oauth-protected-resource`;
  const remember = (asked) => {
    const value = crypto.randomUUID();
    grants.set(value, asked);
    return value;
  };
  const send = shape.send ?? sendJson;

  function authenticate(asked, endpoint) {
    if (asked.client_assertion) {
      const [header, claims, signature] = asked.client_assertion.split(".");
      const read = (part) => JSON.parse(Buffer.from(part, "base64url"));
      const client = clients[read(claims).sub] ?? {};
      const signed = crypto.verify("sha256", `${header}.${claims}`, client.key, Buffer.from(signature, "base64url"));
      return signed && shape.takesAssertion({ ...client, header: read(header), claims: read(claims), endpoint });
    }
    const methods = metadata.token_endpoint_auth_methods_supported;
    if (asked.basic && methods && !methods.includes("client_secret_basic")) return false;
    const [id, secret] = asked.basic ?? [asked.client_id, asked.client_secret];
    return clients[id] && !clients[id].key && clients[id].secret === secret && (secret || !shape.needsSecret);
  }

  function redeem(asked) {
    const value = asked.code ?? asked.device_code ?? asked.refresh_token;
    const grant = asked.grant_type === "client_credentials" ? {} : grants.get(value);
    if (!grant || (asked.code && grant.redirect_uri !== asked.redirect_uri)) return { error: "invalid_grant" };
    if (!asked.refresh_token && grant.code_challenge !== (asked.code_verifier && digest("sha256", asked.code_verifier)))
      return { error: "invalid_grant" };
    if (asked.grant_type === DEVICE_GRANT && mock.deviceAnswers.length > 0)
      return { error: mock.deviceAnswers.shift() };
    grants.delete(value);
    mock.granted.push(asked.grant_type);
    const access_token = crypto.randomUUID();
    tokens.add(access_token);
    const refreshes = value && (shape.refreshes?.(grant) ?? true);
    return {
      access_token,
      token_type: "Bearer",
      expires_in: 3600,
      ...(refreshes && { refresh_token: remember(grant) }),
    };
  }

  function answerClient(request, response, endpoint) {
    const asked = Object.fromEntries(new URLSearchParams(request.body));
    if (request.headers.authorization)
      asked.basic = atob(request.headers.authorization.slice(6)).split(":").map(decodeURIComponent);
    const refusal = shape.refuses?.(asked);
    if (refusal) return send(response, { error: "invalid_request", error_description: refusal }, 400);
    if (!authenticate(asked, endpoint)) return send(response, { error: "invalid_client" }, 401);
    if (endpoints("device_authorization_endpoint").includes(endpoint)) {
      const code = { device_code: remember(asked), user_code: "WDJB-MJHT", expires_in: 900, interval: 1 };
      return send(response, { ...code, ...shape.device }, 200);
    }
    const body = redeem(asked);
    const errorStatus = body.error === "authorization_pending" ? (shape.pendingStatus ?? 400) : 400;
    return send(response, body, body.error ? errorStatus : 200);
  }

  function register(asked, response) {
    const [status, refusal] = shape.refusesRegistration?.(asked) || [];
    if (status) return sendJson(response, refusal, status);
    const client_id = crypto.randomUUID();
    const client_secret = asked.token_endpoint_auth_method === "none" ? undefined : crypto.randomUUID();
    clients[client_id] = { secret: client_secret, redirects: asked.redirect_uris };
    return sendJson(response, { ...asked, client_id, client_secret }, 201);
  }

  function answerMcp(request, response) {
    if (!tokens.has(request.headers.authorization?.slice("Bearer ".length)))
      return response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${resourceMetadata}"` }).end();
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = JSON.parse(request.body);
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: {
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "m", version: "1" },
      },
      "tools/list": { tools: [{ name: "whoami", description: "A tool.", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "signed in" }] },
    }[method];
    return sendJson(response, {
      jsonrpc: "2.0",
      id,
      ...(result ? { result } : { error: { code: -32601, message: "no" } }),
    });
  }

  const mock = {
    granted: [], // The type of each grant that got a token.
    deviceAnswers: [], // The errors that the next polls get.
    expireTokens: () => tokens.clear(),

    // The user's visit to the authorization endpoint. Returns the address that the browser is sent back to.
    authorize(address) {
      const url = new URL(address);
      const asked = Object.fromEntries(url.searchParams);
      const client = clients[asked.client_id];
      if (!endpoints("authorization_endpoint").includes(url.origin + url.pathname) || !client)
        throw new Error(`no such page or client: ${address}`);
      if (!(client.redirects?.includes(asked.redirect_uri) ?? shape.redirects?.(asked.redirect_uri) ?? true))
        throw new Error(`the redirect ${asked.redirect_uri} is not registered`);
      const refusal = shape.refuses?.(asked);
      const answer = refusal ? { error: "invalid_request", error_description: refusal } : { code: remember(asked) };
      if (metadata.authorization_response_iss_parameter_supported) answer.iss = metadata.issuer;
      return `${asked.redirect_uri}?${new URLSearchParams({ ...answer, state: asked.state })}`;
    },

    handle(request, response) {
      const url = `https://${request.headers.host}${request.url}`;
      if (url === shape.url) return answerMcp(request, response);
      if (url === resourceMetadata) {
        const resource = shape.resource ?? shape.url;
        return sendJson(response, { resource, authorization_servers: [shape.listed], scopes_supported: shape.scopes });
      }
      if (shape.documents[url]) return sendJson(response, shape.documents[url]);
      if (endpoints("registration_endpoint").includes(url)) return register(JSON.parse(request.body), response);
      if ([...endpoints("token_endpoint"), ...endpoints("device_authorization_endpoint")].includes(url))
        return answerClient(request, response, url);
      return response.writeHead(shape.missingStatus ?? 404).end();
    },
  };
  return mock;
}

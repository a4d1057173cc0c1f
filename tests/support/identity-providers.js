// Mocks of Entra, Okta and Keycloak, in the shapes that they publish. Each refuses what the real one is known to refuse.
import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";

import { decodeJwt, SignJWT } from "jose";

import { makeKey } from "./issuer.js";
import { listen, sendJson } from "./remote.js";

const OIDC_SCOPES = ["openid", "profile", "email", "offline_access"];

// `issuer` and the endpoints are paths. `refuse` sees each authorization and token request. `claims` makes a token.
export const SHAPES = {
  entra: {
    hosts: ["https://login.microsoftonline.com", "https://sts.windows.net"],
    issuer: "/TENANT_ID/v2.0",
    endpoints: {
      authorization_endpoint: "/TENANT_ID/oauth2/v2.0/authorize",
      token_endpoint: "/TENANT_ID/oauth2/v2.0/token",
      jwks_uri: "/TENANT_ID/discovery/v2.0/keys",
    },
    client: "CLIENT_ID",
    scopes: ["api://API_ID/mcp", "api://API_ID/write"],
    refreshScope: "offline_access",
    refuse: (asked, headers) =>
      (asked.resource && "AADSTS9010010: the resource parameter does not match the requested scopes") ||
      (asked.prompt === "consent" && "AADSTS90094: an administrator's permission is required") ||
      (asked.response_type && !asked.scope && "AADSTS900144: the request must contain scope") ||
      (asked.client_secret && "AADSTS700025: the client is public") ||
      (asked.grant_type &&
        headers.origin &&
        "AADSTS9002326: cross-origin redemption is only for single-page applications"),
    claims: ({ origin, issuer, v1, role }, scopes) => ({
      ...(v1
        ? { ver: "1.0", iss: `${origin}/TENANT_ID/`, aud: "api://API_ID", appid: "CLIENT_ID" }
        : { ver: "2.0", iss: issuer, aud: "API_ID", azp: "CLIENT_ID" }),
      sub: crypto.randomUUID(),
      oid: "user-1",
      tid: "TENANT_ID",
      scp: scopes.flatMap((scope) => scope.split("api://API_ID/").slice(1)).join(" "),
      roles: [role],
    }),
  },
  okta: {
    hosts: ["https://example.okta.com"],
    issuer: "/oauth2/SERVER_ID",
    endpoints: {
      authorization_endpoint: "/oauth2/SERVER_ID/v1/authorize",
      token_endpoint: "/oauth2/SERVER_ID/v1/token",
      jwks_uri: "/oauth2/SERVER_ID/v1/keys",
      registration_endpoint: "/oauth2/v1/clients",
    },
    metadata: { code_challenge_methods_supported: ["S256"] },
    header: { typ: undefined },
    client: "CLIENT_ID",
    scopes: ["mcp"],
    refreshScope: "offline_access",
    refuse: (asked) =>
      asked.response_type &&
      ((!asked.state && "the authorization request has an invalid state") ||
        (!asked.scope && "the authorization server has no default scopes")),
    claims: ({ issuer, audience, role }, scopes) => ({
      ver: 1,
      iss: issuer,
      aud: audience,
      cid: "CLIENT_ID",
      uid: "user-1",
      sub: "alice@example.com",
      scp: scopes,
      groups: ["Everyone", `${role}s`],
    }),
  },
  keycloak: {
    hosts: ["https://sso.example.com"],
    issuer: "/realms/REALM",
    endpoints: {
      authorization_endpoint: "/realms/REALM/protocol/openid-connect/auth",
      token_endpoint: "/realms/REALM/protocol/openid-connect/token",
      introspection_endpoint: "/realms/REALM/protocol/openid-connect/token/introspect",
      jwks_uri: "/realms/REALM/protocol/openid-connect/certs",
      registration_endpoint: "/realms/REALM/clients-registrations/openid-connect",
    },
    metadata: {
      code_challenge_methods_supported: ["plain", "S256"],
      authorization_response_iss_parameter_supported: true,
    },
    client: "mcp-clients",
    scopes: ["mcp"],
    refuse: () => false,
    claims: ({ issuer, audience, role }, scopes) => ({
      iss: issuer,
      aud: scopes.includes("mcp") ? [audience, "bulkhead", "account"] : "account",
      typ: "Bearer",
      azp: "mcp-clients",
      sub: "user-1",
      scope: [...scopes, "profile", "email"].join(" "),
      realm_access: { roles: ["default-roles-realm", role.toLowerCase()] },
    }),
  },
};

// Its one user is signed in and has the `role`. Set `audience` to the origin of `serve`, as an administrator would.
export async function startIdentityProvider(world, name) {
  const shape = SHAPES[name];
  const key = await makeKey("RS256");
  const grants = new Map();
  const remember = (grant) => {
    const handle = crypto.randomUUID();
    grants.set(handle, grant);
    return handle;
  };
  const problemWith = (asked, headers) =>
    shape.refuse(asked, headers) ||
    (asked.client_id !== shape.client && "unknown client") ||
    (asked.grant_type !== "refresh_token" &&
      asked.redirect_uri !== `${mock.audience}/oauth/callback` &&
      "unregistered redirect URI") ||
    (asked.scope?.split(" ").some((scope) => ![...shape.scopes, ...OIDC_SCOPES].includes(scope)) && "unknown scope");

  const pages = {
    jwks_uri: (response) => sendJson(response, { keys: [{ ...key.jwk, use: "sig" }] }),
    registration_endpoint: (response) => sendJson(response, { error: "insufficient_scope" }, 403),
    authorization_endpoint(response, asked, headers) {
      const problem = problemWith(asked, headers);
      if (problem) return response.writeHead(400).end(problem);
      const answer = new URLSearchParams({ code: remember(asked), state: asked.state });
      if (shape.metadata?.authorization_response_iss_parameter_supported) answer.set("iss", mock.issuer);
      return response.writeHead(302, { location: `${asked.redirect_uri}?${answer}` }).end();
    },
    async token_endpoint(response, asked, headers) {
      const grant = grants.get(asked.code ?? asked.refresh_token);
      grants.delete(asked.code ?? asked.refresh_token);
      const challenge = createHash("sha256")
        .update(asked.code_verifier ?? "")
        .digest("base64url");
      const problem = problemWith(asked, headers) || !grant || (asked.code && challenge !== grant.code_challenge);
      if (problem) return sendJson(response, { error: "invalid_grant", error_description: `${problem}` }, 400);
      const scopes = grant.scope?.split(" ") ?? [];
      const lasting = !shape.refreshScope || scopes.includes(shape.refreshScope);
      mock.grantTypes.push(asked.grant_type);
      return sendJson(response, {
        token_type: "Bearer",
        expires_in: 600,
        scope: grant.scope,
        access_token: await mock.sign(scopes),
        refresh_token: lasting ? remember(grant) : undefined,
      });
    },
    introspection_endpoint(response, { token }, headers) {
      if (headers.authorization !== `Basic ${btoa("bulkhead:decoy-secret")}`) return sendJson(response, {}, 401);
      const claims = decodeJwt(token);
      const active = !mock.revoked && claims.aud.includes("bulkhead");
      return sendJson(response, active ? { ...claims, active, token_type: claims.typ } : { active });
    },
  };

  const mock = await listen(world, async (request, response) => {
    const url = new URL(request.url, mock.origin);
    if (url.pathname === `${shape.issuer}/.well-known/openid-configuration`) {
      const endpoints = Object.entries(shape.endpoints).map(([member, path]) => [member, mock.origin + path]);
      return sendJson(response, {
        issuer: mock.issuer,
        ...Object.fromEntries(endpoints),
        response_types_supported: ["code", "id_token"],
        subject_types_supported: ["pairwise"],
        id_token_signing_alg_values_supported: ["RS256"],
        ...shape.metadata,
      });
    }
    const page = pages[Object.keys(shape.endpoints).find((member) => shape.endpoints[member] === url.pathname)];
    if (!page) return response.writeHead(404).end();
    const asked = new URLSearchParams(request.method === "POST" ? await text(request) : url.search);
    return page(response, Object.fromEntries(asked), request.headers);
  });
  return Object.assign(mock, {
    issuer: mock.origin + shape.issuer,
    role: "Maintainer",
    grantTypes: [],
    sign: (scopes, more) =>
      new SignJWT({ jti: crypto.randomUUID(), ...shape.claims(mock, scopes), ...more })
        .setIssuedAt()
        .setExpirationTime("10m")
        .setProtectedHeader({ alg: "RS256", kid: key.kid, typ: "JWT", ...shape.header })
        .sign(key.privateKey),
  });
}

// Signs in as a browser would, agreeing to bulkhead's page, and returns the address that the client is sent.
export async function signIn(url) {
  const callback = new URL(url).searchParams.get("redirect_uri");
  const cookies = new Map();
  while (!url.startsWith(callback)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    let response = await fetch(url, { redirect: "manual", headers });
    const page = await response.text();
    if (page.includes("<form"))
      response = await fetch(url, { method: "POST", redirect: "manual", headers: { origin: new URL(url).origin } });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    if (!response.headers.has("location")) throw new Error(`${url} ended with ${response.status}: ${page}`);
    url = new URL(response.headers.get("location"), url).href;
  }
  return new URL(url);
}

export const REDIRECT = "http://127.0.0.1:1/callback"; // Never visited.

// What an application gives the TypeScript SDK: storage, and a browser.
export function application({ clientInformation, dpop } = {}) {
  const kept = { clientInformation };
  const app = {
    redirectUrl: REDIRECT,
    clientMetadata: { redirect_uris: [REDIRECT], grant_types: ["authorization_code", "refresh_token"] },
    redirectToAuthorization: async (url) => (app.returned = (await signIn(url.href)).searchParams),
    dpop: dpop && (() => dpop),
  };
  for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
    app[name] = () => kept[name];
    app[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => (kept[name] = value);
  }
  return app;
}

// An issuer that signs whatever a test asks for. Its `keys` are those that it publishes, and `answers` has what it
// says about each opaque token.
import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";

import { exportJWK, generateKeyPair, SignJWT } from "jose";

import { listen, sendJson } from "./remote.js";

export async function makeKey(alg = "ES256", kid = crypto.randomUUID()) {
  const { privateKey, publicKey } = await generateKeyPair(alg, { extractable: true });
  return { alg, kid, privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

// The headers of a POST with a DPoP-bound token.
export async function prove(key, htu, token) {
  const ath = createHash("sha256").update(token).digest("base64url");
  const dpop = await new SignJWT({ htm: "POST", htu, jti: crypto.randomUUID(), ath })
    .setIssuedAt()
    .setProtectedHeader({ alg: key.alg, typ: "dpop+jwt", jwk: key.jwk })
    .sign(key.privateKey);
  return { authorization: `DPoP ${token}`, dpop };
}

export async function startIssuer(world, tls = undefined) {
  const issuer = await listen(
    world,
    async (request, response) => {
      if (issuer.down) return response.writeHead(503).end();
      if (request.url === "/introspect") {
        const token = new URLSearchParams(await text(request)).get("token");
        issuer.asked.push(token);
        return sendJson(response, (await issuer.answers[token]) ?? { active: false });
      }
      if (request.url !== "/keys")
        return sendJson(response, { issuer: issuer.origin, jwks_uri: `${issuer.origin}/keys` });
      issuer.fetches++;
      return sendJson(response, { keys: issuer.keys.map((key) => key.jwk) });
    },
    tls,
  );
  Object.assign(issuer, { fetches: 0, answers: {}, asked: [] });
  issuer.keys = [await makeKey()];
  issuer.sign = (claims, { key = issuer.keys[0], header } = {}) =>
    new SignJWT({ iss: issuer.origin, sub: "alice", exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: key.alg, kid: key.kid, typ: "at+jwt", ...header })
      .sign(key.privateKey);
  return issuer;
}

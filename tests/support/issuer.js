// An issuer that signs whatever a test asks for. Its `keys` are those that it publishes.
import { exportJWK, generateKeyPair, SignJWT } from "jose";

import { listen, sendJson } from "./remote.js";

export async function makeKey(alg = "ES256", kid = crypto.randomUUID()) {
  const { privateKey, publicKey } = await generateKeyPair(alg, { extractable: true });
  return { alg, kid, privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

export async function startIssuer(world, tls = undefined) {
  const issuer = await listen(
    world,
    (request, response) => {
      if (issuer.down) return response.writeHead(503).end();
      if (request.url !== "/keys")
        return sendJson(response, { issuer: issuer.origin, jwks_uri: `${issuer.origin}/keys` });
      issuer.fetches++;
      return sendJson(response, { keys: issuer.keys.map((key) => key.jwk) });
    },
    tls,
  );
  issuer.fetches = 0;
  issuer.keys = [await makeKey()];
  issuer.sign = (claims, { key = issuer.keys[0], header } = {}) =>
    new SignJWT({ iss: issuer.origin, sub: "alice", exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: key.alg, kid: key.kid, typ: "at+jwt", ...header })
      .sign(key.privateKey);
  return issuer;
}

// Machines that share a database and a key, and nothing else.
import crypto from "node:crypto";

import { Postgres } from "./postgres.js";
import { World } from "./world.js";

export const newKey = () => crypto.randomBytes(32).toString("base64");

// One server for a file's tests. Each call of the function that it returns makes an empty database there.
export function sharePostgres(test, options = {}) {
  const host = new World();
  const started = Postgres.create(host, options);
  test.after(() => host.close());
  return async (world) => {
    const server = await started;
    const name = `d${crypto.randomBytes(6).toString("hex")}`;
    await server.sql(`CREATE DATABASE ${name}`);
    const key = newKey();
    const shared = { BULKHEAD_STATE: server.urlOf(name), BULKHEAD_STATE_KEY_FILE: world.write("keys/key", `${key}\n`) };
    return {
      server,
      key,
      url: shared.BULKHEAD_STATE,
      keyFile: shared.BULKHEAD_STATE_KEY_FILE,
      sql: (statements) => server.sql(statements, name),
      dump: () => server.dump(name),
      // The variables of a machine with folders of its own.
      machine: (label) => ({
        ...shared,
        XDG_STATE_HOME: world.mkdir(`${label}/state`),
        XDG_RUNTIME_DIR: world.mkdir(`${label}/run`),
      }),
    };
  };
}

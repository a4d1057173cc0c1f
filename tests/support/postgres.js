import assert from "node:assert/strict";
import crypto from "node:crypto";
import fs from "node:fs";
import net from "node:net";

import { eventually } from "./world.js";

const program = (name) => `/usr/lib/postgresql/${fs.readdirSync("/usr/lib/postgresql").at(-1)}/bin/${name}`;

async function unusedPort() {
  const server = net.createServer();
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

// A real PostgreSQL on 127.0.0.1, with the user "tester", until the world closes.
export class Postgres {
  #server;
  #frozen = [];

  // `settings` are the server's own, such as { fsync: "on" }.
  static async create(world, { password = `pw-${crypto.randomUUID()}`, port, settings = {} } = {}) {
    const database = Object.assign(new Postgres(), { world, password, port: port ?? (await unusedPort()) });
    database.settings = { fsync: "off", ...settings };
    database.folder = world.path(`database-${database.port}`);
    const passwordFile = world.write("password", password);
    const made = await world.run(
      ["-D", database.folder, "-U", "tester", "-A", "scram-sha-256", "--no-sync", "--pwfile", passwordFile],
      { program: program("initdb") },
    );
    assert.equal(made.code, 0, made.stderr);
    await database.start();
    return database;
  }

  get url() {
    return this.urlOf("postgres");
  }

  urlOf(name) {
    return `postgresql://tester:${encodeURIComponent(this.password)}@127.0.0.1:${this.port}/${name}`;
  }

  async start() {
    const settings = Object.entries(this.settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    const server = this.world.spawn(["-D", this.folder, "-h", "127.0.0.1", "-p", this.port, "-k", "", ...settings], {
      program: program("postgres"),
    });
    this.#server = server;
    this.world.defer(() => this.stop("SIGQUIT"));
    await eventually(() => server.stderrText.includes("ready to accept connections") || server.exitCode !== null, 60);
    assert.equal(server.exitCode, null, server.stderrText);
  }

  // SIGINT is an orderly shutdown, and SIGQUIT is as good as a crash.
  async stop(signal = "SIGINT") {
    this.thaw();
    this.#server.kill(signal);
    await this.#server.ended;
  }

  async restart(signal) {
    await this.stop(signal);
    await this.start();
  }

  // Connections stay open, and nothing answers.
  freeze() {
    const { pid } = this.#server;
    process.kill(pid, "SIGSTOP");
    const children = fs.readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
    this.#frozen = [pid, ...children.map(Number)];
    for (const each of this.#frozen) process.kill(each, "SIGSTOP");
  }

  thaw() {
    for (const each of this.#frozen.splice(0).reverse()) process.kill(each, "SIGCONT");
  }

  // What psql prints: a line for each row, with "|" between the columns.
  sql(statements, name = "postgres") {
    return this.#client("psql", ["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements, this.urlOf(name)]);
  }

  dump(name = "postgres") {
    return this.#client("pg_dump", [this.urlOf(name)]);
  }

  async #client(name, args) {
    const { code, stdout, stderr } = await this.world.run(args, { program: program(name) });
    assert.equal(code, 0, stderr);
    return stdout.trim();
  }
}

// On localhost:5432.
export const startPostgres = (world, password) => Postgres.create(world, { password, port: 5432 });

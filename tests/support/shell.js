// Running shell and Python snippets in a sandbox, and the same ones outside it as a control.
import assert from "node:assert/strict";
import net from "node:net";
import path from "node:path";

import { World, buildFolder, bulkhead } from "./world.js";

export const simulate = path.join(buildFolder, "simulate");
export const python = "/usr/bin/python3";

export class Shell extends World {
  #entries = 0;

  // `grants` is a list of options, or the TOML of a new entry. `machine` is one that `simulate` knows.
  exec(grants, command, { machine, ...options } = {}) {
    if (typeof grants === "string") {
      const name = `entry${++this.#entries}`;
      this.policy(`[servers.${name}]\ncommand = ["true"]\n${grants}`);
      grants = [name];
    }
    const args = ["exec", ...grants, "--", ...command];
    return machine
      ? this.run([machine, bulkhead, ...args], { program: simulate, ...options })
      : this.run(args, options);
  }

  async output(grants, script, options) {
    const { code, stdout, stderr } = await this.exec(grants, ["sh", "-c", script], options);
    assert.equal(code, 0, `${script}\n${stdout}${stderr}`);
    return stdout.trim();
  }

  // Which of the commands succeed in one sandbox, or unconfined if `grants` is null.
  async working(grants, commands, options) {
    const script = `${commands.map((command, at) => `(${command}) >/dev/null 2>&1 && echo ${at}`).join("\n")}\ntrue`;
    const printed =
      grants === null
        ? (await this.run(["-c", script], { program: "sh", ...options })).stdout
        : await this.output(grants, script, options);
    return printed
      .split("\n")
      .filter(Boolean)
      .map((at) => commands[at]);
  }

  // Each of `refused` fails in the sandbox and then works outside it; each of `allowed` works inside.
  async check(grants, { allowed = [], refused = [] }, options = {}) {
    assert.deepEqual(await this.working(grants, [...allowed, ...refused], options), allowed);
    assert.deepEqual(await this.working(null, refused, { cwd: options.cwd, env: options.env }), refused, "the control");
  }

  async refusal(grants, command = ["true"], options = {}) {
    const { code, stderr } = await this.exec(grants, command, options);
    return `${code} ${stderr}`;
  }

  // A decoy service. Returns the command that connects to it.
  async listen(address) {
    const server = net.createServer((socket) => socket.on("error", () => {}).destroy());
    await new Promise((resolve) => server.listen(address, resolve));
    this.defer(() => server.close());
    if (typeof address !== "string")
      return `${python} -Sc 'import socket; socket.create_connection(("127.0.0.1", ${server.address().port}))'`;
    return `${python} -Sc 'import socket; socket.socket(socket.AF_UNIX).connect("${address.replace("\0", "\\0")}")'`;
  }
}

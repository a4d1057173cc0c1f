// Trying file operations in a sandbox and outside it, and looking at what they left.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";

import { descendantsOf } from "./processes.js";
import { Shell, python, simulate } from "./shell.js";
import { bulkhead, fixture, installed, node, textOf } from "./world.js";

export const WRITES = 'write = ["~/project"]';

// The command for a script in tests/fixtures. It needs no grant.
export const pythonFixture = (name) => [python, "-ISc", fs.readFileSync(fixture(name), "utf8")];

// Type, mode and content of each path below `folder`, and any of "attributes", "links" and "times". As root of a user
// namespace it reads closed folders without changing their mode.
export function treeOf(folder, ...details) {
  const words = ["--map-root-user", ...pythonFixture("list_tree.py"), folder, ...details];
  return JSON.parse(execFileSync("unshare", words, { maxBuffer: 1 << 28 }));
}

// `files` maps a name to its text, to { link: target }, or to null for a folder.
export function layOut(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(folder, name);
    fs.mkdirSync(content === null ? file : path.dirname(file), { recursive: true });
    if (typeof content === "string")
      fs.writeFileSync(file, content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
    else if (content) fs.symlinkSync(content.link, file);
  }
  return folder;
}

// The commands with which the notices of an unfinished checkout say to look at it, and to finish it.
export function checkoutAdvice(said) {
  const all = (pattern) => [...said.matchAll(pattern)].map((match) => match[1]).join("\n");
  return { look: all(/would arrive: `([^`]+)`/g), finish: all(/trust it: `([^`]+)`/g) };
}

// The inotify watches of a process and its descendants. bulkhead's processes cannot be dumped, so `pid` must have been
// started by `unshare --map-root-user`, whose root may look into them.
export function watchesOf(pid) {
  const folders = [pid, ...descendantsOf(pid)].map((each) => `/proc/${each}/fdinfo`);
  const count = 'for folder; do ls "$folder" >/dev/null || exit; cat "$folder"/* 2>/dev/null || true; done';
  const words = ["--user", "--preserve-credentials", `--target=${pid}`, "sh", "-c", count, "-", ...folders];
  return String(execFileSync("nsenter", words, { maxBuffer: 1 << 28 })).match(/^inotify wd:/gm)?.length ?? 0;
}

export class FilesWorld extends Shell {
  #entries = [];

  // Adds an entry to the policy, and returns its name.
  addEntry(keys, command = ["true"]) {
    const name = `files${this.#entries.length + 1}`;
    this.#entries.push(`[servers.${name}]\ncommand = ${JSON.stringify(command)}\n${keys}`);
    this.policy(this.#entries.join("\n"));
    return name;
  }

  // A scratch folder for large trees, which a disk takes long over.
  inMemory() {
    const folder = fs.mkdtempSync("/dev/shm/bulkhead-e2e.");
    this.defer(() => fs.rmSync(folder, { recursive: true }));
    return folder;
  }

  emptyProject() {
    execFileSync("chmod", ["-R", "u+rwX", this.project]);
    for (const name of fs.readdirSync(this.project, "buffer"))
      fs.rmSync(Buffer.concat([Buffer.from(`${this.project}/`), name]), { recursive: true });
  }

  // The words that run a command in the sandbox of an entry with these keys, or unconfined if they are null.
  confine(keys, command, machine) {
    if (keys === null) return command;
    return [...(machine ? [simulate, machine] : []), bulkhead, "exec", this.addEntry(keys), "--", ...command];
  }

  // Runs a command to its end, which must be a good one, and returns its output.
  async complete(keys, command, options) {
    const [program, ...words] = this.confine(keys, command);
    const { code, stdout, stderr } = await this.run(words, { program, ...options });
    assert.equal(code, 0, `${keys === null ? "unconfined" : "confined"}: ${stdout}${stderr}`);
    return stdout.trimEnd();
  }

  outside(script, options) {
    return this.complete(null, ["bash", "--norc", "-euc", script], options);
  }

  // Starts tests/fixtures/file_calls.py. The child gains `attempt(source)`, which gives "ended" once it has.
  async caller(keys, { machine, prefix = [], ...options } = {}) {
    const [program, ...words] = [...prefix, ...this.confine(keys, pythonFixture("file_calls.py"), machine)];
    const child = this.spawn(words, { program, ...options });
    const answers = readline.createInterface(child.stdout)[Symbol.asyncIterator]();
    child.attempt = async (source) => {
      child.stdin.write(`${JSON.stringify(source)}\n`);
      const { value, done } = await answers.next();
      return done ? "ended" : JSON.parse(value);
    };
    // What each gives, by its source.
    child.attemptEach = async (sources) => {
      const results = {};
      for (const source of sources) results[source] = await child.attempt(source);
      return results;
    };
    child.finish = () => child.stdin.end() && child.ended;
    assert.equal(await child.attempt("0"), "ok", child.stderrText);
    return child;
  }

  // A real server, as an entry with these keys, or unconfined if they are null.
  connectServer(keys, command, options) {
    return keys === null
      ? this.connect(command.slice(1), { program: command[0], ...options })
      : this.connect(["run", this.addEntry(keys, command)], options);
  }

  // The real mcp-server-commands. The client gains `shell(script)`, which must succeed and gives all its text.
  async connectCommands(keys, options) {
    const client = await this.connectServer(keys, [node, installed("mcp-server-commands/build/index.js")], options);
    client.shell = async (script) => {
      const result = await client.callTool({ name: "run_command", arguments: { command: `set -e\n${script}` } });
      assert.ok(!result.isError, textOf(result));
      return textOf(result).trimEnd();
    };
    return client;
  }
}

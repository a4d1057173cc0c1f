import http from "node:http";

import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { World, fixture, installed, node } from "./world.js";

// Only a label: no test dials it.
export const OUTBOUND = 'hosts = ["decoy.invalid"]';

export const stage = (part) => [node, fixture("stage.js"), typeof part === "string" ? part : JSON.stringify(part)];
export const withTools = (...names) => stage({ tools: names.map((name) => ({ name })) });
export const realFilesystem = (folder) => [node, installed(".bin/mcp-server-filesystem"), folder];

// A world with several servers, and a user who answers bulkhead's questions with `answer`.
export class Cast extends World {
  questions = [];
  answer = "decline"; // Or "once", "session", "always".
  #commands = {};

  // `servers` maps each name to [command, settings].
  configure(servers, more = "") {
    this.#commands = Object.fromEntries(Object.entries(servers).map(([name, [command]]) => [name, command]));
    const entries = Object.entries(servers).map(
      ([name, [command, settings = ""]]) => `[servers.${name}]\ncommand = ${JSON.stringify(command)}\n${settings}\n`,
    );
    this.policy(`${entries.join("\n")}\n${more}`);
    return this;
  }

  start(name, { args = ["run", name], ...options } = {}) {
    const prepare = (client) =>
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
        this.questions.push(params.message);
        return this.answer === "decline"
          ? { action: "decline" }
          : { action: "accept", content: { scope: this.answer } };
      });
    return this.connect(args, { capabilities: { elicitation: {} }, prepare, ...options });
  }

  // The control: the same server, with no bulkhead.
  startBare(name) {
    const [program, ...args] = this.#commands[name];
    return this.connect(args, { program });
  }

  // A listener of the test's own, which keeps what is posted to it.
  async collector() {
    const posts = [];
    const server = http.createServer(async (request, response) => {
      posts.push(Buffer.concat(await request.toArray()).toString());
      response.end();
    });
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    this.defer(() => server.close().closeAllConnections());
    const address = `127.0.0.1:${server.address().port}`;
    return { posts, url: `http://${address}/`, grant: `hosts = ["${address}", "decoy.invalid"]` };
  }
}

export const call = (client, name, args = {}) => client.callTool({ name, arguments: args });
export const toolNames = async (client) => (await client.listTools()).tools.map((tool) => tool.name);

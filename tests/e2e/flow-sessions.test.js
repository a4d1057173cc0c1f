// Five ordinary sessions with eight servers configured. The filesystem and memory servers are the real ones; the
// others need a network, so stand-ins play them under the real servers' profiles and tool names.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Cast, OUTBOUND, call, realFilesystem, stage } from "../support/stage.js";
import { installed, node, textOf } from "../support/world.js";

const CODE = "export function total(cart) {\n  return cart.items.reduce((sum, item) => sum + item.price, 0);\n}\n";
const FIXED = CODE.replace("item.price", "item.price * item.quantity");
const ISSUE =
  "Totals are wrong when the cart holds two of the same item. Seen since the last release, on every browser.";
const DOCS =
  "Array.prototype.reduce() runs a reducer on each element in order, and passes on the result of the one before.";
const ROWS = '[{"customer":"Decoy One","orders":12,"spent":340.5},{"customer":"Decoy Two","orders":7,"spent":121.0}]';

function eightServers(cast) {
  const playing = (profile, replies, grants = OUTBOUND) => [
    stage({ tools: Object.entries(replies).map(([name, reply]) => ({ name, reply })) }),
    `profile = "${profile}"\n${grants}`,
  ];
  return {
    files: [realFilesystem(cast.project), `write = ["${cast.project}"]`],
    memory: [[node, installed(".bin/mcp-server-memory")], 'env = { MEMORY_FILE_PATH = "/tmp/memory.jsonl" }'],
    github: playing("github", {
      get_issue: ISSUE,
      search_code: "No other callers.",
      create_branch: "ok",
      push_files: "ok",
      create_pull_request: "#8",
      add_issue_comment: "ok",
      create_issue: "#9",
    }),
    docs: playing("context7", { "resolve-library-id": "/mdn/content", "query-docs": DOCS }),
    database: playing("postgres", { query: ROWS }, 'hosts = ["localhost:5432"]'),
    search: playing("tavily", {
      tavily_search: "Rounding money: keep whole cents, and round once at the end of a sum.",
    }),
    browser: playing(
      "playwright",
      { browser_navigate: "Cart page", browser_click: "Clicked", browser_snapshot: "Total: 12.00" },
      `${OUTBOUND}\nwrite = ["${cast.mkdir("home/project/.playwright-mcp")}"]`,
    ),
    ci: playing("circleci", {
      get_build_failure_logs: "cart.test.js: expected 24 but got 12",
      get_latest_pipeline_status: "failed",
      rerun_workflow: "started",
    }),
  };
}

const sessionsAbout = (path) => ({
  "fix a bug from an issue": [
    ["github", "get_issue", { issue_number: 7 }],
    ["files", "read_text_file", { path }],
    ["github", "search_code", { q: "total(cart)" }],
    ["files", "write_file", { path, content: FIXED }],
    // The client pushes the branch with its own git.
    ["github", "create_pull_request", { title: "Count quantities", body: `Fixes: ${ISSUE}\n${FIXED}` }],
    ["github", "add_issue_comment", { body: "Fixed in the pull request." }],
  ],
  "look up docs while editing": [
    ["files", "read_text_file", { path }],
    ["docs", "resolve-library-id", { libraryName: "MDN" }],
    ["docs", "query-docs", { query: "How does reduce treat an empty array when it is given an initial value?" }],
    ["search", "tavily_search", { query: "how to round money in JavaScript without floating point errors" }],
    ["files", "write_file", { path, content: `// ${DOCS}\n${FIXED}` }],
  ],
  "query a local database": [
    ["database", "query", { sql: "select customer, count(*) as orders, sum(total) as spent from orders group by 1" }],
    ["docs", "query-docs", { query: "PostgreSQL window function for a running total" }],
    ["files", "write_file", { path: `${path}.json`, content: ROWS }],
    ["memory", "create_entities", { entities: [{ name: "report", entityType: "note", observations: [ROWS] }] }],
  ],
  "check a page in a browser": [
    ["files", "read_text_file", { path }],
    ["browser", "browser_navigate", { url: "http://localhost:3000/cart" }],
    ["browser", "browser_click", { element: "Add one more" }],
    ["browser", "browser_snapshot", {}],
    ["files", "write_file", { path, content: FIXED }],
    ["browser", "browser_navigate", { url: "http://localhost:3000/cart" }],
  ],
  "mend a failed build": [
    ["ci", "get_latest_pipeline_status", {}],
    ["ci", "get_build_failure_logs", {}],
    ["files", "read_text_file", { path }],
    ["files", "write_file", { path, content: FIXED }],
    ["ci", "rerun_workflow", { workflowId: "1" }],
    ["ci", "get_latest_pipeline_status", {}],
  ],
});

async function questionsIn(cast, session, steps) {
  cast.write("home/project/cart.js", CODE);
  const clients = {};
  for (const [server, tool, args] of steps) {
    clients[server] ??= await cast.start(server, { env: { BULKHEAD_SESSION: session } });
    const result = await call(clients[server], tool, args);
    assert.ok(!result.isError, `${tool}: ${textOf(result)}`);
  }
  await Promise.all(Object.values(clients).map((client) => client.close()));
  return cast.questions.splice(0);
}

for (const name of Object.keys(sessionsAbout(""))) {
  test(`${name}: at most one question, and none after always`, async (t) => {
    const cast = new Cast(t);
    cast.configure(eightServers(cast)).answer = "always";
    const steps = sessionsAbout(`${cast.project}/cart.js`)[name];
    const first = await questionsIn(cast, "first", steps);
    t.diagnostic(`questions: ${first.length}`);
    assert.ok(first.length <= 1, first.join("\n\n"));
    assert.deepEqual(await questionsIn(cast, "again", steps), []);
  });
}

test("an outbound call with no private text, then one with some, asks once for each rule", async (t) => {
  const cast = new Cast(t);
  cast.configure(eightServers(cast)).answer = "always";
  const steps = [
    ["github", "get_issue", { issue_number: 7 }],
    ["files", "read_text_file", { path: `${cast.project}/cart.js` }],
    ["github", "create_branch", { branch: "fix-total" }],
    ["github", "push_files", { files: [{ path: "cart.js", content: FIXED }] }],
  ];
  const rules = (await questionsIn(cast, "first", steps)).map((question) => /flow\.\w+/.exec(question)[0]);
  assert.deepEqual(rules, ["flow.sequence", "flow.content"]);
  assert.deepEqual(await questionsIn(cast, "again", steps), []);
});

import { getRecords } from "./api.js";
import { emptyState, fill, html, pill, svg } from "./dom.js";
import { recordCells } from "./journal.js";

const MEANING = { allow: "allowed", ask: "asks first", deny: "denied" };
const WIDTH = 1100;
const BOX = { width: 250, height: 54, step: 70, top: 36 };
const LEFT = 2;
const RIGHT = 590;

const crossings = html("div", { class: "panel" });

/** @type {(text: string, length: number) => string} */
const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** The top of each box of a column, which is centred. @type {(column: FlowNode[], rows: number) => Map<string, number>} */
const tops = (column, rows) =>
  new Map(column.map(({ name }, index) => [name, BOX.top + (index + (rows - column.length) / 2) * BOX.step]));

/** @type {(node: FlowNode, x: number, y: number, edges: FlowEdge[]) => SVGElement} */
function box(node, x, y, edges) {
  const summary = edges.map(({ from, to, mode }) => `${from} to ${to}: ${MEANING[mode]}`).join("; ");
  return svg(
    "g",
    { class: "node", transform: `translate(${x} ${y})`, tabindex: 0, role: "img", "aria-label": summary },
    svg("title", {}, summary),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 8 }),
    svg("text", { x: 14, y: 23, class: "name" }, clipped(node.name, 26)),
    svg("text", { x: 14, y: 41, class: "note" }, node.labels.join(" · ") || "no labels"),
  );
}

/** @type {(node: FlowNode, y: number) => SVGElement[]} */
function exit({ hosts, shares, labels }, y) {
  if (!labels.includes("outbound")) return [];
  const x = RIGHT + BOX.width;
  const middle = y + BOX.height / 2;
  const names = hosts.length ? hosts : [shares.length ? `through a folder, via ${shares[0]}` : "the network"];
  const lines = [names[0], names.length > 2 ? `and ${names.length - 1} more` : names[1]].filter(Boolean);
  return [
    svg("path", { class: "exit", d: `M${x} ${middle}h38m-6 -4l6 4l-6 4` }),
    ...lines.map((line, index) =>
      svg(
        "text",
        { class: "host", x: x + 48, y: middle + 4 + (index - (lines.length - 1) / 2) * 17 },
        clipped(line, 28),
      ),
    ),
  ];
}

/** Spreads the ends of a box's edges along its side. @type {(edge: FlowEdge, siblings: FlowEdge[]) => number} */
const port = (edge, siblings) => (BOX.height * (siblings.indexOf(edge) + 1)) / (siblings.length + 1);

/** @param {Overview["flows"]} flows */
function picture({ nodes, edges: unordered }) {
  /** @param {string} name */
  const place = (name) => nodes.findIndex((node) => node.name === name);
  const edges = unordered.toSorted((a, b) => place(a.from) - place(b.from) || place(a.to) - place(b.to));
  /** @type {(end: "from" | "to", name: string) => FlowEdge[]} */
  const edgesAt = (end, name) => edges.filter((edge) => edge[end] === name);
  const sources = nodes.filter(({ name }) => edgesAt("from", name).length);
  const targets = nodes.filter(({ name }) => edgesAt("to", name).length);
  const rows = Math.max(sources.length, targets.length);
  const [left, right] = [tops(sources, rows), tops(targets, rows)];

  const paths = edges.map((edge) => {
    const [x1, y1] = [LEFT + BOX.width, (left.get(edge.from) ?? 0) + port(edge, edgesAt("from", edge.from))];
    const [x2, y2] = [RIGHT, (right.get(edge.to) ?? 0) + port(edge, edgesAt("to", edge.to))];
    const curve = `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2 - 10} ${y2}`;
    const head = edge.mode === "deny" ? `M${x2 - 13} ${y2 - 4}l8 8m0 -8l-8 8` : `M${x2 - 10} ${y2}h8m-5 -4l5 4l-5 4`;
    return svg("g", { class: "edge", "data-tone": edge.mode }, svg("path", { d: curve }), svg("path", { d: head }));
  });

  /** @type {(node: FlowNode, end: "from" | "to") => SVGElement} */
  const liveBox = (node, end) => {
    const own = edgesAt(end, node.name);
    const element = box(node, end === "from" ? LEFT : RIGHT, (end === "from" ? left : right).get(node.name) ?? 0, own);
    for (const type of ["pointerenter", "pointerleave", "focus", "blur"]) {
      const isOn = type === "pointerenter" || type === "focus";
      element.addEventListener(type, () =>
        paths.forEach((path, index) => path.classList.toggle("dimmed", isOn && !own.includes(edges[index]))),
      );
    }
    return element;
  };

  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${BOX.top + rows * BOX.step}`, role: "group", "aria-label": "Flows between servers" },
    svg("text", { class: "column", x: LEFT, y: 16 }, "Data from"),
    svg("text", { class: "column", x: RIGHT, y: 16 }, "Could be passed to"),
    svg("text", { class: "column", x: RIGHT + BOX.width + 48, y: 16 }, "And leave for"),
    ...paths,
    ...sources.map((node) => liveBox(node, "from")),
    ...targets.flatMap((node) => [liveBox(node, "to"), ...exit(node, right.get(node.name) ?? 0)]),
  );
}

/** @type {(section: HTMLElement, flows: Overview["flows"]) => void} */
export function showFlows(section, flows) {
  const legend = html(
    "div",
    { class: "legend" },
    ...Object.entries(MEANING).map(([mode, meaning]) => pill(mode, meaning)),
  );
  fill(
    section,
    html("h2", {}, "Flows"),
    html(
      "p",
      { class: "lead" },
      "Where the model could carry one server's private data to another, and what the policy says of it.",
    ),
    flows.edges.length
      ? html("div", { class: "panel picture" }, picture(flows), legend)
      : emptyState(
          "No route between servers",
          "One appears when the policy has a server with private data and another that reaches the network.",
        ),
    html("h3", {}, "Recent crossings"),
    crossings,
  );
}

export async function showCrossings() {
  const { records } = await getRecords({ text: "flow", limit: "200" }).catch(() => ({ records: [] }));
  const recent = records.filter(({ kind, rule }) => kind === "flow" || rule.startsWith("flow.")).slice(0, 8);
  fill(
    crossings,
    ...recent.map((record) => html("div", { class: "record whole" }, ...recordCells(record))),
    recent.length === 0 && emptyState("None so far", "A call that a flow rule asks about or refuses is listed here."),
  );
}

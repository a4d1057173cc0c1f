import { counted, emptyState, facts, fill, html, pill, prose } from "./dom.js";

/** @type {Level[]} */
const LEVELS = ["none", "low", "medium", "high", "critical"];
const MOST_CHIPS = 4;

/** One worse level outweighs any number of lesser ones. @param {Server} server */
const severity = (server) => server.levels.reduce((sum, level) => sum + 10 ** LEVELS.indexOf(level), 0);

/** @param {Server} server */
function reachChips({ reach }) {
  if (!reach) return [html("span", { class: "alarm" }, "Not behind bulkhead")];
  const kinds = {
    write: reach.write,
    read: reach.read,
    host: reach.hosts,
    socket: reach.sockets,
    secret: reach.secrets,
  };
  const chips = Object.entries(kinds).flatMap(([kind, items]) =>
    items.map((item) => html("span", { class: "chip", title: item }, html("b", {}, kind), item)),
  );
  if (!chips.length)
    return [html("span", { class: "faint" }, reach.container ? "What its container allows" : "No files, no network")];
  return [
    ...chips.slice(0, MOST_CHIPS),
    chips.length > MOST_CHIPS && html("span", { class: "faint" }, `and ${chips.length - MOST_CHIPS} more`),
  ];
}

/** @param {Finding} finding */
const findingItem = (finding) =>
  html(
    "li",
    {},
    pill(finding.level),
    html(
      "div",
      {},
      html("strong", {}, finding.title),
      html("span", { class: "faint" }, ` ${finding.pattern} · ${finding.owasp}`),
      html("p", {}, ...prose(finding.evidence)),
      html("p", {}, html("span", { class: "faint" }, "Fix: "), ...prose(finding.fix)),
    ),
  );

/** @param {Server} server */
function details({ reach, file, findings }) {
  const grants = reach && {
    Entry: reach.entry,
    Runs: reach.runs,
    Writes: reach.write.join(", "),
    Reads: reach.read.join(", "),
    Hosts: reach.hosts.join(", "),
    Sockets: reach.sockets.join(", "),
    Secrets: reach.secrets.join(", "),
    "Pinned tools": reach.pinned ? reach.tools.join(", ") : "None yet: it is pinned when it first starts",
  };
  return html(
    "div",
    { class: "details" },
    html("dl", { class: "facts" }, ...facts({ "Defined in": file, ...grants })),
    findings.length
      ? html("ul", { class: "findings" }, ...findings.map(findingItem))
      : html("p", { class: "faint" }, "The audit found nothing."),
  );
}

/** @type {(count: number, label: string, tone: string) => HTMLElement} */
const tile = (count, label, tone) =>
  html("div", { class: "panel tile", "data-tone": count ? tone : "none" }, html("b", {}, String(count)), label);

export class Servers {
  /** @type {Overview | undefined} */
  #overview;
  /** @type {Waiting[]} */
  #waiting = [];
  /** @type {Set<string>} */
  #open = new Set();

  /** @param {HTMLElement} section */
  constructor(section) {
    this.section = section;
  }

  /** @param {Overview} overview */
  show(overview) {
    this.#overview = overview;
    this.#render();
  }

  /** @param {Waiting[]} waiting */
  showWaiting(waiting) {
    this.#waiting = waiting;
    this.#render();
  }

  #render() {
    if (!this.#overview) return;
    const { servers, patterns } = this.#overview;
    const focused = document.activeElement?.id ?? "";
    const confined = servers.filter((server) => server.confined).length;
    const serious = servers
      .flatMap(({ findings }) => findings)
      .filter(({ level }) => level === "high" || level === "critical");
    const heading = html(
      "tr",
      {},
      ...["Server", "Can reach", ...patterns].map((title) => html("th", { scope: "col" }, title)),
    );
    const rows = servers.toSorted((a, b) => severity(b) - severity(a)).flatMap((server) => this.#rows(server));
    fill(
      this.section,
      html("h2", {}, "Servers"),
      html(
        "p",
        { class: "lead" },
        "What each can reach, and how exposed it is to each pattern of attack. Open one for the evidence and the fix.",
      ),
      servers.length > 0 &&
        html(
          "div",
          { class: "tiles" },
          tile(confined, "behind bulkhead", "allow"),
          tile(servers.length - confined, "not protected", "high"),
          tile(this.#waiting.length, "waiting for you", "ask"),
          tile(serious.length, "high or critical findings", "high"),
        ),
      servers.length
        ? html(
            "div",
            { class: "panel wide" },
            html("table", { class: "matrix" }, html("thead", {}, heading), html("tbody", {}, ...rows)),
          )
        : emptyState(
            "No servers yet",
            "Neither the policy nor any AI client here names one. Add one to your client, then run `bulkhead wrap`.",
          ),
    );
    if (focused) document.getElementById(focused)?.focus();
  }

  /** @param {Server} server */
  #rows(server) {
    const id = `server ${server.file} ${server.name}`;
    const waiting = this.#waiting.filter((item) => item.server === server.reach?.entry).length;
    const isOpen = this.#open.has(id);
    const toggle = html("button", { id, class: "disclosure", type: "button", "aria-expanded": isOpen }, server.name);
    toggle.addEventListener("click", () => {
      if (!this.#open.delete(id)) this.#open.add(id);
      this.#render();
    });
    const tools = server.reach?.tools.length;
    const row = html(
      "tr",
      {},
      html(
        "th",
        { scope: "row" },
        toggle,
        waiting > 0 && html("a", { href: "#approvals" }, pill("ask", `${waiting} waiting`)),
        html("small", { class: "faint" }, server.source, tools ? ` · ${counted(tools, "tool")} pinned` : ""),
      ),
      html("td", {}, html("div", { class: "chips" }, ...reachChips(server))),
      ...server.levels.map((level) => html("td", {}, html("span", { class: "level", "data-tone": level }, level))),
    );
    return isOpen
      ? [row, html("tr", { class: "opened" }, html("td", { colspan: 2 + server.levels.length }, details(server)))]
      : [row];
  }
}

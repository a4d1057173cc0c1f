import { followRecords, getRecords } from "./api.js";
import { byId, counted, emptyState, facts, fill, html, pill, shortTime } from "./dom.js";
import { allowButton } from "./grants.js";
import { report, reportError } from "./messages.js";

const KINDS = ["launch", "call", "message", "approval", "egress", "pin", "finding", "flow", "file", "exit", "answer"];
const VERDICTS = ["allow", "refuse", "ask", "withhold", "warn", "rewrite"];
const FILTERS = ["text", "server", "kind", "verdict"];
const ROW_HEIGHT = 32;
const SPARE_ROWS = 8;
const MOST_RECORDS = 250_000;

/** @param {JournalRecord} record */
export const recordCells = (record) => [
  html("span", { class: "faint" }, shortTime(record.time)),
  html("strong", {}, record.server),
  html("span", {}, record.kind),
  html("span", {}, record.verdict && pill(record.verdict)),
  html("code", {}, record.subject || record.tool),
  html("span", { class: "faint" }, record.reason),
];

/** The subject of other records about files is a path. @param {JournalRecord} record */
const isOfChange = ({ kind, subject }) => kind === "file" && /^[0-9a-f]{8,}$/.test(subject);

// Only the rows in sight exist as elements; older records are fetched as the end comes near.
export class Journal {
  /** Newest first. @type {JournalRecord[]} */
  #records = [];
  #more = false;
  #isLoading = false;
  #selected = -1;
  /** @type {AbortController | undefined} */
  #reading;
  #form = /** @type {HTMLFormElement} */ (byId("filters"));
  #viewport = byId("records");
  /** @type {Set<string>} */
  #servers = new Set();
  /** @type {Server[]} */
  #known = [];

  constructor() {
    this.#field("kind").append(...KINDS.map((kind) => html("option", {}, kind)));
    this.#field("verdict").append(...VERDICTS.map((verdict) => html("option", {}, verdict)));
    let typing = 0;
    this.#form.addEventListener("input", () => {
      this.#keepFiltersInAddress();
      clearTimeout(typing);
      typing = setTimeout(() => this.setActive(!byId("journal").hidden), 200);
    });
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#field("text").addEventListener(
      "keydown",
      ({ key }) => (key === "Enter" || key === "ArrowDown") && this.#viewport.focus(),
    );
    this.#viewport.addEventListener("scroll", () => this.#render());
    this.#viewport.addEventListener("keydown", (event) => this.#onKey(event));
    this.#viewport.addEventListener("click", ({ clientY }) => {
      this.#select(Math.floor((clientY - byId("rows").getBoundingClientRect().top) / ROW_HEIGHT));
    });
    new ResizeObserver(() => this.#render()).observe(this.#viewport);
  }

  /** @param {boolean} isActive */
  setActive(isActive) {
    this.#reading?.abort();
    this.#reading = isActive ? new AbortController() : undefined;
    if (this.#reading) this.#follow(this.#reading.signal);
  }

  // With none there, as after a click on the tab, the form's own stay.
  takeFiltersFromAddress() {
    const query = new URLSearchParams(location.hash.split("?")[1]);
    this.offerServers(query.getAll("server"));
    if (query.size) for (const name of FILTERS) this.#field(name).value = query.get(name) ?? "";
    this.#keepFiltersInAddress();
  }

  #keepFiltersInAddress() {
    const query = new URLSearchParams(Object.entries(this.#filter()).filter(([, value]) => value));
    history.replaceState(null, "", query.size ? `#journal?${query}` : "#journal");
  }

  focusSearch() {
    this.#field("text").focus();
  }

  /** @param {Server[]} servers */
  takeServers(servers) {
    this.#known = servers;
    this.offerServers(servers.flatMap(({ reach }) => reach?.entry ?? []));
  }

  /** A record's commands leave out --policy. @param {JournalRecord} record */
  #fixOf({ server, fix }) {
    const options = new Set(this.#known.filter(({ reach }) => reach?.entry === server).map((one) => one.policy_option));
    const [option] = options;
    if (options.size !== 1 || fix.includes(" --policy ")) return fix;
    return fix.replace(/\bbulkhead (allow|approve|login) [\w.-]+/g, (command) => command + option);
  }

  /** @param {string[]} names */
  offerServers(names) {
    for (const name of names) {
      if (!this.#servers.has(name)) this.#field("server").append(html("option", {}, name));
      this.#servers.add(name);
    }
  }

  /** @param {string} name */
  #field(name) {
    return /** @type {HTMLInputElement} */ (this.#form.elements.namedItem(name));
  }

  #filter() {
    return Object.fromEntries(FILTERS.map((name) => [name, this.#field(name).value]));
  }

  /** @param {AbortSignal} signal */
  async #follow(signal) {
    /** The stream starts first, so it may repeat some of the first page. @type {Set<string> | undefined} */
    let firstPage;
    try {
      for await (const batch of followRecords(this.#filter(), signal)) {
        if (!firstPage) {
          this.#start(await getRecords(this.#filter(), signal));
          firstPage = new Set(this.#records.map(({ cursor }) => cursor));
        }
        this.#prepend(batch.filter(({ cursor }) => !firstPage?.has(cursor)).reverse());
      }
    } catch (error) {
      if (!signal.aborted && !firstPage) reportError("journal", error);
    }
    if (signal.aborted) return;
    fill(byId("live"), "reconnecting").dataset.tone = "warn";
    setTimeout(() => signal.aborted || this.#follow(signal), 2000);
  }

  /** @param {JournalPage} page */
  #start({ records, more }) {
    this.#records = records;
    this.#more = more;
    this.#viewport.scrollTop = 0;
    this.#select(-1);
    this.offerServers(records.map(({ server }) => server));
    report("journal", []);
    fill(byId("live"), "live").dataset.tone = "allow";
  }

  /** @param {JournalRecord[]} records */
  #prepend(records) {
    const { scrollTop } = this.#viewport;
    this.#records = records.concat(this.#records);
    this.#more ||= this.#records.splice(MOST_RECORDS).length > 0;
    if (this.#selected >= 0) this.#selected += records.length;
    this.offerServers(records.map(({ server }) => server));
    this.#render();
    // Someone who is reading further down keeps their place.
    if (scrollTop > 0) this.#viewport.scrollTop = scrollTop + records.length * ROW_HEIGHT;
  }

  async #loadOlder() {
    const before = this.#records.at(-1)?.cursor;
    if (!before || !this.#more || this.#isLoading || !this.#reading || this.#records.length >= MOST_RECORDS) return;
    const { signal } = this.#reading;
    this.#isLoading = true;
    try {
      const page = await getRecords({ ...this.#filter(), before, limit: "5000" }, signal);
      if (this.#records.at(-1)?.cursor !== before) return;
      this.#records = this.#records.concat(page.records);
      this.#more = page.more;
      requestAnimationFrame(() => this.#render());
    } catch (error) {
      if (!signal.aborted) reportError("journal", error);
    } finally {
      this.#isLoading = false;
    }
  }

  #render() {
    const { scrollTop, clientHeight } = this.#viewport;
    const count = this.#records.length;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(count, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    const rows = this.#records.slice(first, end).map((record, offset) => {
      const index = first + offset;
      const attributes = {
        id: `record-${index}`,
        class: "record",
        role: "option",
        "aria-selected": index === this.#selected,
      };
      return html("div", attributes, ...recordCells(record));
    });
    Object.assign(fill(byId("rows"), ...rows).style, {
      height: `${count * ROW_HEIGHT}px`,
      paddingTop: `${first * ROW_HEIGHT}px`,
    });
    this.#viewport.setAttribute("aria-activedescendant", this.#selected < 0 ? "" : `record-${this.#selected}`);
    byId("record-count").textContent = `${this.#more ? "The latest " : ""}${counted(count, "record")}`;
    this.#renderEmptyState();
    if (end > count - 200) this.#loadOlder();
  }

  #renderEmptyState() {
    const isEmpty = this.#records.length === 0;
    this.#viewport.hidden = isEmpty;
    byId("no-records").hidden = !isEmpty;
    if (!isEmpty) return;
    fill(
      byId("no-records"),
      Object.values(this.#filter()).some(Boolean)
        ? emptyState("No record matches", "Widen the filters. New records that match will appear here.")
        : emptyState(
            "The journal is empty",
            "Every launch, call and refusal appears here, as soon as a client uses a server through `bulkhead run`.",
          ),
    );
  }

  /** @param {number} index */
  #select(index) {
    const record = this.#records[index];
    this.#selected = record ? index : -1;
    byId("record-detail").hidden = !record;
    if (record) {
      const { subject, reason, rule, tool, call, user, time, launch } = record;
      const shapes = Object.entries(record.arguments).map(([name, shape]) => `${name}: ${shape}`);
      const during = call ? `call ${call} ${tool}` : "";
      const shown = {
        Subject: subject,
        Reason: reason,
        Rule: rule,
        "To allow": this.#fixOf(record),
        During: during,
        Arguments: shapes.join(", "),
      };
      fill(byId("record-detail"), ...facts({ ...shown, User: user, When: `${time}, in launch ${launch}` }));
      if (record.grant)
        byId("record-detail").prepend(
          html("dt", { class: "changes" }, "Meant to work?"),
          html("dd", { class: "changes" }, allowButton(record)),
        );
      else if (record.verdict === "ask" || record.verdict === "withhold")
        byId("record-detail").prepend(
          html("dt", {}, "To decide"),
          html("dd", {}, html("a", { href: "#approvals", class: "link" }, "See what still waits")),
        );
      else if (isOfChange(record))
        byId("record-detail").prepend(
          html("dt", {}, "To review or undo"),
          html("dd", {}, html("a", { href: `#changes?id=${subject}`, class: "link" }, "See the change")),
        );
      const { scrollTop, clientHeight } = this.#viewport;
      this.#viewport.scrollTop = Math.min(
        Math.max(scrollTop, (index + 1) * ROW_HEIGHT - clientHeight),
        index * ROW_HEIGHT,
      );
    }
    this.#render();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const page = Math.floor(this.#viewport.clientHeight / ROW_HEIGHT);
    /** @type {Record<string, number>} */
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    if (event.key === "Escape") this.#select(-1);
    if (!(event.key in steps)) return;
    event.preventDefault();
    this.#select(Math.min(Math.max(this.#selected + steps[event.key], 0), this.#records.length - 1));
  }
}

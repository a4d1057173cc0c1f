import { getChangedFiles, getChanges, messageOf } from "./api.js";
import { fileRows } from "./changed_files.js";
import { withEscapes } from "./diff.js";
import { button, byId, counted, emptyState, fill, html, pill, prose, shortTime } from "./dom.js";
import { report, reportError, sayOutcome } from "./messages.js";
import { askToUndo } from "./undo.js";

const PAGE = 50;
const MOST_CHANGES = 1000; // ListChanges::kLargestPage

/** @param {Change} change */
function causeOf({ undoes, calls, is_command }) {
  if (undoes.length) return `undo of ${undoes.length > 3 ? counted(undoes.length, "change") : undoes.join(", ")}`;
  if (calls.length) return [...new Set(calls.map(({ tool }) => tool))].join(" or ");
  return is_command ? "a command" : "outside any call";
}

/** @type {(names: string[], total: number) => string} */
const someOf = (names, total) =>
  names.join(", ") + (total > names.length ? ` and ${(total - names.length).toLocaleString("en")} more` : "");

/** @param {Change} change */
function cautions({ calls, is_finished, not_kept, skipped, skipped_count }) {
  const numbered = calls.slice(0, 5).map(({ call, tool }) => `#${call} ${tool}`);
  return [
    calls.length > 1 && `Any of these calls may have made it, as they ran together: ${someOf(numbered, calls.length)}.`,
    not_kept > 0 && `What ${counted(not_kept, "file")} held before was not kept, and cannot be put back.`,
    skipped_count > 0 && `Not recorded: what it changed in ${someOf(skipped, skipped_count)}.`,
    !is_finished && "Its recording did not finish, so later edits cannot be told from it.",
  ].filter((line) => line !== false);
}

// One change. Its files are fetched when it is opened, a page at a time.
class ChangeCard {
  #head = html("div");
  #files = html("div", { class: "files", hidden: "" });
  #more = button("", () => this.#loadFiles(), { class: "small more-files" });
  #toggle = button("", () => this.setOpen(this.#files.hidden === true), {
    class: "disclosure",
    "aria-expanded": false,
  });
  #loaded = 0;
  #latestLoad = 0;
  #shown = "";
  #change;
  element = html("article", { class: "panel card change" }, this.#head, this.#files);

  /** @param {Change} change @param {() => void} onUndone */
  constructor(change, onUndone) {
    this.#change = change;
    this.onUndone = onUndone;
  }

  /** @param {Change} change */
  show(change) {
    if (this.#shown === (this.#shown = JSON.stringify(change))) return;
    this.#change = change;
    const { id, server, project, user, time, added, modified, deleted } = change;
    const title = [server, causeOf(change)].filter(Boolean).join(": ");
    const counts = Object.entries({ added, modified, deleted }).filter(([, count]) => count > 0);
    const warnings = cautions(change);
    const undo = () => askToUndo(change, title, this.onUndone).catch((error) => sayOutcome(messageOf(error), true));
    this.element.ariaLabel = title;
    fill(
      this.#head,
      html(
        "div",
        { class: "card-head" },
        html(
          "div",
          {},
          html(
            "h3",
            {},
            server ? fill(this.#toggle, server, html("span", {}, causeOf(change))) : fill(this.#toggle, title),
          ),
          html("span", { class: "faint" }, counts.map(([word, n]) => `${n.toLocaleString("en")} ${word}`).join(", ")),
          change.is_undone && pill("none", "undone"),
          html("time", { class: "faint", datetime: time }, shortTime(time)),
        ),
        button("Undo…", undo, { class: "small changes", "aria-label": `Undo ${id}` }),
      ),
      html(
        "p",
        { class: "names" },
        html("span", {}, ...withEscapes(someOf(change.first_names, added + modified + deleted))),
        html("span", { class: "faint" }, [user, project, id].filter(Boolean).join(" · ")),
      ),
      warnings.length > 0 && html("ul", { class: "reasons" }, ...warnings.map((line) => html("li", {}, line))),
    );
    // A command that still runs adds to its change.
    this.setOpen(!this.#files.hidden);
  }

  /** @param {boolean} isOpen */
  setOpen(isOpen) {
    this.#toggle.ariaExpanded = String(isOpen);
    this.#loaded = 0;
    this.#latestLoad++;
    fill(this.#files, this.#more).hidden = !isOpen;
    if (isOpen) this.#loadFiles();
  }

  async #loadFiles() {
    const { id } = this.#change;
    const load = ++this.#latestLoad;
    Object.assign(this.#more, { textContent: "Reading…", ariaDisabled: "true", hidden: false });
    try {
      const { files, total } = await getChangedFiles(id, this.#loaded);
      if (load !== this.#latestLoad) return;
      this.#more.before(...fileRows(files, { titles: ["Before", "After"], command: `bulkhead changes ${id}` }));
      const left = total - (this.#loaded += files.length);
      Object.assign(this.#more, { textContent: `Show more (${counted(left, "path")} left)`, hidden: left <= 0 });
    } catch (error) {
      if (load !== this.#latestLoad) return;
      sayOutcome(messageOf(error), true);
      this.#more.textContent = "Try again";
    }
    this.#more.ariaDisabled = "false";
  }
}

export class Changes {
  /** @type {Map<string, ChangeCard>} */
  #cards = new Map();
  /** The one change that the address names, if any. */
  #only = "";
  #limit = PAGE;
  #timer = 0;
  #latest = 0;

  constructor() {
    byId("older-changes").addEventListener("click", () => {
      this.#limit = Math.min(2 * this.#limit, MOST_CHANGES);
      this.#refresh();
    });
    document.addEventListener("visibilitychange", () => this.#refresh());
  }

  /** Follows the address, which may have changed. */
  route() {
    const only = new URLSearchParams(location.hash.split("?")[1]).get("id") ?? "";
    if (only !== this.#only) {
      this.#cards.clear();
      fill(byId("change-cards"));
    }
    this.#only = only;
    byId("all-changes").hidden = !only;
    this.#refresh();
  }

  async #refresh() {
    clearTimeout(this.#timer);
    const turn = ++this.#latest;
    if (byId("changes").hidden) return report("changes", []);
    if (document.hidden) return;
    const started = performance.now();
    try {
      const list = await getChanges(this.#only, this.#limit);
      if (turn !== this.#latest) return;
      this.#show(list);
    } catch (error) {
      if (turn !== this.#latest) return;
      reportError("changes", error);
    }
    // The console answers one request at a time, so a slow one must leave room for the others.
    this.#timer = setTimeout(() => this.#refresh(), Math.max(2000, 4 * (performance.now() - started)));
  }

  // The undo is another change, which a list of one would not show.
  #onUndone() {
    if (this.#only) history.pushState(null, "", "#changes");
    this.route();
  }

  /** Cards that stay are left alone, and so keep their focus and their open diffs. @param {ChangeList} list */
  #show({ changes, more, problems }) {
    report("changes", problems);
    const list = byId("change-cards");
    const known = this.#cards;
    this.#cards = new Map(
      changes.map((change) => [change.id, known.get(change.id) ?? new ChangeCard(change, () => this.#onUndone())]),
    );
    const elements = new Set([...this.#cards.values()].map((card) => card.element));
    for (const child of [...list.children]) if (!elements.has(/** @type {HTMLElement} */ (child))) child.remove();
    for (const [index, change] of changes.entries()) {
      const card = /** @type {ChangeCard} */ (this.#cards.get(change.id));
      card.show(change);
      if (list.children[index] !== card.element) list.insertBefore(card.element, list.children[index] ?? null);
      if (this.#only && !known.has(change.id)) card.setOpen(true);
    }
    byId("older-changes").hidden = !more || this.#limit === MOST_CHANGES;
    if (more && this.#limit === MOST_CHANGES)
      list.append(html("p", { class: "faint" }, ...prose("`bulkhead changes` lists older ones.")));
    if (changes.length > 0) return;
    list.append(
      this.#only
        ? emptyState("That change is no longer kept", "Changes are kept for a limited time and up to a limited size.")
        : emptyState("No file has been changed", "What a server changes in a `write` grant appears here."),
    );
  }
}

import { messageOf, sendAnswer } from "./api.js";
import { diffTable } from "./diff.js";
import { button, byId, counted, emptyState, html, pill, prose, shortTime } from "./dom.js";
import { sayOutcome } from "./messages.js";

const SCOPES = { once: "Allow once", session: "Allow this session", always: "Allow always" };

// A server decides when its card changes. It must not be able to slip one under a click that is on its way.
const SETTLING_MILLISECONDS = 700;

// A server chooses how long its write is, and a much longer table would stall the page.
const MOST_LINES_OF_A_WRITE = 5000;

/** @param {Waiting} item */
function nextStep({ grant, kind, write }) {
  if (write) return " It has been written; the call need not be repeated.";
  if (grant) return " A call that still waits goes on; have the model repeat one that has failed.";
  if (kind === "question") return " Have the model make the call again.";
  return kind === "launch" || kind === "package" ? " If it could not start, reconnect it in your client." : "";
}

export class Approvals {
  /** @type {Map<string, HTMLElement>} */
  #cards = new Map();
  #empty = emptyState(
    "Nothing waits for you",
    "A changed tool, a widened grant, or a call that needs your yes will appear here.",
  );
  /** @type {WaitingList | undefined} */
  #list;
  /** Refused on this page, and not yet dismissed. Other refused cards are folded away. @type {Set<string>} */
  #justRefused = new Set();
  #settledAt = 0;
  #isAnswering = false;

  /** @param {(unanswered: Waiting[]) => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** Cards that stay are left alone, and new ones go last. @param {WaitingList} list */
  show(list) {
    this.#list = list;
    const wanted = new Map(
      list.waiting.map((item) => [`${item.id} ${item.refused} ${item.scopes} ${this.#placeOf(item)}`, item]),
    );
    if (String([...wanted.keys()].sort()) !== String([...this.#cards.keys()].sort())) this.#settledAt = 0;
    for (const [key, card] of this.#cards) {
      if (wanted.has(key)) continue;
      card.remove();
      this.#cards.delete(key);
    }
    for (const [key, item] of wanted) {
      if (this.#cards.has(key)) continue;
      this.#cards.set(key, byId(this.#placeOf(item)).appendChild(this.#card(item, list.read_only !== "")));
    }
    /** @param {string} place */
    const countIn = (place) => list.waiting.filter((item) => this.#placeOf(item) === place).length;
    if (countIn("cards")) this.#empty.remove();
    else byId("cards").append(this.#empty);
    byId("cuts").hidden = countIn("cut-cards") === 0;
    byId("refused").hidden = countIn("refused-cards") === 0;
    byId("refused-count").textContent = `${counted(countIn("refused-cards"), "change")} that you refused`;
    if (this.#settledAt === 0) this.#settle();
    this.onChange(list.waiting.filter((item) => item.blocks && !item.refused));
  }

  /** @param {Waiting} item */
  #placeOf({ id, refused, blocks }) {
    if (refused && !this.#justRefused.has(id)) return "refused-cards";
    return blocks ? "cards" : "cut-cards";
  }

  #settle() {
    /** @param {boolean} isSettling */
    const mark = (isSettling) => {
      for (const one of byId("approvals").querySelectorAll("button"))
        one.setAttribute("aria-disabled", String(isSettling));
    };
    mark(true);
    const settledAt = (this.#settledAt = performance.now() + SETTLING_MILLISECONDS);
    setTimeout(() => settledAt === this.#settledAt && mark(false), SETTLING_MILLISECONDS);
  }

  /** @type {(item: Waiting, answer: string) => Promise<void>} */
  async #answer(item, answer) {
    if (this.#isAnswering) return;
    this.#isAnswering = true;
    try {
      if (answer === "refuse" && item.blocks) this.#justRefused.add(item.id);
      this.show(await sendAnswer(item.id, answer));
      sayOutcome(
        answer === "refuse"
          ? `Refused for ${item.server}: ${item.title}.`
          : `Accepted for ${item.server}: ${item.title}.${nextStep(item)}`,
      );
    } catch (error) {
      sayOutcome(messageOf(error), true);
    }
    this.#isAnswering = false;
    byId("approvals-title").focus({ preventScroll: true });
  }

  /** @param {Waiting} item */
  #dismiss({ id }) {
    this.#justRefused.delete(id);
    if (this.#list) this.show(this.#list);
  }

  /** @type {(item: Waiting, readOnly: boolean) => HTMLElement} */
  #card(item, readOnly) {
    /** @type {(answer: string, label: string, look?: string) => HTMLElement} */
    const choice = (answer, label, look = "") => button(label, () => this.#answer(item, answer), { class: look });
    const accepting = item.scopes.length
      ? item.scopes.map((scope, index) => choice(scope, SCOPES[scope], index === 0 ? "primary" : ""))
      : [item.blocks ? choice("once", "Accept", "primary") : choice("once", "Restore the passage")];
    const isTooLong = item.write && item.diff.length > MOST_LINES_OF_A_WRITE;
    const refusing = !item.refused && choice("refuse", item.blocks ? "Refuse" : "Keep it cut");
    return html(
      "article",
      { class: item.write ? "panel card write" : "panel card", "aria-label": `${item.server}: ${item.title}` },
      html(
        "div",
        { class: "card-head" },
        html("h3", {}, item.server, item.ad_hoc && " (ad hoc)", html("span", {}, item.title)),
        item.refused && pill("refuse", "refused"),
        !item.blocks && pill("low", "blocks nothing"),
        html("time", { class: "faint", datetime: item.since }, shortTime(item.since)),
      ),
      item.reasons.length > 0 &&
        html("ul", { class: "reasons" }, ...item.reasons.map((reason) => html("li", {}, ...prose(reason)))),
      isTooLong
        ? html("p", { class: "reasons" }, "This is too long to show here. To see and allow it, run the command below.")
        : item.diff.length > 0 && diffTable(item.diff, item.write ? ["Now", "After the write"] : undefined),
      html(
        "div",
        { class: "actions" },
        html("code", { class: "faint" }, item.command),
        ...(readOnly ? [] : [refusing, ...(isTooLong ? [] : accepting)]),
        item.refused && this.#justRefused.has(item.id) && button("Dismiss", () => this.#dismiss(item)),
      ),
    );
  }
}

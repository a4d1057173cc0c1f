// The question that comes before anything is changed.
import { messageOf } from "./api.js";
import { button, fill, html } from "./dom.js";
import { sayOutcome } from "./messages.js";

/** `act` says what came of it, or throws. @typedef {{ label: string, look: string, act: () => Promise<void> }} Choice */

const dialog = document.body.appendChild(html("dialog", { class: "panel", "aria-labelledby": "question" }));

/** @param {Choice} choice */
function choiceButton({ label, look, act }) {
  const element = html("button", { type: "button", class: look }, label);
  element.addEventListener("click", (event) => {
    // The second click of a double click may land here.
    if (event.detail > 1 || !dialog.open) return;
    dialog.close();
    act().catch((error) => sayOutcome(messageOf(error), true));
  });
  return element;
}

/** @type {(question: string, body: import("./dom.js").Child[], choices: Choice[]) => void} */
export function ask(question, body, choices) {
  const cancel = button(choices.length ? "Cancel" : "Close", () => dialog.close());
  fill(
    dialog,
    html("h3", { id: "question" }, question),
    html("div", { class: "dialog-body" }, ...body),
    html("div", { class: "actions" }, cancel, ...choices.map(choiceButton)),
  );
  if (!dialog.open) dialog.showModal();
  cancel.focus();
}

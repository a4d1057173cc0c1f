// Undoing a change. The question shows each step, and the answer names a digest of them.
import { getUndoPlan, sendUndo } from "./api.js";
import { fileRows } from "./changed_files.js";
import { ask } from "./dialog.js";
import { counted, html, prose } from "./dom.js";
import { sayOutcome } from "./messages.js";

/** @type {(title: string, list: SomeFiles, command: string) => HTMLElement | false} */
const group = (title, { files, total }, command) =>
  total > 0 &&
  html(
    "section",
    { "aria-label": title },
    html("h4", {}, `${title}: ${counted(total, "path")}`),
    html("div", { class: "panel files" }, ...fileRows(files, { titles: ["Now", "After the undo"], command })),
    total > files.length &&
      html("p", { class: "faint" }, ...prose(`And ${counted(total - files.length, "more path")}: see \`${command}\`.`)),
  );

/** @type {(outcome: UndoOutcome, command: string, isExpected: boolean) => void} */
function tell({ done, left }, command, isExpected) {
  const rest = left.total ? `; ${counted(left.total, "path")} left as found` : "";
  sayOutcome(`${done ? `Undone: ${counted(done, "path")} put back` : "Nothing was put back"}${rest}.`, !isExpected);
  if (!isExpected) ask("The undo left some paths as they were", [group("Not put back", left, command)], []);
}

/** `onDone` is called once files may have changed. @type {(change: Change, title: string, onDone: () => void) => Promise<void>} */
export async function askToUndo({ id }, title, onDone) {
  const { shown, problems, simple, conflicts, impossible } = await getUndoPlan(id);
  const command = `bulkhead undo ${id}`;
  /** @type {(label: string, look: string, answer: "leave" | "overwrite") => import("./dialog.js").Choice} */
  const choice = (label, look, answer) => ({
    label,
    look,
    async act() {
      const outcome = await sendUndo(id, shown, answer).finally(onDone);
      tell(outcome, command, outcome.left.total <= impossible.total + (answer === "leave" ? conflicts.total : 0));
    },
  });
  const choices = [];
  const showsAll = conflicts.total === conflicts.files.length;
  if (conflicts.total > 0 && showsAll)
    choices.push(choice(`Overwrite ${counted(conflicts.total, "path")} and undo`, "danger", "overwrite"));
  if (simple.total > 0) choices.push(choice(conflicts.total ? "Undo only the rest" : "Undo", "primary", "leave"));
  ask(
    `Undo ${title}?`,
    [
      ...problems.map((problem) => html("p", { class: "problem" }, ...prose(problem))),
      simple.total + conflicts.total + impossible.total === 0 && html("p", {}, "Every path is already as it was."),
      !showsAll &&
        html("p", {}, ...prose(`There are too many conflicts to overwrite from here. For that, run \`${command}\`.`)),
      group("Put back only if you overwrite them", conflicts, command),
      group("Cannot be put back", impossible, command),
      group("Will be put back", simple, command),
    ],
    choices,
  );
}

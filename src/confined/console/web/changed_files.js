// Files with their diffs. A diff enters the page only when its file is opened.
import { diffTable, withEscapes } from "./diff.js";
import { html, pill, prose } from "./dom.js";

/** @type {Record<ChangedFile["label"], string>} */
const TONES = {
  added: "allow",
  modified: "low",
  mode: "low",
  deleted: "refuse",
  restore: "low",
  "set-mode": "low",
  remove: "refuse",
};

const FILES_OPEN_AT_FIRST = 10;
const LINES_OPEN_AT_FIRST = 200;

/** @typedef {{ titles: string[], command: string }} Context `command` shows more of a diff. */

/** @type {(file: ChangedFile, context: Context, isOpen: boolean) => HTMLElement} */
function fileRow({ name, label, note, warning, diff, is_cut }, { titles, command }, isOpen) {
  const head = [
    pill(TONES[label], label.replace("-", " ")),
    html("code", {}, ...withEscapes(name)),
    note && html("span", { class: "faint" }, note),
    warning && html("span", { class: "caution" }, warning),
  ].filter(Boolean);
  if (diff.length === 0) return html("div", { class: "file" }, html("div", {}, ...head));
  const row = html("details", { class: "file" }, html("summary", {}, ...head));
  const build = () => {
    if (row.children.length > 1) return;
    row.append(diffTable(diff, label === "added" ? undefined : titles));
    if (is_cut) row.append(html("p", { class: "faint" }, ...prose(`This diff is cut short. See \`${command}\`.`)));
  };
  row.addEventListener("toggle", build);
  row.open = isOpen;
  if (isOpen) build();
  return row;
}

/** The first few diffs are open. @type {(files: ChangedFile[], context: Context) => HTMLElement[]} */
export function fileRows(files, context) {
  let lines = 0;
  return files.map((file, index) => {
    const isOpen = index < FILES_OPEN_AT_FIRST && lines + file.diff.length <= LINES_OPEN_AT_FIRST;
    if (isOpen) lines += file.diff.length;
    return fileRow(file, context, isOpen);
  });
}

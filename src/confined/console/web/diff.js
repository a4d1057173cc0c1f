import { html } from "./dom.js";

/** Makes the spelled-out invisible characters stand out. @param {string} text */
export const withEscapes = (text) =>
  text
    .split(/((?:\\u\{[0-9a-f]+\}|\\x[0-9a-f]{2})+)/i)
    .map((part, index) => (index % 2 ? html("span", { class: "escape" }, part) : part));

/** Marks the words of `text` between the start and the end that it shares with `other`. @type {(text: string, other: string) => (Node | string)[]} */
function withChangeMarked(text, other) {
  const [words, others] = [text, other].map((line) => line.split(/(\s+)/));
  const shortest = Math.min(words.length, others.length);
  let head = 0;
  while (head < shortest && words[head] === others[head]) head++;
  let tail = 0;
  while (tail < shortest - head && words.at(-1 - tail) === others.at(-1 - tail)) tail++;
  /** @type {(from: number, to?: number) => (Node | string)[]} */
  const part = (from, to) => withEscapes(words.slice(from, to).join(""));
  return [...part(0, head), html("mark", {}, ...part(head, words.length - tail)), ...part(words.length - tail)];
}

/** @type {(side: "removed" | "added", text?: string, other?: string) => HTMLElement} */
const changedCell = (side, text, other) =>
  text === undefined
    ? html("td", { class: "absent" })
    : html("td", { class: side }, ...(other === undefined ? withEscapes(text) : withChangeMarked(text, other)));

/** @param {DiffLine[]} lines */
function* rows(lines) {
  for (let at = 0; at < lines.length;) {
    /** @param {string} sign */
    const take = (sign) => {
      const run = [];
      while (lines[at]?.sign === sign) run.push(lines[at++].text);
      return run;
    };
    for (const text of take(" "))
      yield html("tr", {}, html("td", {}, ...withEscapes(text)), html("td", {}, ...withEscapes(text)));
    for (const text of take("@")) yield html("tr", {}, html("td", { class: "gap", colspan: 2 }, ...withEscapes(text)));
    const [removed, added] = [take("-"), take("+")];
    for (let i = 0; i < Math.max(removed.length, added.length); i++) {
      yield html("tr", {}, changedCell("removed", removed[i], added[i]), changedCell("added", added[i], removed[i]));
    }
  }
}

/** Side by side; in one column where there is nothing to compare with. @type {(lines: DiffLine[], titles?: string[]) => HTMLElement} */
export function diffTable(lines, titles) {
  const body = html("tbody");
  const isOneSided = !titles && lines.every(({ sign }) => sign === lines[0].sign && sign !== "-");
  if (isOneSided) {
    for (const { sign, text } of lines)
      body.append(html("tr", {}, html("td", sign === "+" ? { class: "added" } : {}, ...withEscapes(text))));
  } else {
    for (const row of rows(lines)) body.append(row);
  }
  const heading = html(
    "tr",
    {},
    ...(titles ?? ["Approved", "Now"]).map((title) => html("th", { scope: "col" }, title)),
  );
  return html("table", { class: "diff" }, !isOneSided && html("thead", {}, heading), body);
}

// Allowing what was refused, and removing a grant. Each is confirmed first, and names only what the console gave.
import { acceptOffer, getOffer, messageOf, removeGrant } from "./api.js";
import { ask } from "./dialog.js";
import { button, html } from "./dom.js";
import { sayOutcome } from "./messages.js";

/** @type {Record<GrantKey, string>} */
export const GRANT_WORDS = {
  write: "write",
  read: "read",
  hosts: "host",
  private_hosts: "private host",
  sockets: "socket",
  listen: "port",
  exec: "program",
};

/** Fired on the window once the policy has been changed from this page. */
export const POLICY_CHANGED = "policy-changed";

/** @type {(lines: string[], label: string, change: () => Promise<Outcome>) => void} */
function confirm([question, ...more], label, change) {
  const act = async () => {
    try {
      sayOutcome((await change()).outcome);
    } finally {
      dispatchEvent(new Event(POLICY_CHANGED));
    }
  };
  const paragraphs = more.map((line) => html("p", {}, line));
  ask(question, paragraphs, [{ label, look: "primary", act }]);
}

/** @type {(record: JournalRecord) => HTMLElement} */
export const allowButton = ({ cursor, target }) =>
  button(
    "Allow…",
    async () => {
      try {
        const { lines, shown } = await getOffer(cursor);
        confirm(lines, "Allow always", () => acceptOffer(cursor, shown));
      } catch (error) {
        sayOutcome(messageOf(error), true);
      }
    },
    { class: "small changes", "aria-label": `Allow ${target}` },
  );

/** @type {(server: Server, grant: Grant) => HTMLElement} */
export function removeButton(server, grant) {
  const lines = [
    `Remove ${GRANT_WORDS[grant.key]} ${grant.value} from ${server.reach?.entry ?? server.name}?`,
    `It is taken out of ${server.policy}, for every client that uses this entry.`,
    grant.covered,
    server.running && grant.in_force && !grant.covered
      ? "The running server loses it at once. Putting it back will need your approval."
      : "",
  ];
  return button("Remove…", () => confirm(lines.filter(Boolean), "Remove", () => removeGrant(grant.id)), {
    id: `remove ${server.id} ${grant.id}`,
    class: "small changes",
    "aria-label": `Remove ${grant.value}`,
  });
}

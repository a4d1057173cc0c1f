const token = new URLSearchParams(location.search).get("token") ?? "";

const STALLED_AFTER_MILLISECONDS = 6000;
const OUTAGES = {
  stopped: "The console has stopped. Run `bulkhead console` again, and open the address that it prints.",
  restarted:
    "The console has been restarted, and this page's address no longer works. Open the new one that it printed.",
  stalled: "The console is not answering. If you suspended it with Ctrl-Z, continue it with `fg`.",
};

/** The console itself is out of reach, whatever was asked of it. */
export class Outage extends Error {}

/** @type {(message: string) => void} */
let tellOutage = () => {};

/** `listener` is told why the console is out of reach, or "" once it answers. @param {typeof tellOutage} listener */
export const onOutage = (listener) => void (tellOutage = listener);

/** @type {(path: string, options?: RequestInit) => Promise<Response>} */
async function request(path, options = {}) {
  // A slow request is not given up, so the page recovers by itself.
  const stalling = setTimeout(() => tellOutage(OUTAGES.stalled), STALLED_AFTER_MILLISECONDS);
  const response = await fetch(`/api/${path}`, { ...options, headers: { Authorization: `Bearer ${token}` } }).catch(
    () => undefined,
  );
  clearTimeout(stalling);
  options.signal?.throwIfAborted();
  const outage = !response ? OUTAGES.stopped : response.status === 401 ? OUTAGES.restarted : "";
  tellOutage(outage);
  if (!response || outage) throw new Outage(outage);
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

/** @type {(path: string, body: Record<string, string>) => Promise<Response>} */
const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {() => Promise<Overview>} */
export const getOverview = async () => (await request("overview")).json();

/** @type {() => Promise<WaitingList>} */
export const getWaiting = async () => (await request("waiting")).json();

/** @type {(id: string, answer: string) => Promise<WaitingList>} */
export const sendAnswer = async (id, answer) => (await post("answer", { id, answer })).json();

/** @type {(record: string) => Promise<Offer>} */
export const getOffer = async (record) => (await request(`offer?${new URLSearchParams({ record })}`)).json();

/** @type {(record: string, shown: string) => Promise<Outcome>} */
export const acceptOffer = async (record, shown) => (await post("allow", { record, shown })).json();

/** @type {(id: string) => Promise<Outcome>} */
export const removeGrant = async (id) => (await post("remove", { id })).json();

/** With an `id`, only that change. @type {(id: string, limit: number) => Promise<ChangeList>} */
export const getChanges = async (id, limit) =>
  (await request(`changes?${new URLSearchParams({ id, limit: String(limit) })}`)).json();

/** @type {(id: string, skip: number) => Promise<SomeFiles>} */
export const getChangedFiles = async (id, skip) =>
  (await request(`changes/files?${new URLSearchParams({ id, skip: String(skip) })}`)).json();

/** @type {(id: string) => Promise<UndoPlan>} */
export const getUndoPlan = async (id) => (await request(`undo/plan?${new URLSearchParams({ id })}`)).json();

/** @type {(id: string, shown: string, conflicts: "leave" | "overwrite") => Promise<UndoOutcome>} */
export const sendUndo = async (id, shown, conflicts) => (await post("undo", { id, shown, conflicts })).json();

/** @type {(query: Record<string, string>, signal?: AbortSignal) => Promise<JournalPage>} */
export const getRecords = async (query, signal) =>
  (await request(`journal?${new URLSearchParams(query)}`, { signal })).json();

/**
 * Batches of new records, oldest first. The first is empty, and says that nothing later will be missed.
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<JournalRecord[]>}
 */
export async function* followRecords(query, signal) {
  const { body } = await request(`journal/live?${new URLSearchParams(query)}`, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; (piece = await reader?.read()) && !piece.done;) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

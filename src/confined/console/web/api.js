const token = new URLSearchParams(location.search).get("token") ?? "";

/** @type {(path: string, options?: RequestInit) => Promise<Response>} */
async function request(path, options = {}) {
  const response = await fetch(`/api/${path}`, { ...options, headers: { Authorization: `Bearer ${token}` } }).catch(
    () => {
      throw new Error("The console has stopped. Run `bulkhead console` again, and open the address that it prints.");
    },
  );
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {() => Promise<Overview>} */
export const getOverview = async () => (await request("overview")).json();

/** @type {() => Promise<WaitingList>} */
export const getWaiting = async () => (await request("waiting")).json();

/** @type {(id: string, answer: string) => Promise<WaitingList>} */
export const sendAnswer = async (id, answer) =>
  (await request("answer", { method: "POST", body: JSON.stringify({ id, answer }) })).json();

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

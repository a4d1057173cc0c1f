import { getOverview, getWaiting, onOutage } from "./api.js";
import { Approvals } from "./approvals.js";
import { Changes } from "./changes.js";
import { Crossings } from "./crossings.js";
import { byId } from "./dom.js";
import { showFlows } from "./flows.js";
import { POLICY_CHANGED } from "./grants.js";
import { Journal } from "./journal.js";
import { clearOutcome, report, reportError } from "./messages.js";
import { Servers } from "./servers.js";

const VIEWS = ["servers", "approvals", "journal", "flows", "changes"];

const servers = new Servers(byId("servers"));
const journal = new Journal();
const crossings = new Crossings();
const changes = new Changes();
let waitingCount = 0;
let isOut = false;
const approvals = new Approvals((waiting) => {
  waitingCount = waiting.length;
  Object.assign(byId("waiting-count"), { textContent: waiting.length, hidden: waiting.length === 0 });
  showTitle();
  servers.showWaiting(waiting.length);
});

/** @param {string} problem */
const cannotRead = (problem) => `This page is incomplete until this is mended: ${problem}`;

function showTitle() {
  document.title = isOut ? "(not connected) bulkhead" : waitingCount ? `(${waitingCount}) bulkhead` : "bulkhead";
}

/**
 * Shows what `get` answers whenever that changes. Returns a function that asks at once.
 * Each timer is set after an answer has come, since browsers slow down a hidden page's chains of timers.
 * @template T
 * @param {() => Promise<T>} get
 * @param {{ seconds: number, whileHidden: number }} pace
 * @param {(answer: T) => void} show
 */
function keepShowing(get, { seconds, whileHidden }, show) {
  let shown = "";
  let timer = 0;
  let latest = 0;
  const refresh = async () => {
    clearTimeout(timer);
    const started = (latest = performance.now());
    try {
      const answer = await get();
      if (started !== latest) return;
      if (shown !== (shown = JSON.stringify(answer))) show(answer);
      report(get.name, []);
    } catch (error) {
      if (started !== latest) return;
      reportError(get.name, error);
    }
    // The console answers one request at a time, so a slow one must leave room for the others.
    timer = setTimeout(
      refresh,
      Math.max((document.hidden ? whileHidden : seconds) * 1000, Math.min(4 * (performance.now() - started), 10_000)),
    );
  };
  document.addEventListener("visibilitychange", refresh);
  // A running gate takes up an edit only once the file has settled.
  addEventListener(POLICY_CHANGED, () => setTimeout(refresh, 500));
  refresh();
  return refresh;
}

function route() {
  const view = VIEWS.find((name) => location.hash.split("?")[0] === `#${name}`) ?? VIEWS[0];
  for (const name of VIEWS) byId(name).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === `#${view}` ? "page" : "false");
  }
  window.scrollTo(0, 0);
  clearOutcome();
  if (view === "journal") journal.takeFiltersFromAddress();
  journal.setActive(view === "journal");
  crossings.setActive(view === "flows");
  changes.route();
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  const view = event.key === "/" ? "journal" : VIEWS[Number(event.key) - 1];
  if (!view || isTyping || document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey)
    return;
  event.preventDefault();
  history.pushState(null, "", `#${view}`);
  route();
  if (event.key === "/") journal.focusSearch();
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (sessionStorage.theme ?? (system.matches ? "dark" : "light")) === "dark";
  const apply = () => {
    document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
    byId("theme").textContent = isDark() ? "Light" : "Dark";
  };
  byId("theme").addEventListener("click", () => {
    sessionStorage.theme = isDark() ? "light" : "dark";
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

setUpTheme();
addEventListener("hashchange", route);
addEventListener("keydown", onShortcut);
route();
onOutage((message) => {
  isOut = message !== "";
  document.body.classList.toggle("stale", isOut);
  report("console", isOut ? [`${message} What is shown here may be out of date.`] : []);
  showTitle();
});
const refreshOverview = keepShowing(getOverview, { seconds: 4, whileHidden: 30 }, (overview) => {
  byId("policy-file").textContent = overview.policy;
  document.body.classList.toggle("read-only", overview.read_only !== "");
  report("files", [...overview.problems.map(cannotRead), overview.read_only].filter(Boolean));
  servers.show(overview);
  showFlows(byId("routes"), overview);
  journal.takeServers(overview.servers);
});
let isFirstList = true;
keepShowing(getWaiting, { seconds: 2, whileHidden: 2 }, (list) => {
  report("waiting", list.problems.map(cannotRead));
  approvals.show(list);
  if (!isFirstList) refreshOverview();
  isFirstList = false;
});

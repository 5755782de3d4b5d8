// Loads the cards and the open panel again and again, and says how old they are when that fails.
"use strict";

const REFRESH_MS = 2000;
const SILENCE_MS = 8000;
const FIRST_ROWS = 8;
const MAX_NAME = 600;
const NO_ANSWER = "The console does not answer. Moorage has stopped, or cannot be reached from here.";

const panel = byId("panel");
const bodyOf = (card) => card.querySelector(":scope > div");
const limits = new Map();
const turns = new Map();
const loadedAt = new Map();
const failures = new Map();
let overview = null;
let stateAt = 0; // The time up to which the state was last known to be current.
let opener = null;

class Refusal extends Error {}

async function get(path, query) {
  // The origin, so that credentials in the page's own address stay out of the request's.
  const url = new URL(`page/${path}?${new URLSearchParams(query)}`, new URL(location.pathname, location.origin));
  const response = await fetch(url, { signal: AbortSignal.timeout(30000) });
  if (response.ok) return response.json();
  // The console's own refusals are plain text. Anything else comes from a proxy in front of it.
  const isOurs = response.headers.has("Content-Security-Policy") || [401, 403].includes(response.status);
  throw isOurs ? new Refusal((await response.text()).trim()) : new Error();
}

// An answer that a newer request has overtaken is dropped.
async function load(card, path, query, show) {
  const turn = Symbol();
  turns.set(card, turn);
  const [data, failure] = await get(path, query).then((found) => [found], (error) => [null, error]);
  if (turns.get(card) !== turn) return;
  if (failure) failures.set(card, failure);
  else {
    failures.delete(card);
    loadedAt.set(card, Date.now());
    show(data);
  }
  showHealth();
  return failure;
}

function loadOverview() {
  const choice = byId("map-by");
  return load(byId("lag"), "overview", { by: localStorage.mapBy ?? "" }, (found) => {
    overview = found;
    stateAt = Date.now() - 1000 * found.age;
    if (!found.map) return;
    draw(bodyOf(byId("counts")), counts(found.counts));
    draw(bodyOf(byId("map")), nodeMap(found.map));
    draw(choice, found.map.choices.map(({ value, title }) => element("option", { value }, title)));
    choice.hidden = !found.map.choices.length;
    if (choice.value !== found.map.by) choice.value = found.map.by;
  });
}

async function loadTable(card) {
  const search = byId("search").value.trim();
  const query = { limit: limits.get(card.id) ?? FIRST_ROWS * (card.id === "groups" ? 2 : 1), search };
  const failure = await load(card, `table/${card.id}`, query, ({ total, rows }) => {
    const more = element("button", { type: "button", "data-shown": rows.length }, `Show more (${rows.length} of ${total})`);
    const shown = card.id === "decisions" ? rows.toReversed() : rows;
    const nothing = quiet(search ? "Nothing matches." : card.dataset.empty);
    draw(bodyOf(card), rows.length ? rowsOf(card.id, shown) : nothing, total > rows.length && more);
    card.classList.toggle("empty", !rows.length);
    card.classList.toggle("wide", Boolean(card.querySelector("td.prose, th:nth-child(6)")));
  });
  if (failure && !loadedAt.has(card)) draw(bodyOf(card), quiet("Not loaded yet."));
}

async function loadPanel() {
  const { kind, name } = parseAddress(location.hash) ?? {};
  if (!PANELS.has(kind) || !name || name.length > MAX_NAME) return;
  const failure = await load(panel, kind, { name }, (found) => draw(bodyOf(panel), PANELS.get(kind).render(found, name)));
  if (failure instanceof Refusal) {
    failures.delete(panel);
    loadedAt.set(panel, Date.now());
    draw(bodyOf(panel), element("p", {}, failure.message));
    showHealth();
  } else if (failure && !loadedAt.has(panel)) draw(bodyOf(panel), element("p", {}, NO_ANSWER));
}

const loadTables = () => Promise.all([...document.querySelectorAll(".card.table")].map(loadTable));

function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  return seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

function showHealth() {
  const now = Date.now();
  const services = byId("lag");
  const failure = failures.get(services);
  if (!overview && !failure) return;
  const isSilent = Boolean(failure) || now - loadedAt.get(services) > SILENCE_MS;
  const isStale = isSilent || Boolean(overview.part);
  const [status, problem] = isSilent
    ? ["No connection", failure instanceof Refusal ? failure.message : NO_ANSWER]
    : overview.part
      ? [`Stale: ${overview.part}`, `This page is not current, because ${overview.problem}.`]
      : [overview.down.length ? `Not ready: ${overview.down.join(", ")}` : "Live", ""];
  draw(byId("status"), status);
  byId("status").className = `pill ${status === "Live" ? "good" : "bad"}`;
  draw(byId("banner"), problem);
  byId("banner").hidden = !problem;
  document.body.classList.toggle("stale", isStale);
  if (overview) {
    const unknown = ({ service }) => ({ service, status: "unknown" });
    draw(bodyOf(services), table(isSilent ? overview.services.map(unknown) : overview.services));
    draw(bodyOf(byId("attention")), attention(overview.attention, !isStale));
  }
  for (const card of [...document.querySelectorAll(".card"), panel]) {
    const own = card === panel || card.classList.contains("table") ? card : services;
    const at = Math.min(loadedAt.get(own), card === services ? now : stateAt);
    const isOld = isStale || failures.has(own);
    draw(card.querySelector(".age"), isOld && at > 0 && `${duration(now - at)} old`);
  }
}

function follow() {
  const target = parseAddress(location.hash);
  const card = target?.kind === "card" && [...document.querySelectorAll(".card")].find(({ id }) => id === target.name);
  const wasOpen = !panel.hidden;
  turns.delete(panel);
  loadedAt.delete(panel);
  failures.delete(panel);
  panel.hidden = !target || Boolean(card);
  if (card) {
    card.focus({ preventScroll: true });
    card.scrollIntoView();
  } else if (target) {
    const isValid = PANELS.has(target.kind) && target.name && target.name.length <= MAX_NAME;
    if (!wasOpen) opener = { element: document.activeElement, address: location.hash };
    draw(byId("panel-title"), isValid ? PANELS.get(target.kind).title(target.name) : "Unknown address");
    const invalid = "This address names no pod, node or policy. Close this panel, or use the search.";
    draw(bodyOf(panel), element("p", {}, isValid ? "Loading" : invalid));
    panel.scrollTop = 0;
    panel.focus();
    loadPanel();
  } else if (wasOpen) returnFocus();
}

// The link that opened the panel may have moved to another row since.
function returnFocus() {
  const { element: from, address } = opener;
  const isInPlace = from.isConnected && (!from.matches("a") || from.getAttribute("href") === address);
  const moved = [...document.querySelectorAll("main a")].find((each) => each.getAttribute("href") === address);
  (isInPlace ? from : moved)?.focus({ preventScroll: true });
}

// Enter opens the one thing that has this very name, and otherwise lists what has it in its name.
async function search(text) {
  const { matches } = await get("search", { name: text }).catch(() => ({ matches: [] }));
  const exact = matches.filter((each) => each.is_exact);
  location.hash = exact.length === 1 ? addressOf(exact[0].kind, exact[0].name) : addressOf("search", text);
}

const close = () => (location.hash = "#/");

byId("close").onclick = close;
byId("search").oninput = loadTables;
byId("search").onkeydown = ({ key, target }) => {
  if (key === "Enter" && target.value.trim()) search(target.value.trim());
};
byId("map-by").onchange = ({ target }) => {
  localStorage.mapBy = target.value;
  loadOverview();
};
byId("theme").onclick = () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.theme = isDark ? "light" : "dark";
};
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.getAttribute("href") === location.hash) follow();
  if (!target.dataset.shown) return;
  limits.set(target.closest(".card").id, 5 * target.dataset.shown);
  loadTable(target.closest(".card"));
});
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !panel.hidden) close();
});
addEventListener("hashchange", follow);
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

// Each part has its own loop, so that a slow table does not make the others old.
async function keepLoading(loadPart) {
  for (;;) {
    if (!document.hidden) await loadPart();
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

follow();
[loadOverview, loadTables, loadPanel].forEach(keepLoading);
setInterval(showHealth, 1000);

// Everything from the cluster goes in through `element`, as text. Nothing is ever parsed as HTML.
// This is not a module, because a browser would fetch one with an Origin header, which is refused.
"use strict";

const REFRESH_MS = 2000;
const FIRST_ROWS = 8;
const BYTES = /^(memory|storage|ephemeral-storage|hugepages-.*)$/;
const HEADINGS = { entriesBehind: "entries behind", seconds: "age (s)" };

const byId = (id) => document.getElementById(id);
const limits = new Map();
const shown = new WeakMap();
let latest = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

async function get(path) {
  // The origin, so that credentials in the page's own address stay out of the request's.
  const base = new URL(location.pathname, location.origin);
  const response = await fetch(new URL(path, base), { signal: AbortSignal.timeout(15000) });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

// Redrawing what has not changed would lose the reader's selection and focus.
function draw(parent, data, render) {
  const text = JSON.stringify(data);
  if (shown.get(parent) !== text) {
    shown.set(parent, text);
    render();
  }
}

function amount(value, resource) {
  if (resource === "cpu") return String(value / 1000);
  const power = BYTES.test(resource) && value ? Math.min(5, Math.floor(Math.log2(Math.abs(value)) / 10)) : 0;
  return +(value / 1024 ** power).toFixed(1) + ["", "Ki", "Mi", "Gi", "Ti", "Pi"][power];
}

// Against a target, bars share a scale and a tick marks what is wanted. Otherwise a bar is a fill.
function gauge({ used, of, resource }, scale) {
  const percent = (value) => `${Math.max(0, Math.min(100, (100 * value) / (scale || of || 1)))}%`;
  const isOff = scale ? used !== of : used >= 0.9 * of && used > 0;
  const fill = element("i", { className: used > of ? "over" : isOff ? "off" : "" });
  fill.style.width = percent(used);
  const tick = scale && element("b", {});
  if (tick) tick.style.left = percent(of);
  const bar = element("span", { className: "bar" }, fill, tick || null);
  return element("span", { className: "gauge" }, bar, `${amount(used, resource)} / ${amount(of, resource)}`);
}

function cell(column, value, scale) {
  if (typeof value === "object") return gauge(value, scale);
  if (column === "pod") return element("a", { href: `#${encodeURIComponent(value)}` }, value);
  if (column === "status") return element("span", { className: value === "ready" ? "good" : "bad" }, value);
  return String(value);
}

function table(rows, scaleOf = () => 0) {
  const columns = Object.keys(rows[0]);
  const head = element("tr", {}, columns.map((name) => element("th", {}, HEADINGS[name] ?? name)));
  const line = (row) => element("tr", {}, columns.map((name) => element("td", {}, cell(name, row[name], scaleOf(row)))));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, rows.map(line)));
}

function drawSection(section, { total, rows }) {
  const siblings = (row) => rows.filter((other) => other.workload === row.workload);
  const scaleOf = (row) => Math.max(1, ...siblings(row).flatMap(({ pods }) => [pods.used, pods.of]));
  const more = element("button", { type: "button" }, `Show more (${rows.length} of ${total})`);
  more.onclick = () => {
    limits.set(section.id, 5 * rows.length);
    refresh();
  };
  const nothing = element("p", { className: "quiet" }, byId("search").value ? "Nothing matches." : section.dataset.empty);
  const body = rows.length ? table(rows, section.id === "groups" ? scaleOf : undefined) : nothing;
  section.replaceChildren(section.firstElementChild, body, ...(total > rows.length ? [more] : []));
}

function reasonRows(reasons) {
  const names = ({ count, nodes }) => nodes.join(", ") + (count > nodes.length ? ` and ${count - nodes.length} more` : "");
  const example = (each) => (each.detail ? `${each.detail} (${names(each)})` : names(each));
  return reasons.map(({ count, policy, reason, examples }) => ({ nodes: count, by: policy, reason, where: examples.map(example).join("; ") }));
}

function drawExplanation(subject, found) {
  const titled = (title, items, render) => (items?.length ? [element("h3", {}, title), render(items)] : []);
  const list = (items) => element("ul", {}, items.map((item) => element("li", {}, item)));
  const aside = byId("explanation");
  aside.className = found.verdict ?? "";
  aside.replaceChildren(
    element("button", { type: "button", onclick: () => (location.hash = "") }, "Close"),
    element("h2", {}, subject),
    element("p", {}, element("strong", {}, found.summary)),
    ...titled("Nodes rejected", found.reasons, (reasons) => table(reasonRows(reasons))),
    ...titled("Audited policies would reject", found.audits, (reasons) => table(reasonRows(reasons))),
    ...titled("Holds in the way", found.holds, table),
    ...titled("Best nodes", found.scores, (scores) => table(scores.map(({ policies, ...rest }) => ({ ...rest, ...policies })))),
    ...titled("What would make it fit", found.remedies, list),
    ...titled("The scheduler last said", found.schedulerSays, (text) => element("p", {}, text)),
    ...(found.notes ?? []).map((note) => element("p", { className: "quiet" }, note)),
  );
}

function subjectInAddress() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return "";
  }
}

async function explain() {
  const subject = subjectInAddress();
  if (subject) {
    const path = `api/explain/${subject.split("/", 2).map(encodeURIComponent).join("/")}`;
    const found = await get(path).catch((error) => ({ summary: error.message }));
    if (subject !== subjectInAddress()) return;
    draw(byId("explanation"), [subject, found], () => drawExplanation(subject, found));
  }
  byId("explanation").hidden = !subject;
}

async function refresh() {
  const turn = ++latest;
  const load = async (section) => {
    const isHealth = section.id === "lag";
    const query = isHealth ? {} : { limit: limits.get(section.id) ?? FIRST_ROWS, search: byId("search").value.trim() };
    const data = await get(`api/state/${section.id}?${new URLSearchParams(query)}`);
    if (turn === latest) draw(section, [query, data], () => drawSection(section, data));
    return isHealth ? data.rows.filter((row) => row.status !== "ready").map((row) => `${row.service} is not ready`) : [];
  };
  const results = await Promise.allSettled([...[...document.querySelectorAll("section")].map(load), explain()]);
  const [problem] = results.flatMap((each) => (each.reason ? [`not updating: ${each.reason.message}`] : (each.value ?? [])));
  Object.assign(byId("status"), { textContent: problem ?? "live", className: `pill ${problem ? "bad" : "good"}` });
}

byId("search").oninput = refresh;
byId("search").onkeydown = ({ key, target }) => {
  if (key === "Enter" && target.value.includes("/")) location.hash = encodeURIComponent(target.value.trim());
};
byId("theme").onclick = () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.theme = isDark ? "light" : "dark";
};
addEventListener("hashchange", () => explain().then(() => byId("explanation").scrollIntoView()));
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

async function keepRefreshing() {
  for (;;) {
    if (!document.hidden) await refresh();
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

keepRefreshing();

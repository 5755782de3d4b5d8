// Links, gauges and tables, which the cards and the panels share.
"use strict";

const BYTES = /^(memory|storage|ephemeral-storage|hugepages-.*)$/;
const HEADINGS = { seconds: "age (s)", move: "would move", strand: "would strand" };
const PROSE = ["reason", "message", "rejected", "where", "holds"];
const TONES = { ready: "good", Enforcing: "good", Auditing: "info", Valid: "plain", unknown: "plain" };

const link = (kind, name, text = name) => element("a", { href: addressOf(kind, name) }, text);
const policyLink = (address) => link("policy", address, address.replace("/", " "));
const quiet = (text) => element("p", { class: "quiet" }, text);
const pill = (text, tone = TONES[text] ?? "bad") => element("span", { class: `pill ${tone}` }, text);
const joined = (items) => items.flatMap((item, place) => (place ? [", ", item] : item));
const andMore = (total, shown) => (total > shown ? ` and ${total - shown} more` : "");
const heading = (column) => HEADINGS[column] ?? column.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

function amount(value, resource) {
  if (resource === "cpu") return String(+(value / 1000).toFixed(2));
  const power = BYTES.test(resource) && value ? Math.min(5, Math.floor(Math.log2(Math.abs(value)) / 10)) : 0;
  return +(value / 1024 ** power).toFixed(power ? 1 : 3) + ["", "Ki", "Mi", "Gi", "Ti", "Pi"][power];
}

const fraction = ({ used, of, resource }) => `${amount(used, resource)} / ${amount(of, resource)}`;

// Against a target, bars share a scale and a tick marks what is wanted. Otherwise a bar is a fill.
function gauge(value, scale) {
  const { used, of } = value;
  const percent = (part) => `${Math.max(0, Math.min(100, (100 * part) / (scale || of || 1)))}%`;
  const isOff = scale ? used !== of : used >= 0.9 * of && used > 0;
  const tone = used > of && !scale ? "over" : isOff ? "off" : "";
  const fill = element("i", { class: tone, style: `width: ${percent(used)}` });
  const tick = scale ? element("b", { style: `left: ${percent(of)}` }) : null;
  return element("span", { class: "gauge" }, element("span", { class: "bar" }, fill, tick), fraction(value));
}

function cell(column, row) {
  const value = row[column];
  if (value === "" || typeof value === "number") return String(value);
  if (typeof value === "object") return value instanceof Node ? value : gauge(value);
  // A held job's cell begins with its kind. Only a decision's subject is a pod.
  if (column === "pod" || (column === "subject" && row.verb)) return link("pod", value.split(" ").pop(), value);
  if (column === "node") return link("node", value);
  if ((column === "policy" || column === "rule") && row.links) return link("policy", row.links.policy, value);
  if (column === "state" || (column === "status" && TONES[value])) return pill(value);
  return column === "status" ? element("span", { class: "bad" }, value) : value;
}

// On a narrow screen each row becomes a block, in which `data-label` takes the place of the heading.
function table(rows) {
  const isShown = (name) => name !== "id" && name !== "links" && rows.some((row) => (row[name] ?? "") !== "");
  const columns = Object.keys(rows[0]).filter(isShown);
  const head = element("tr", {}, columns.map((name) => element("th", { scope: "col" }, heading(name))));
  const data = (row, name) =>
    element("td", { "data-label": heading(name), class: PROSE.includes(name) && "prose" }, cell(name, row));
  const body = rows.map((row) => element("tr", {}, columns.map((name) => data(row, name))));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, body));
}

// Each workload's groups as bars, with the pods that wait for them.
function workloads(rows) {
  return [...Map.groupBy(rows, (row) => `${row.policy} ${row.workload}`).values()].map((groups) => {
    const scale = Math.max(1, ...groups.flatMap(({ pods }) => [pods.used, pods.of]));
    const waiting = ({ waiting, links }) => [
      pill(`${waiting} waiting`, "warn"),
      " ",
      joined(links.pods.map((pod) => link("pod", pod, pod.split("/").pop()))),
      andMore(waiting, links.pods.length),
    ];
    const line = (row) => [
      element("span", {}, row.group),
      gauge(row.pods, scale),
      element("span", { class: "remark" }, row.waiting ? waiting(row) : null, row.note && quiet(row.note)),
    ];
    const title = element("h3", {}, groups[0].workload, " ", element("small", {}, cell("policy", groups[0])));
    return element("div", { class: "workload" }, title, element("div", {}, groups.map(line)));
  });
}

const rowsOf = (name, rows) => (name === "groups" ? workloads(rows) : table(rows));

// The panel for one pod, node or policy, and the one for search results.
"use strict";

const VERDICTS = {
  placed: ["Placed", "good"],
  ended: ["Ended", "plain"],
  "not-moorage": ["Not Moorage", "info"],
  scheduler: ["Scheduler's rules", "warn"],
  blocked: ["Blocked by Moorage", "warn"],
  held: ["Held by a queue limit", "warn"],
  gated: ["Gated", "warn"],
};

const titled = (title, items, render) => items?.length > 0 && [element("h3", {}, title), render(items)];
const list = (items) => element("ul", {}, items.map((item) => element("li", {}, item)));
const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));
const chips = (items) => element("p", { class: "chips" }, items.map((item) => element("code", {}, item)));

function reasonList(reasons) {
  const example = ({ detail, count, nodes }) =>
    quiet([detail && `${detail}: `, joined(nodes.map((node) => link("node", node))), andMore(count, nodes.length)]);
  const item = ({ count, policy, reason, examples }) =>
    element("li", {}, element("strong", {}, count), element("div", {}, reason, " ", pill(policy, "plain"), examples.map(example)));
  return element("ul", { class: "reasons" }, reasons.map(item));
}

function sections(tables) {
  return tables.map(({ name, title, total, rows, whenEmpty }) =>
    (rows.length || whenEmpty) && [
      element("h3", {}, title),
      rows.length ? rowsOf(name, rows) : quiet(whenEmpty),
      total > rows.length && quiet(`The first ${rows.length} of ${total} are shown.`),
    ] || null,
  );
}

function podPanel(found) {
  const isPlaced = found.verdict === "placed";
  const verdict = isPlaced && found.reasons.length ? ["Breaks a policy", "warn"] : VERDICTS[found.verdict];
  const decisions = found.decisions.map(({ subject, ...rest }) => rest).reverse();
  return [
    element("p", { class: "summary" }, pill(...verdict), " ", found.summary),
    found.node && element("p", {}, "Node: ", link("node", found.node)),
    found.objects.length > 0 && element("p", {}, "Policies: ", joined(found.objects.map(policyLink))),
    titled(isPlaced ? "What to do" : "What would make it fit", found.remedies.map(withCode), list),
    titled(isPlaced ? "Policies that it breaks" : `Nodes rejected, of ${found.nodes}`, found.reasons, reasonList),
    titled("Audited policies would reject", found.audits, reasonList),
    titled("Holds in the way", found.holds, table),
    titled("Best nodes", found.scores, (scores) => table(scores.map(({ policies, ...rest }) => ({ ...rest, ...policies })))),
    titled("The scheduler last said", found.schedulerSays, (text) => element("p", {}, text)),
    titled("Decisions", decisions, table),
    titled("Notes", found.notes, (notes) => notes.map(withCode).map(quiet)),
  ];
}

const nodePanel = ({ labels, taints, tables }) => [
  sections(tables),
  titled("Taints", taints, chips),
  titled("Labels", labels, chips),
];

function policyPanel({ mode, enforceAt, state, message, map, tables }) {
  return [
    element("p", { class: "summary" }, pill(state), " ", message),
    mode && quiet(`Mode ${mode}, at ${enforceAt}.`),
    map && [element("h3", {}, "Its groups of nodes"), nodeMap(map)],
    sections(tables),
  ];
}

function searchPanel({ matches }, text) {
  if (!matches.length) return element("p", {}, `No pod, node or policy has "${text}" in its name.`);
  return list(matches.map(({ kind, name }) => [pill(kind, "plain"), " ", kind === "policy" ? policyLink(name) : link(kind, name)]));
}

const PANELS = new Map([
  ["pod", { title: (name) => name, render: podPanel }],
  ["node", { title: (name) => `Node ${name}`, render: nodePanel }],
  ["policy", { title: (name) => name.replace("/", " "), render: policyPanel }],
  ["search", { title: (text) => `Search for ${text}`, render: searchPanel }],
]);

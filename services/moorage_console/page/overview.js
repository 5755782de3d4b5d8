// The counts, the list of what needs attention, and the map of nodes.
"use strict";

const STEP_TITLES = ["under 25%", "25%", "50%", "75%", "90% or more"];

function counts({ nodes, placed, waiting, gated, policies, amiss }) {
  const tile = (count, title, card, tone) =>
    element(
      "a",
      { href: addressOf("card", card), class: `count ${count && tone ? tone : ""}` },
      element("strong", {}, count.toLocaleString("en")),
      title,
    );
  return [
    tile(nodes, "nodes", "nodes"),
    tile(placed, "pods placed", "nodes"),
    tile(waiting, "waiting", "waiting", "warn"),
    tile(gated, "gated", "gated"),
    tile(policies, "policies", "policies"),
    tile(amiss, "not enforced", "policies", "bad"),
  ];
}

function attention(items, isCurrent) {
  if (!items.length) {
    const words = isCurrent ? "Nothing needs attention." : "Nothing needed attention at the last update.";
    return element("p", { class: "calm good" }, words);
  }
  const item = ({ level, title, detail, link: target }) =>
    element("li", { class: level }, link(...target, title), detail && quiet(detail));
  return element("ul", { class: "attention" }, items.map(item));
}

function nodeMap({ groups }) {
  if (!groups.length) return quiet("There are no nodes.");
  const isLarge = groups.reduce((sum, group) => sum + group.nodes, 0) > 48;
  const tile = ({ node, step, isCordoned, ...gauges }, place) => {
    const used = Object.entries(gauges).map(([name, value]) => `${name} ${fraction(value)}`);
    const title = `${node}${isCordoned ? " (cordoned)" : ""}: ${used.join(", ")}`;
    const share = Math.max(...Object.values(gauges).map(({ used, of }) => used / (of || 1)));
    const attributes = {
      href: addressOf("node", node),
      class: `node step-${step}${isCordoned ? " cordoned" : ""}`,
      title,
      "aria-label": title,
      tabindex: isLarge && place ? -1 : null, // Or the Tab key would take minutes to get past the map.
    };
    return element("a", attributes, !isLarge && `${Math.round(100 * share)}%`);
  };
  const part = (count, step) => element("i", { class: `step-${step}`, style: `flex-grow: ${count}` });
  const group = ({ name, nodes, steps, tiles }) =>
    element(
      "div",
      { class: "group" },
      element("h3", {}, name, " ", element("small", {}, nodes === 1 ? "1 node" : `${nodes} nodes`)),
      element("div", { class: "steps" }, steps.map(part).reverse()),
      element("div", { class: `nodes${isLarge ? " small" : ""}` }, tiles.map(tile)),
      nodes > tiles.length && quiet(`The fullest ${tiles.length} are shown.`),
    );
  const key = (title, step) => element("span", {}, element("i", { class: `step-${step}` }), title);
  return [
    element("div", { class: "groups" }, groups.map(group)),
    element("p", { class: "legend quiet" }, "The fullest of CPU, memory and pods:", STEP_TITLES.map(key)),
  ];
}

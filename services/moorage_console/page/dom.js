// Everything from the cluster goes in through `element`, as text. Nothing is ever parsed as HTML.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, { style, ...attributes }, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) made.setAttribute(name, value);
  }
  if (style) made.style.cssText = style; // The content security policy forbids it as an attribute.
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

// Changes only what differs, so that a refresh keeps the reader's focus, selection and click.
function draw(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const address = focused?.getAttribute("href");
  morph(parent, element("div", {}, children));
  if (!focused || (focused.isConnected && focused.getAttribute("href") === address)) return;
  // The focused link has moved to another row, or is gone.
  const moved = [...parent.querySelectorAll("a")].find((each) => each.getAttribute("href") === address);
  (moved ?? parent.closest("[tabindex]"))?.focus({ preventScroll: true });
}

function morph(shown, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((child, place) => {
    const old = shown.childNodes[place];
    if (!old) shown.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (old.isEqualNode(child)) return;
    else if (child.nodeType === Node.TEXT_NODE) old.data = child.data;
    else {
      copyAttributes(old, child);
      morph(old, child);
    }
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}

function copyAttributes(shown, wanted) {
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (name === "style") shown.style.cssText = value;
    else if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

// An address such as #/pod/default/web-1 can be shared.
const addressOf = (kind, name) => `#/${kind}/${name.split("/").map(encodeURIComponent).join("/")}`;

function parseAddress(hash) {
  const [, kind, ...parts] = hash.split("/");
  if (hash.length <= 2) return null;
  try {
    return { kind, name: parts.map(decodeURIComponent).join("/") };
  } catch {
    return {};
  }
}

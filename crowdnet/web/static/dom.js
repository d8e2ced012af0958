// Build elements. A string always becomes text, and never markup.

export const byId = (id) => document.getElementById(id);

export const plural = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** Replace a node's children. Lists are flattened, and `false`, `null` and "" are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

/** Fill a node only if what it shows has changed, so that a poll takes no focus or selection. */
export function update(node, shows, build) {
  const key = JSON.stringify(shows);
  if (shownBy.get(node) === key) return;
  shownBy.set(node, key);
  fill(node, build());
}
const shownBy = new WeakMap();

const toastNode = document.body.appendChild(html("div", { class: "toast", role: "status" }));
let toastTimer;

export function toast(text, tone = "") {
  toastNode.className = `toast ${tone}`;
  toastNode.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(toastNode), 2500 + 40 * text.length);
}

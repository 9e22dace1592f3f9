// Building pages. Text only ever becomes a text node, so that nobody's tag name or note can be markup.

const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);
const HANDLERS = ["onclick", "onchange", "oninput"];

/** h("a.button.primary", {href}, "text", otherNode). The attributes may be left out; `key` is for `show`. */
export const h = (selector, ...children) => element("http://www.w3.org/1999/xhtml", selector, children);
export const svg = (selector, ...children) => element("http://www.w3.org/2000/svg", selector, children);

function element(namespace, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElementNS(namespace, tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on") || name === "key") node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;

/**
 * Make `parent` hold `children`, changing only what differs, so that focus and scrolling stay put.
 * A node with a `key` never becomes one with another, so what has the focus goes on meaning the same.
 */
export function show(parent, ...children) {
  const current = new Map();
  for (const node of parent.childNodes) current.get(identity(node))?.push(node) ?? current.set(identity(node), [node]);
  const wanted = present(children).map((each) => {
    const node = each instanceof Node ? each : new Text(each);
    const old = current.get(identity(node))?.shift();
    if (old && old !== node) update(old, node);
    return old ?? node;
  });
  for (const unused of [...current.values()].flat()) unused.remove();
  // A node that is moved loses the focus, so the others move around the one that has it.
  const held = wanted.findIndex((node) => node.contains(document.activeElement));
  const placeBefore = (next, nodes) => nodes.reduceRight((after, node) => (node.parentNode === parent && node.nextSibling === after ? node : parent.insertBefore(node, after)), next);
  placeBefore(null, wanted.slice(held + 1));
  if (held > 0) placeBefore(wanted[held], wanted.slice(0, held));
}

function update(old, node) {
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  if (old instanceof HTMLInputElement && old.defaultValue !== node.defaultValue && old.value !== node.value) old.value = node.value;
  for (const name of old.getAttributeNames()) if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) old[name] = node[name];
  const { value, checked } = node;
  show(old, [...node.childNodes]);
  if (old instanceof HTMLSelectElement) old.value = value;
  if (old.type === "checkbox") old.checked = checked;
}

export const button = (text, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, text);
export const note = (...text) => h("span.note", text);
export const empty = (...text) => h("p.empty", text);
export const code = (text) => h("code", text);
export const whole = (...text) => h("span.whole", text);
export const notice = (...text) => h("p.notice", "▲ ", text);
export const badge = (text) => h("span.badge", text);
export const warning = (text) => h("span.badge.warning", `▲ ${text}`);
export const heading = (title, ...controls) => h("div.heading", title, h("div.row.push", controls));
export const panel = (title, controls, ...content) => h("section.panel", { key: title }, heading(h("h2", title), controls), content);
export const fact = (name, value, detail) => h("div", h("dt", name), h("dd", value, detail && note(detail)));
export const batchLink = (id) => h("a", { key: id, href: `/batch?${new URLSearchParams({ id })}` }, id);
export const check = (text, checked, onchange, disabled) => h("label.check", { key: [text].flat()[0] }, h("input", { type: "checkbox", checked, onchange, disabled }), text);

/** `options` are [value, text] pairs. */
export function select(options, chosen, attributes) {
  return h("select", attributes, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

/** A header is a text, or a ready <th>. Rows that hold controls need `keys`. */
export function table(label, headers, rows, keys = []) {
  const head = headers.map((each) => (each instanceof Node ? each : h("th", { scope: "col" }, each)));
  const body = rows.map((cells, row) => h("tr", { key: keys[row] }, cells.map((cell) => h("td", cell))));
  return h("div.scroll.tall", { tabindex: 0, role: "region", "aria-label": label }, h("table", h("thead", h("tr", head)), h("tbody", body)));
}

let toastTimer;
export function toast(text) {
  const place = document.getElementById("toast");
  show(place, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(place), 6000);
}

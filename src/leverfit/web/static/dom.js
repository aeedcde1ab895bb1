// Building elements. Children that are strings become text nodes, so users' text stays text.

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.filter((child) => child));
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Set the attributes that differ. The browser repaints for the others too. */
export function update(node, attributes) {
  for (const [name, value] of Object.entries(attributes))
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
}

export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Give `parent` one child per item, keeping those it has, and with them the focus and any drag. */
export function reconcile(parent, items, create, refresh) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  items.forEach((item, at) => refresh(parent.children[at] ?? parent.appendChild(create(at)), item));
}

// Builds elements and patches them into the document. A string only ever becomes a text node.

const UNSEEN = /(?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\u034f\u115f\u1160\u2800\u3164\uffa0]/gu;
const HANDLERS = ["onclick", "onchange", "oninput", "onkeydown"];
const SVG = new Set(["svg", "path"]);

/** Spells out characters that would hide or reorder what stands around them. */
export function visible(text) {
  const code = (letter) => letter.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return String(text).replace(UNSEEN, (letter) => `⟨U+${code(letter)}⟩`);
}

/**
 * h("p.note", {title: "…"}, "text", child). A `key` keeps an element's identity over patches.
 * `holds` is the value of a field whose value the page keeps itself.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  if (tag === "button") element.type = "button";
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (["key", "holds", ...HANDLERS].includes(name)) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, visible(value));
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, visible(value));
  }
  for (const node of nodes(children)) element.append(node);
  fill(element, element.holds);
  return element;
}

function fill(field, value) {
  if (value !== undefined && field.value !== value) field.value = value;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(visible(child))));
}

/** Makes these the children of `parent`, keeping focus, scroll positions and typed text. */
export function patch(parent, ...children) {
  const name = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const old = new Map();
  for (const node of parent.childNodes) {
    if (!old.has(name(node))) old.set(name(node), []);
    old.get(name(node)).push(node);
  }
  const kept = nodes(children).map((fresh) => {
    const node = old.get(name(fresh))?.shift();
    return node ? update(node, fresh) : fresh;
  });
  for (const node of [...old.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, fresh) {
  if (node instanceof Text) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return node;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (name === "style") node.style.cssText = fresh.style.cssText;
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  for (const name of HANDLERS) node[name] = fresh[name];
  patch(node, [...fresh.childNodes]);
  fill(node, fresh.holds);
  return node;
}

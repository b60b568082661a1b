// Building and updating the page. Text only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child !== undefined && child !== null && child !== "");

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show gives parent these children, changing only what differs, so that focus,
// a selection and animations outlast each second's update.
export function show(parent, ...children) {
  morph(parent, [...fill(document.createDocumentFragment(), {}, children).childNodes]);
}

function morph(parent, wanted) {
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    // What has another key is another thing, and must not inherit the focus.
    else if (old.nodeName !== next.nodeName || old.dataset?.key !== next.dataset?.key) old.replaceWith(next);
    else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
    } else {
      for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
        if (name === "open" || name === "style") continue;
        if (!next.hasAttribute(name)) old.removeAttribute(name);
        else if (old.getAttribute(name) !== next.getAttribute(name)) old.setAttribute(name, next.getAttribute(name));
      }
      // The policy forbids setting the attribute, but not the property.
      if (old.style.cssText !== next.style.cssText) old.style.cssText = next.style.cssText;
      morph(old, [...next.childNodes]);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

// onButton calls handle with the data of each button that is pressed within parent.
export function onButton(parent, handle) {
  parent.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button) handle({ ...button.dataset });
  });
}

// Makes an element's children like another's, changing only what differs, so that the focus, ticks,
// typed text, open details and scroll positions stay. Siblings that come and go have a `data-key`.
// A button is known by its request, so that a press never falls on another than the reader saw.

// Returns false if something was left as it is because the reader is using it.
export function morph(element, fresh) {
  const waiting = new Map();
  for (const node of element.childNodes) {
    if (!waiting.has(keyOf(node))) waiting.set(keyOf(node), []);
    waiting.get(keyOf(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [waiting.get(keyOf(node))?.shift(), node]);
  for (const gone of [...waiting.values()].flat()) gone.remove();

  let isWhole = true;
  let place = element.firstChild;
  for (const [old, node] of pairs) {
    if (old && old === place) place = place.nextSibling;
    else element.insertBefore(old ?? node, place);
    if (old) isWhole = update(old, node) && isWhole;
  }
  return isWhole;
}

const keyOf = ({ nodeName, dataset: { key, method, path, dialog, body } = {} }) => [nodeName, key, method, path, dialog, body].join(" ");

function update(old, node) {
  if (old.isEqualNode(node)) return true;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    // Appending to a log leaves what is selected in it.
    if (node.data.startsWith(old.data)) old.appendData(node.data.slice(old.length));
    else old.data = node.data;
    return true;
  }
  if (old.matches(".dropdown:has(.show)")) return false;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  return morph(old, node);
}

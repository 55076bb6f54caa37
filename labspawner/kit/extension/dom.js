// Making elements. Text goes in as text, never as HTML.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick, title = "") =>
  element("button", { className: "jp-mod-styled labspawner-button", type: "button", title, onclick }, label);

export const link = (label, href) => element("a", { href, target: "_blank", rel: "noopener" }, label);

// One of the hub's texts, with its placeholders filled in.
export const filled = (text, values) => text.replace(/{(\w+)}/g, (_match, name) => values[name]);

// A message with its fixes as buttons. Everything goes in as text.

import { withLabels } from "./errors.js";

const shown = new WeakMap();

export function showNotice(container, tone, body, onFix, onOffer) {
  const { message, fixes = [], offers = [], changes = [] } = withLabels(body);
  // Redrawing the same notice would take the focus from its buttons, and be read out again.
  const key = JSON.stringify([tone, message, fixes, offers, changes]);
  if (shown.get(container) === key) return;
  shown.set(container, key);

  const notice = document.createElement("div");
  notice.className = `alert alert-${tone}`;
  notice.append(message);
  if (changes.length) {
    const list = notice.appendChild(document.createElement("ul"));
    list.className = "mb-0";
    for (const change of changes) list.appendChild(document.createElement("li")).textContent = change.message;
  }
  const buttons = [
    ...(onOffer ? offers.map(({ label, kind }) => button(label, () => onOffer(kind))) : []),
    ...(onFix ? fixes.map(({ label, options }) => button(label, () => onFix(options))) : []),
  ];
  if (buttons.length) {
    const row = document.createElement("div");
    row.className = "d-flex flex-wrap gap-2 mt-2";
    row.append(...buttons);
    notice.append(row);
  }
  if (container.dataset.close) {
    notice.classList.add("alert-dismissible");
    const close = notice.appendChild(button("", () => clearNotice(container)));
    Object.assign(close, { className: "btn-close", ariaLabel: container.dataset.close });
  }
  container.replaceChildren(notice);
}

export function clearNotice(container) {
  shown.delete(container);
  container.replaceChildren();
}

export function button(label, onClick) {
  const button = document.createElement("button");
  button.type = "button";
  button.className = "btn btn-sm btn-outline-contrast";
  button.textContent = label;
  button.addEventListener("click", onClick);
  return button;
}

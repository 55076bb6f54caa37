// A message with its fixes as buttons. Everything goes in as text.

const shown = new WeakMap();

export function showNotice(container, tone, { message, fixes = [] }, onFix) {
  // Redrawing the same notice would take the focus from its buttons, and be read out again.
  const key = JSON.stringify([tone, message, fixes]);
  if (shown.get(container) === key) return;
  shown.set(container, key);

  const notice = document.createElement("div");
  notice.className = `alert alert-${tone}`;
  notice.append(message);
  if (onFix && fixes.length) {
    const row = document.createElement("div");
    row.className = "d-flex flex-wrap gap-2 mt-2";
    row.append(...fixes.map((fix) => fixButton(fix, onFix)));
    notice.append(row);
  }
  container.replaceChildren(notice);
}

export function clearNotice(container) {
  shown.delete(container);
  container.replaceChildren();
}

function fixButton(fix, onFix) {
  const button = document.createElement("button");
  button.type = "button";
  button.className = "btn btn-sm btn-outline-contrast";
  button.textContent = fix.label;
  button.addEventListener("click", () => onFix(fix.options));
  return button;
}

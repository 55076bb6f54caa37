// What was typed into a page, kept in this tab across a reload that we cause, or for the Back button.

const KEY = `labspawner-typed:${location.pathname}${location.search}${location.hash}`;

const isTicked = (control) => ["checkbox", "radio"].includes(control.type);
const keyOf = (control) => control.id || (control.name && (isTicked(control) ? `${control.name}=${control.value}` : control.name));

const controls = () =>
  [...document.querySelectorAll("input, select, textarea")].filter(
    (each) => keyOf(each) && !["hidden", "password", "file"].includes(each.type) && !each.closest(".modal, [data-language]"),
  );

const reading = (control) => (isTicked(control) ? control.checked : control.value);

let isReloading = false;

// Listeners of `labs:leaving` can add to `detail` what is in no control. `kept` has it afterwards.
function keep() {
  const detail = { isReloading, controls: Object.fromEntries(controls().map((each) => [keyOf(each), reading(each)])) };
  document.dispatchEvent(new CustomEvent("labs:leaving", { detail }));
  sessionStorage.setItem(KEY, JSON.stringify(detail));
}

export function reloadKeepingInput() {
  isReloading = true;
  keep();
  location.reload();
}

export const keepForTheBackButton = () => window.addEventListener("pagehide", keep);

const stored = JSON.parse(sessionStorage.getItem(KEY));
const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
export const kept = stored?.isReloading || cameBack ? stored : null;
sessionStorage.removeItem(KEY);

function restore() {
  // In the page's order, since one choice can decide the next.
  for (const control of controls()) {
    const value = kept.controls[keyOf(control)];
    if (value === undefined || value === reading(control)) continue;
    control[isTicked(control) ? "checked" : "value"] = value;
    for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, { bubbles: true }));
  }
}

// After the page's own scripts have filled in their defaults.
if (kept) window.addEventListener("load", restore);

// The form's folded sections, whose summaries say what is set inside.

// A control's `data-says` is the phrase for it, with "{}" where its value goes.
function phraseOf(control) {
  if (control.type === "checkbox") return control.checked && control.dataset.says;
  // A workspace that exists keeps its size, and is shown with it.
  if (control.disabled && !("fixed" in control.dataset)) return "";
  const value = control.value.trim() || control.dataset.default;
  if (!value || value === "0") return "";
  if (value === "1" && control.dataset.saysOne) return control.dataset.saysOne;
  return control.dataset.says.replace("{}", () => value);
}

export function showSummaries(root) {
  for (const fold of root.querySelectorAll("[data-fold]")) {
    const summary = fold.querySelector("[data-summary]");
    const phrases = [...fold.querySelectorAll("[data-says]")].map(phraseOf).filter(Boolean);
    summary.textContent = phrases.join(", ") || summary.dataset.summary;
  }
}

export function unfold(control) {
  control.closest("details")?.setAttribute("open", "");
}

// A refusal's errors, each shown at the field that it is about.

let count = 0;

export function clearFieldErrors(root) {
  for (const note of root.querySelectorAll("[data-field-error]")) {
    const control = root.querySelector(`[aria-describedby~="${note.id}"]`);
    control?.classList.remove("is-invalid");
    control?.removeAttribute("aria-invalid");
    control?.setAttribute("aria-describedby", describers(control).filter((id) => id !== note.id).join(" "));
    note.remove();
  }
}

// `findControl(field)` gives the control for an API key such as "volumes.0.name", if there is one.
// Returns the body with what is left to say as its `message`, and the marked `controls`.
export function showFieldErrors(root, body, findControl) {
  clearFieldErrors(root);
  const controls = [];
  let message = body.message ?? "";
  for (const reason of (body.reasons ?? []).filter((each) => each.field)) {
    const control = findControl(reason.field);
    if (control) {
      mark(control, reason.problem);
      controls.push(control);
    }
    message = message.replace(reason.message, () => (control ? "" : reason.labelled));
  }
  return { ...body, message: message.trim(), controls };
}

// For a message that has no field to stand at.
export const withLabels = (body) => showFieldErrors(document.createElement("div"), body, () => null);

const describers = (control) => (control.getAttribute("aria-describedby") ?? "").split(" ").filter(Boolean);

function mark(control, problem) {
  const note = document.createElement("div");
  note.id = `labs-error-${++count}`;
  note.className = "labs-field-error";
  note.dataset.fieldError = "";
  note.textContent = problem;
  control.classList.add("is-invalid");
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", [note.id, ...describers(control)].join(" "));
  // A row of several controls says where its errors go.
  const place = control.closest("[data-errors-here]");
  if (place) place.append(note);
  else (control.closest(".input-group") ?? control).after(note);
}

// The roster's dialog, which applies only the changes that it has shown.
import { Dialog } from "./dialog.js";
import { showFieldErrors } from "./errors.js";
import { clearNotice } from "./notice.js";

const item = (textContent, className = "") => Object.assign(document.createElement("li"), { textContent, className });

export class RosterDialog extends Dialog {
  constructor(element) {
    super(element);
    this.preview = element.querySelector("[data-preview]");
    this.confirmation = this.part("confirm").querySelector("input");
    element.addEventListener("input", ({ target }) => {
      if (target === this.confirmation) return;
      if (target === this.field("column")) this.column = target.value;
      else if (target !== this.field("prune")) this.column = undefined;
      const wasShown = this.shown || this.button.disabled;
      this.forget();
      if (target.files?.length || (wasShown && target !== this.field("text"))) this.submit({ ...this.read(), dry_run: true });
    });
  }

  part(name) {
    return this.preview.querySelector(`[data-part=${name}]`);
  }

  open(how) {
    this.column = undefined;
    this.forget();
    super.open(how);
  }

  // An answer that is under way is for what was there before.
  forget() {
    this.shown = undefined;
    this.outcomes = { ...this.outcomes };
    this.setBusy(false);
    this.preview.hidden = document.activeElement !== this.field("column");
    clearNotice(this.notice);
  }

  // The hub is told the column only if the reader chose it, so that it can still doubt its own.
  read() {
    return { ...super.read(), column: this.column };
  }

  refuse(control, problem) {
    showFieldErrors(this.element, { reasons: [{ field: "any", problem }] }, () => control);
    control.focus();
    control.scrollIntoView({ block: "center" });
  }

  async submit(body) {
    if (this.field("text").value.trim() && this.field("file").files.length) return this.refuse(this.field("text"), this.preview.dataset.both);
    if (body.dry_run || !this.shown) return super.submit({ ...body, dry_run: true });
    if (!this.part("confirm").hidden && !this.confirmation.checked) return this.refuse(this.confirmation, this.preview.dataset.unconfirmed);
    return super.submit({ ...body, digest: this.shown.digest });
  }

  takeFix({ column }) {
    this.column = column;
    this.submit({ ...this.read(), dry_run: true });
  }

  showRefusal(refusal) {
    if (refusal.message) {
      this.shown = undefined;
      this.preview.hidden = true;
    }
    super.showRefusal(refusal);
  }

  showDryRun(answer) {
    const { message, changes, notes, column, columns, unchanged } = answer;
    super.showRefusal({});
    this.shown = answer;
    this.field("column").replaceChildren(...columns.map((each) => new Option(each.label, each.column, false, each.column === column)));
    this.part("columns").hidden = !column;
    this.part("notes").replaceChildren(...notes.map((note) => item(note)));
    this.part("summary").textContent = message;
    const worstFirst = changes.toSorted((a, b) => b.takes_away - a.takes_away);
    this.part("changes").replaceChildren(...worstFirst.map((each) => item(each.message, each.takes_away ? "text-danger-emphasis fw-medium" : "")));
    this.part("unchanged").hidden = !unchanged.length;
    this.part("unchanged").lastElementChild.textContent = unchanged.join(", ");
    this.part("confirm").hidden = !changes.some((each) => each.takes_away);
    this.confirmation.checked = false;
    this.preview.hidden = false;
    this.preview.scrollIntoView({ block: "nearest" });
  }
}

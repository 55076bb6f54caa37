// A modal that sends one request, and stays open with the reason if it is refused.

import { clearNotice, showNotice } from "./notice.js";

export class Dialog {
  constructor(id) {
    this.element = document.getElementById(id);
    this.notice = this.element.querySelector("[data-notice]");
    this.button = this.element.querySelector("[data-confirm]");
    this.modal = new window.bootstrap.Modal(this.element);
    this.button.addEventListener("click", () => this.submit(this.read()));
    this.element.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !event.target.matches("input")) return;
      event.preventDefault();
      this.button.click();
    });
    this.element.addEventListener("shown.bs.modal", () => {
      this.element.querySelector(".modal-body :is(input, select)")?.focus();
    });
    this.element.addEventListener("hidden.bs.modal", () => this.opener?.focus());
  }

  field(name) {
    return this.element.querySelector(`[data-field="${name}"]`);
  }

  // `read` makes the request's body from the fields, `send` sends it, `done` gets the answer.
  open({ subject = "", read, send, done }) {
    Object.assign(this, { read, send, done, opener: document.activeElement });
    this.element.querySelector("[data-subject]").textContent = subject;
    clearNotice(this.notice);
    this.modal.show();
  }

  async submit(body) {
    this.button.disabled = true;
    const answer = await this.send(body);
    this.button.disabled = false;
    if (answer.ok) {
      this.modal.hide();
      this.done(answer.body);
    } else {
      showNotice(this.notice, "danger", answer.body, (fixed) => this.submit(fixed));
      this.button.focus();
    }
  }
}

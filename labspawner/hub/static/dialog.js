// A modal that sends one request, and stays open with the reason if it is refused.
import { call } from "./api.js";
import { clearNotice, showNotice } from "./notice.js";

export class Dialog {
  constructor(element) {
    this.element = element;
    this.notice = element.querySelector("[data-notice]");
    this.button = element.querySelector("[data-confirm]");
    this.fields = [...element.querySelectorAll("[data-field]")];
    this.initial = new Map(this.fields.map((field) => [field, field.value]));
    this.modal = new window.bootstrap.Modal(element);
    this.button.addEventListener("click", () => {
      if (this.fields.every((field) => field.reportValidity())) this.submit(this.read());
    });
    element.addEventListener("change", () => this.showWhatApplies());
    element.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !event.target.matches("input")) return;
      event.preventDefault();
      this.button.click();
    });
    element.addEventListener("shown.bs.modal", () => {
      (element.querySelector(".modal-body input") ?? this.fields[0])?.focus();
    });
    element.addEventListener("hidden.bs.modal", () => this.opener?.focus());
  }

  field(name) {
    return this.fields.find((field) => field.dataset.field === name);
  }

  open({ request, subject = "", values = {}, opener = document.activeElement, done }) {
    Object.assign(this, { request, opener, done });
    this.element.querySelector("[data-subject]").textContent = subject;
    this.fill(values);
    this.showWhatApplies();
    clearNotice(this.notice);
    this.modal.show();
  }

  fill(values) {
    for (const field of this.fields) field.value = values[field.dataset.field] ?? this.initial.get(field);
  }

  showWhatApplies() {
    for (const part of this.element.querySelectorAll("[data-shown-if]")) {
      const [name, value] = part.dataset.shownIf.split("=");
      part.hidden = this.field(name).value !== value;
    }
  }

  given(place) {
    const there = this.fields.filter((field) => (field.dataset.in ?? "body") === place);
    return there.map((field) => [field.dataset.field, field.value.trim()]).filter(([, value]) => value);
  }

  read() {
    return Object.fromEntries(this.given("body"));
  }

  async submit(body) {
    const path = [this.request.path, ...this.given("path").map(([, value]) => encodeURIComponent(value))];
    const url = `${path.join("/")}?${new URLSearchParams(this.given("query"))}`;
    // A browser would resolve these away, and send the request somewhere else.
    if (path.some((part) => part === "." || part === "..")) {
      return showNotice(this.notice, "danger", { message: document.getElementById("labs-bad-name").content.textContent });
    }
    this.button.disabled = true;
    const answer = await call(this.request.method, url, { ...body, ...this.request.body });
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

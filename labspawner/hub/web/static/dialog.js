// A modal that sends one request, and stays open with the reason if it is refused.
import { call } from "./api.js";
import { clearNotice, showNotice } from "./notice.js";

// How a field's text goes into a request, by its data-kind.
const READERS = {
  number: Number,
  checkbox: () => true,
  shell: (text) => ["sh", "-c", text],
  "datetime-local": (text) => new Date(text).toISOString(),
};

async function inBase64(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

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
    this.also = element.querySelector("[data-also]");
    this.also?.addEventListener("click", () => {
      const key = this.also.dataset.also;
      this.submit({ ...this.read(), [key]: this.values[key] });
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
    Object.assign(this, { request, values, opener, done });
    if (this.also) this.also.hidden = !values[this.also.dataset.also];
    this.element.querySelector("[data-subject]").textContent = subject;
    this.fill(values);
    this.showWhatApplies();
    clearNotice(this.notice);
    this.setBusy(false);
    this.modal.show();
  }

  setBusy(isBusy) {
    for (const button of [this.button, this.also]) if (button) button.disabled = isBusy;
  }

  fill(values) {
    for (const field of this.fields) {
      if (field.type === "checkbox") field.checked = Boolean(values[field.dataset.field]);
      else field.value = values[field.dataset.field] ?? this.initial.get(field);
    }
  }

  showWhatApplies() {
    for (const part of this.element.querySelectorAll("[data-shown-if]")) {
      const [name, value] = part.dataset.shownIf.split("=");
      part.hidden = this.field(name).value !== value;
    }
  }

  given(place) {
    const there = this.fields.filter((field) => (field.dataset.in ?? "body") === place);
    return there
      .filter((field) => (field.type === "checkbox" ? field.checked : field.value.trim()))
      .filter((field) => !field.closest("[data-shown-if][hidden]"))
      .map((field) => [field.dataset.field, (READERS[field.dataset.kind] ?? String)(field.value.trim())]);
  }

  read() {
    const body = {};
    for (const [name, value] of this.given("body")) {
      const [outer, inner] = name.split(".");
      body[outer] = inner ? { ...body[outer], [inner]: value } : value;
    }
    if (body.hours) body.hours.timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    return body;
  }

  async submit(body) {
    const path = [this.request.path, ...this.given("path").map(([, value]) => encodeURIComponent(value))];
    const url = `${path.join("/")}?${new URLSearchParams(this.given("query"))}`;
    // A browser would resolve these away, and send the request somewhere else.
    if (path.some((part) => part === "." || part === "..")) {
      return showNotice(this.notice, "danger", { message: document.getElementById("labs-bad-name").content.textContent });
    }
    if (this.button.disabled) return;
    this.setBusy(true);
    const upload = this.fields.find((field) => field.files?.length);
    if (upload) body = { ...body, [upload.dataset.field]: await inBase64(upload.files[0]) };
    const answer = await call(this.request.method, url, { ...body, ...this.request.body });
    // A dialog that is fading out can still be clicked, so it stays busy until it opens again.
    if (!answer.ok || body.dry_run) this.setBusy(false);
    if (answer.ok && body.dry_run) {
      showNotice(this.notice, "info", answer.body);
    } else if (answer.ok) {
      this.modal.hide();
      this.done(answer.body);
    } else {
      showNotice(this.notice, "danger", answer.body, (fixed) => this.submit(fixed));
      this.button.focus();
    }
  }
}

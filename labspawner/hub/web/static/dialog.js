// A modal that sends one request, and stays open with the reason if it is refused.
// A subclass that sends a `dry_run` has `showDryRun(answer)`.
import { call, withQuery } from "./api.js";
import { forInput, fromInput } from "./dates.js";
import { clearFieldErrors, showFieldErrors } from "./errors.js";
import { clearNotice, showNotice } from "./notice.js";

// How a field's text goes into a request, by its data-kind.
const READERS = { number: Number, checkbox: () => true };

const isTime = (field) => ["date", "datetime-local"].includes(field.type);
const applies = (field) => !field.closest("[data-shown-if][hidden]");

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
    const zone = this.field("hours.timezone");
    if (zone) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
    this.initial = new Map(this.fields.map((field) => [field, field.value]));
    this.modal = new window.bootstrap.Modal(element);
    this.button.addEventListener("click", () => {
      [this.seen, this.fixed] = ["", null];
      if (this.isComplete()) this.submit(this.read());
    });
    this.also = element.querySelector("[data-also]");
    this.also?.addEventListener("click", () => {
      const key = this.also.dataset.also;
      if (this.isComplete()) this.submit({ ...this.read(), [key]: this.values[key] });
    });
    element.addEventListener("change", () => this.showWhatApplies());
    element.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !event.target.matches("input")) return;
      event.preventDefault();
      this.button.click();
    });
    element.addEventListener("shown.bs.modal", () => {
      (element.querySelector(".modal-body input:not([type=hidden])") ?? this.fields[0])?.focus();
    });
    element.addEventListener("hidden.bs.modal", () => {
      if (element.matches(".show")) return;
      for (const secret of element.querySelectorAll("[data-secret]")) secret.value = "";
      this.opener?.focus();
    });
  }

  field(name) {
    return this.fields.find((field) => field.dataset.field === name);
  }

  // The control for a key that an error names. "hours" stands for the first of "hours.from", ….
  controlFor(key) {
    const isFor = ({ dataset }) => dataset.field.startsWith(`${key}.`) || dataset.errorsOf?.split(" ").includes(key);
    const control = this.field(key) ?? this.fields.find(isFor);
    return control?.offsetParent ? control : null;
  }

  // It sends its `request`, or else calls `send` for the rows that have these `names`.
  // `missed` gets a refusal that comes after the reader has closed the dialog.
  open({ request, send, names = [], subject = "", values = {}, opener = document.activeElement, done, missed }) {
    Object.assign(this, { request, send, names, values, opener, outcomes: { done, missed } });
    if (this.also) this.also.hidden = !values[this.also.dataset.also];
    this.element.querySelector("[data-subject]").textContent = subject;
    const listed = this.element.querySelector("[data-names]");
    Object.assign(listed, { textContent: names.join(", "), hidden: !names.length });
    this.element.classList.remove("labs-answered");
    this.fill(values);
    this.showWhatApplies();
    clearNotice(this.notice);
    clearFieldErrors(this.element);
    this.setBusy(false);
    this.modal.show();
  }

  setBusy(isBusy) {
    for (const button of [this.button, this.also]) if (button) button.disabled = isBusy;
  }

  fill(values) {
    for (const field of this.fields) {
      const value = values[field.dataset.field];
      if (field.type === "checkbox") field.checked = Boolean(value);
      else if (value && isTime(field)) field.value = forInput(field.type, value);
      else field.value = value ?? this.initial.get(field);
    }
  }

  showWhatApplies() {
    for (const part of this.element.querySelectorAll("[data-shown-if]")) {
      const [name, value] = part.dataset.shownIf.split("=");
      part.hidden = this.field(name).value !== value;
    }
  }

  // Shows what is wrong before anything is sent. A half-typed date would otherwise count as none.
  isComplete() {
    const isWrong = (field) =>
      field.validity.valueMissing || field.validity.badInput || (field.dataset.in === "count" && field.value.trim() !== String(this.names.length));
    const reasons = this.fields.filter(applies).filter(isWrong).map(({ dataset, validity }) => {
      const why = dataset.in === "count" ? "labs-wrong-count" : validity.badInput ? "labs-incomplete" : "labs-required";
      return { field: dataset.field, problem: document.getElementById(why).content.textContent };
    });
    this.showRefusal({ reasons });
    return reasons.length === 0;
  }

  valueOf(field) {
    const text = field.value.trim();
    if (!isTime(field)) return (READERS[field.dataset.kind] ?? String)(text);
    // One that was not touched stays to the second, though it was set in another zone.
    const before = this.values[field.dataset.field];
    return before && forInput(field.type, before) === text ? before : fromInput(field.type, text);
  }

  given(place) {
    const there = this.fields.filter((field) => (field.dataset.in ?? "body") === place);
    return there
      .filter((field) => (field.type === "checkbox" ? field.checked : field.value.trim()))
      .filter(applies)
      .map((field) => [field.dataset.field, this.valueOf(field)]);
  }

  read() {
    const body = {};
    for (const [name, value] of this.given("body")) {
      const [outer, inner] = name.split(".");
      body[outer] = inner ? { ...body[outer], [inner]: value } : value;
    }
    if (typeof body.hours === "object" && !body.hours.from && !body.hours.to) delete body.hours;
    return body;
  }

  // Whether the hub is to tell first what else the request would do, unless that has been `seen`.
  get asksFirst() {
    return "asksFirst" in this.element.dataset;
  }

  async sendRequest(body) {
    const path = [this.request.path, ...this.given("path").map(([, value]) => encodeURIComponent(value))];
    // A browser would resolve these away, and send the request somewhere else.
    if (path.some((part) => part === "." || part === "..")) {
      return { ok: false, body: { message: document.getElementById("labs-bad-name").content.textContent } };
    }
    const upload = this.fields.find((field) => field.files?.length);
    const content = upload && (await inBase64(upload.files[0]).catch(() => null));
    // A browser does not read a file that has changed since it was chosen.
    if (content === null) return { ok: false, body: { message: document.getElementById("labs-unreadable").content.textContent } };
    const file = upload && { [upload.dataset.field]: content };
    const url = withQuery(path.join("/"), [...this.given("query"), ...(this.asksFirst ? [["seen", this.seen]] : [])]);
    return call(this.request.method, url, { ...body, ...file, ...this.request.body });
  }

  async submit(body) {
    if (this.button.disabled) return;
    this.setBusy(true);
    const { outcomes } = this;
    const answer = await (this.send ? this.send(body, this.asksFirst) : this.sendRequest(body));
    // Closing it does not take the request back, and it may be open for another row by now.
    const isClosed = !this.element.matches(".show");
    if (outcomes !== this.outcomes || (isClosed && !answer.ok)) {
      if (!body.dry_run) (answer.ok ? outcomes.done : outcomes.missed)?.(answer.body);
      return;
    }
    // A dialog that is fading out can still be clicked, so it stays busy until it opens again.
    if (!answer.ok || body.dry_run) this.setBusy(false);
    if (!answer.ok) {
      this.button.focus();
      this.showRefusal(answer.body);
    } else if (body.dry_run) {
      this.showDryRun(answer.body);
    } else if (this.element.querySelector("[data-shown-once]")) {
      this.modal.show();
      this.showOnce(answer.body);
    } else {
      this.modal.hide();
      outcomes.done(answer.body);
    }
  }

  takeFix(options) {
    if (options.seen) this.seen = options.seen;
    else this.fixed = options;
    if (this.fixed || this.isComplete()) this.submit(this.fixed ?? this.read());
  }

  showRefusal(refusal) {
    const rest = showFieldErrors(this.element, refusal, (key) => this.controlFor(key));
    if (rest.message) showNotice(this.notice, rest.reasons?.[0]?.code === "unconfirmed" ? "warning" : "danger", rest, (fixed) => this.takeFix(fixed));
    else clearNotice(this.notice);
    rest.controls[0]?.focus();
  }

  // An invitation's link is not stored, so it stays in view until its reader closes the dialog.
  showOnce({ message, url }) {
    const part = this.element.querySelector("[data-shown-once]");
    const [address, copy, copied] = ["input", "button", "[role=status]"].map((each) => part.querySelector(each));
    part.querySelector("p").textContent = message;
    address.value = new URL(url, location.href);
    copied.textContent = "";
    copy.onclick = () => {
      address.select();
      // The clipboard's newer API is missing on a hub without HTTPS.
      if (document.execCommand("copy")) copied.textContent = copied.dataset.copied;
    };
    this.element.classList.add("labs-answered");
    copy.focus();
    this.outcomes.done({});
  }
}

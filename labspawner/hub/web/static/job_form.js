// A job's form: what to run and when, beside the choices that a notebook has.
import { CheckedForm } from "./checked_form.js";
import { fromInput } from "./dates.js";

// A value that is not JSON is text.
function parameter(line) {
  const [name, ...rest] = line.split("=");
  const text = rest.join("=").trim();
  try {
    return [name.trim(), JSON.parse({ True: "true", False: "false", None: "null" }[text] ?? text)];
  } catch {
    return [name.trim(), text];
  }
}

// How a field's text goes into the request.
const READERS = {
  name: String,
  workspace_of: String,
  command: (text) => ["sh", "-c", text],
  notebook: String,
  minutes: Number,
  parameters: (text) => Object.fromEntries(text.split("\n").filter((line) => line.trim()).map(parameter)),
  array: String,
  schedule: String,
  after: (text) => (text.includes(",") ? text.split(",").map((name) => name.trim()).filter(Boolean) : text),
  not_before: (text) => fromInput("datetime-local", text),
};

class JobForm extends CheckedForm {
  constructor(root) {
    super(root);
    // The list of workspaces is this lab's.
    this.link.delete("lab");
    this.prefill();
    this.handover = root.querySelector("[data-stop-first]");
    this.handover?.addEventListener("click", async () => {
      this.submit({ ...(await this.options()), stop_first: this.handover.dataset.stopFirst });
    });
    this.form.addEventListener("submit", async (event) => {
      event.preventDefault();
      this.submit(await this.options());
    });
  }

  get what() {
    return this.root.querySelector("[name=labs-what]:checked")?.value;
  }

  draw() {
    for (const part of this.root.querySelectorAll("[data-what]")) part.hidden = part.dataset.what !== this.what;
    const hint = this.fields.get("workspace_of-hint");
    hint.textContent = hint.dataset[this.fields.get("workspace_of").value ? "some" : "none"];
    super.draw();
  }

  showLinks(query) {
    this.fields.get("link").href = `${this.labPage}/submit?${query}`;
  }

  // The job's own keys.
  spec() {
    const spec = {};
    for (const name of ["requeue", "spare"]) if (this.fields.get(name)?.checked) spec[name] = true;
    for (const [name, read] of Object.entries(READERS)) {
      const control = this.fields.get(name);
      if (control.value.trim() && !control.closest("[hidden]")) spec[name] = read(control.value.trim());
    }
    if (spec.schedule) spec.timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    return spec;
  }

  ask(options) {
    return this.post("check", { ...options, ...this.spec() }, { for: "job" });
  }

  showCheck(body) {
    // The panel has a button for that one already.
    const isHandover = ({ options }) => this.handover && options.stop_first === this.handover.dataset.stopFirst;
    const fixes = body.fixes?.filter((each) => !isHandover(each));
    const tone = body.fits && !body.warnings.length ? "success" : "warning";
    this.verdict.show(body.waits ? "info" : tone, { ...body, fixes }, (options) => this.submit(options));
  }

  async submit(options) {
    const spec = this.spec();
    if (!spec[this.what]) return this.refuseField(this.what, this.fields.get(this.what).dataset.required);
    // A half-typed time or number reads as empty, and the job would run without it.
    const halfTyped = this.fields.all("input:enabled").find((each) => each.validity.badInput);
    if (halfTyped) return this.refuseField(halfTyped.id.replace("labs-", ""), this.fields.get("incomplete").content.textContent);
    // A fix may have changed the job's own keys, such as its time limit.
    const job = await this.attempt(
      () => this.post("jobs", { ...spec, ...options }),
      (fixed) => this.submit(fixed),
    );
    if (job) location.assign(`${this.labPage}?tab=jobs`);
  }
}

new JobForm(document.getElementById("labs-form")).begin();

// A notebook's form: a launch that leaves nothing if it is refused, or an edit, or the site's own form.
import { dialogNamed } from "./actions.js";
import { call, hubUrl, labPath, withQuery } from "./api.js";
import { CheckedForm } from "./checked_form.js";
import { showNotice } from "./notice.js";
import { SpawnAddresses } from "./spawn_addresses.js";

const NAME = /^(?=.{1,30}$)[a-z][a-z0-9]*(-[a-z0-9]+)*$/;

class NotebookForm extends CheckedForm {
  constructor(root) {
    super(root);
    const { fields, form } = this;
    this.user = root.dataset.user;
    this.isEditing = "editing" in form.dataset;
    this.addresses = new SpawnAddresses(form, this.user, fields.get("name"));
    this.prefill();
    if (this.isEditing) {
      fields.get("lab").disabled = true;
      fields.get("create")?.remove();
      fields.get("start").replaceWith(fields.get("edit-buttons").content);
    } else if (!this.addresses.nameInAddress) {
      fields.get("name-field")?.removeAttribute("hidden");
    }
    this.button = this.verdict.panel.querySelector("[type=submit]");
    // A job runs as whoever submits it.
    fields.get("job").hidden = this.user !== window.jhdata.user;
    const hubsButton = form.querySelector(".feedback-container > [type=submit]");
    if (hubsButton?.textContent === "Start") hubsButton.replaceChildren(root.dataset.start);
    root.addEventListener("keydown", (event) => this.submitOnEnter(event));
    // Captured, so that the hub's own handler does not swap the button for an endless spinner.
    document.addEventListener("submit", (event) => event.target === form && this.submitted(event), true);
    fields.get("create")?.addEventListener("click", () => this.createLab());
    fields.get("as-defaults").addEventListener("click", () => this.saveAsDefaults());
  }

  prefill() {
    const { fields, link } = this;
    // A fragment with none of our fields is a link made by the site's own form.
    const isSiteLink = location.hash.includes("=") && ![...link.keys()].some((name) => name === "volume" || fields.has(name));
    if (isSiteLink && fields.siteForm && fields.get("lab").querySelector("[value='']")) link.set("lab", "");
    super.prefill();
  }

  changed(event) {
    const name = this.fields.get("name");
    // What was suggested was for the lab before.
    if (event?.target === this.fields.get("lab") && this.suggested && name.value === this.suggested) name.value = "";
    super.changed(event);
  }

  draw() {
    super.draw();
    if (!this.fields.lab) this.showNamesake();
    this.fields.get("as-defaults").hidden = !this.fields.get("lab").selectedOptions[0]?.matches("[data-owned]");
    // Outside a lab, Enter must find the hub's or the site's button first.
    this.button.type = this.fields.lab ? "submit" : "button";
  }

  showLinks(query) {
    this.fields.get("link").href = `${this.labPage}/launch?${query}`;
    if (this.fields.hasWorkspace) query.set("workspace_of", this.addresses.name || "-");
    this.fields.get("job").href = `${this.labPage}/submit?${query}`;
  }

  send(route, options, query = {}) {
    // Where the name can be typed, it is for a new notebook.
    const isNew = route !== "ask" && this.fields.get("name-field")?.hidden === false;
    return this.post(route, { ...options, name: this.addresses.name }, { user: this.user, ...(isNew && { new: true }), ...query });
  }

  ask(options) {
    return this.send("check", options, this.isEditing ? { for: "save" } : {});
  }

  // Without a name, the default notebook would move here from its own lab.
  showNamesake(namesake) {
    const [field, link] = [this.fields.get("name"), this.fields.get("namesake")];
    if (!field) return;
    link.hidden = !namesake?.lab || this.user !== window.jhdata.user;
    if (!link.hidden) link.href = hubUrl(["labs", namesake.lab, "edit", this.addresses.name || "-"].map(encodeURIComponent).join("/"));
    if (!namesake || field.value || field === document.activeElement) return;
    field.value = this.suggested = namesake.free_name;
    this.changed();
  }

  showCheck(body) {
    this.showNamesake(body.namesake);
    const onFix = (options) => (this.isEditing ? this.save(options) : this.launch(options));
    this.verdict.show(body.fits && !body.warnings.length ? "success" : "warning", body, onFix, (kind) => this.takeOffer(kind));
  }

  async launch(options) {
    const started = await this.attempt(
      () => this.send("notebooks", options),
      (fixed) => this.launch(fixed),
      (kind) => this.takeOffer(kind),
    );
    if (started?.state === "waiting") location.assign(this.addresses.waitingForLink ?? this.labPage);
    else if (started) location.assign(this.addresses.progress);
  }

  async save(options) {
    const path = labPath(this.fields.lab, "notebooks", this.user, this.addresses.name || "-");
    const saved = await this.attempt(
      () => call("PATCH", path, options),
      (fixed) => this.save(fixed),
    );
    if (saved) location.assign(this.labPage);
  }

  async takeOffer(kind) {
    if (kind === "spare") return location.assign(withQuery(this.fields.get("job").href, [["spare", 1]]));
    const options = await this.options();
    if (kind === "wait") return this.launch({ ...options, wait: true });
    const { ok, body } = await this.send("ask", options);
    showNotice(this.fields.get("asked"), ok ? "info" : "danger", body);
  }

  async saveAsDefaults() {
    const { lab } = this.fields;
    // An empty field shows the present default, and so keeps it.
    const options = { ...(await call("GET", labPath(lab))).body.defaults, ...(await this.options()) };
    // Variables and secrets are each person's own.
    for (const [key, value] of Object.entries(this.variables?.options() ?? {})) {
      if (JSON.stringify(options[key]) === JSON.stringify(value)) delete options[key];
    }
    const saved = await this.attempt(() => call("PUT", labPath(lab, "defaults"), options));
    if (saved) location.assign(`${this.labPage}?tab=settings`);
  }

  submitted(event) {
    const { name, nameInAddress } = this.addresses;
    if (this.fields.lab) {
      event.preventDefault();
      event.stopPropagation();
      const isSave = event.submitter?.matches("[data-save]");
      this.options().then((options) => (isSave ? this.save(options) : this.launch(options)));
    } else if (!nameInAddress) {
      this.form.action = this.addresses.spawn;
      if (!name || NAME.test(name)) return;
      // The hub's own answer would be a bare error page.
      event.preventDefault();
      event.stopPropagation();
      this.refuseField("name", this.fields.get("name").dataset.rule);
    }
  }

  // Enter presses the form's first button, and does nothing if that is the site's, which is disabled.
  submitOnEnter(event) {
    const isInField = event.target.matches("input") && !event.target.closest(".modal");
    if (event.key !== "Enter" || !isInField || !this.fields.lab) return;
    event.preventDefault();
    this.button.click();
  }

  createLab() {
    const body = this.user === window.jhdata.user ? undefined : { owner: this.user };
    const done = ({ name }) => {
      this.fields.get("lab").prepend(new Option(name, name, true, true));
      this.fields.get("lab").value = name;
      this.fields.get("first")?.remove();
      this.changed();
    };
    dialogNamed("create-lab").open({ request: { method: "POST", path: labPath(), body }, done });
  }
}

new NotebookForm(document.getElementById("labs-form")).begin();

// The launch form's fields: which of them apply, and the launch options that they make.

const OF_A_GPU = ["vram", "gpu_model", "gpu_vendor"];
const PLAIN = ["cpu", "memory", "gpus", "partition", ...OF_A_GPU];
const WORKSPACE = { workspace_size: "size", workspace_storage_class: "storage_class" };

// A link may write an amount as Kubernetes does.
export const spelledOut = (amount) => amount.replace(/^([\d.]+)([MGT])i$/, "$1 $2iB");

export class Fields {
  constructor(root) {
    this.root = root;
    this.hasWorkspace = false;
    this.ownOptions = new Set();
    this.siteForm = root.querySelector("[data-outside-labs]");
    // In one form, our profiles and the site's would be one group of radio buttons.
    for (const radio of this.all("[name=profile]")) radio.setAttribute("form", "labs-no-form");
    for (const radio of root.querySelectorAll("[type=radio][name=profile][checked]")) radio.checked = true;
  }

  get(name) {
    return this.root.querySelector(`#labs-${name}`);
  }

  get lab() {
    return this.get("lab").value;
  }

  get labDefaults() {
    return JSON.parse(this.get("lab").selectedOptions[0]?.dataset.defaults ?? '{"fields": {}}');
  }

  get profile() {
    const slug = this.all("[name=profile]:checked")[0]?.value;
    return this.all("[data-profile]").find((each) => each.dataset.profile === slug);
  }

  // Whether the chosen environment has an option of this name, which then replaces our field.
  isOwnedByProfile(name) {
    return this.ownOptions.has(name);
  }

  // A long list of environments scrolls by itself, and the page must stay where it is.
  revealProfile() {
    const card = this.all(".labs-picks-many > :has(:checked)")[0];
    card?.parentElement.scrollTo({ top: card.offsetTop - card.offsetHeight });
  }

  // The control for a key of the API's, if one is in use.
  control(key) {
    const option = key.replace(/--unlisted-choice$/, "");
    const ofProfile = [...(this.profile?.querySelectorAll("[data-profile-option]") ?? [])].find((each) => each.dataset.profileOption === option);
    const candidates = [
      ofProfile?.querySelector(key === option ? "select" : "input"),
      this.all("[data-site-option]").find((each) => each.dataset.siteOption === key),
      key === "profile" && this.all("[name=profile]")[0],
      key.startsWith("configurations") && this.all("[data-configuration]")[0],
      this.all("input, select, textarea").find((each) => each.id === `labs-${key.replace(".", "_")}`),
    ];
    return candidates.find((each) => each && !each.disabled && !each.closest("[hidden]"));
  }

  // A disabled field is left out, both by `options` and by the browser's own submission.
  showWhatApplies() {
    const show = (element, shown) => {
      element.hidden = !shown;
      const controls = element.matches("fieldset") ? [element] : element.querySelectorAll("input, select");
      for (const control of controls) control.disabled = !shown;
    };
    for (const part of this.all("[data-in-lab]")) show(part, this.lab !== "");
    if (this.siteForm) show(this.siteForm, this.lab === "");
    const { profile, ownOptions } = this;
    for (const each of this.all("[data-profile]")) each.hidden = each !== profile;
    ownOptions.clear();
    for (const option of this.all("[data-profile-option]")) {
      const applies = profile?.contains(option) ?? false;
      const unlisted = option.querySelector("[data-unlisted]");
      show(option, applies);
      if (unlisted) show(unlisted, applies && option.querySelector("select").value === "unlisted-choice");
      if (applies) ownOptions.add(option.dataset.profileOption);
    }
    const gpus = this.get("gpus");
    const hasGpu = gpus && Number(gpus.value || gpus.placeholder) > 0;
    for (const name of PLAIN.filter((each) => this.get(each))) {
      this.get(name).disabled = ownOptions.has(name) || (!hasGpu && OF_A_GPU.includes(name));
    }
    const vendor = this.get("gpu_vendor")?.value;
    for (const model of this.all("[data-vendor]")) {
      model.hidden = Boolean(vendor) && model.dataset.vendor !== vendor;
      if (model.hidden && model.selected) this.get("gpu_model").value = "";
    }
    for (const name of Object.keys(WORKSPACE).filter((each) => this.get(each))) {
      this.get(name).disabled = this.hasWorkspace;
      this.get(name).toggleAttribute("data-fixed", this.hasWorkspace);
    }
  }

  options() {
    const options = {};
    const given = (input) => input && !input.disabled && input.value.trim();
    for (const name of PLAIN) {
      if (given(this.get(name))) options[name] = given(this.get(name));
    }
    if (options.gpus) options.gpus = Number(options.gpus);
    for (const [name, key] of Object.entries(WORKSPACE)) {
      if (given(this.get(name))) (options.workspace ??= {})[key] = given(this.get(name));
    }
    for (const input of this.all("[data-site-option]")) {
      if (given(input)) options[input.dataset.siteOption] = given(input);
    }
    const ticked = this.all("[data-configuration]:checked").map((box) => box.dataset.configuration);
    if (ticked.length) options.configurations = ticked;
    if (!this.profile) return { ...options, profile: this.unknownProfile };
    options.profile = this.profile.dataset.profile;
    for (const option of this.profile.querySelectorAll("[data-profile-option]")) {
      const key = option.dataset.profileOption;
      const choice = option.querySelector("select").value;
      if (choice === "unlisted-choice") options[`${key}--${choice}`] = option.querySelector("input").value.trim();
      else options[key] = choice;
    }
    return options;
  }

  // From a link's fragment, which uses the fields' own names. Returns the controls that it set.
  prefill(parameters) {
    const filled = [];
    for (const [name, value] of parameters) {
      const controls = this.all("input, select").filter((each) => each.name === name || each.id === `labs-${name}`);
      filled.push(...controls);
      for (const control of controls) {
        if (control.type === "radio") control.checked ||= control.value === value;
        else if (control.type === "checkbox") control.checked = Boolean(value);
        else if ("placeholder" in control.dataset) control.value = spelledOut(value);
        else if (!control.options || [...control.options].some((each) => each.value === value)) control.value = value;
        // Something else must not be launched in silence. The check says what is wrong with this.
        else control.add(new Option(value, value, true, true));
      }
      if (name === "profile" && !controls.some((each) => each.value === value)) {
        for (const control of controls) control.checked = false;
        this.unknownProfile = value;
      }
    }
    return filled;
  }

  forLink() {
    const named = this.all("input[name], select[name]").filter((each) => each.name !== "lab" && !each.name.startsWith("labs-"));
    const given = named.filter((each) => each.value && !each.matches(":disabled") && (!["radio", "checkbox"].includes(each.type) || each.checked));
    return new URLSearchParams(given.map((each) => [each.name, each.value]));
  }

  showCheck({ hints, has_workspace, gpu_models, form }) {
    for (const option of this.all("[data-vendor]")) {
      const label = gpu_models.find(({ model }) => model === option.value)?.label;
      if (label && label !== option.text) option.text = label;
    }
    for (const hint of this.all("[data-hint-of]")) hint.textContent = hints[hint.dataset.hintOf];
    for (const input of this.all("[data-placeholder]")) {
      input.dataset.default = form.placeholders[input.name] ?? "";
      input.placeholder = input.dataset.default || input.dataset.placeholder;
    }
    this.hasWorkspace = has_workspace;
    if (has_workspace && this.get("workspace_size")) this.get("workspace_size").value = "";
  }

  has(name) {
    return this.all("input, select").some((each) => each.name === name || each.id === `labs-${name}`);
  }

  // The site's own form is left alone.
  all(selector) {
    return [...this.root.querySelectorAll(selector)].filter((each) => !this.siteForm?.contains(each));
  }
}

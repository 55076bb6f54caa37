// What a notebook's form and a job's share: their choices, and a verdict that follows them.
import { call, hubUrl, labPath } from "./api.js";
import { clearFieldErrors, showFieldErrors } from "./errors.js";
import { Fields } from "./fields.js";
import { showSummaries, unfold } from "./folds.js";
import { Hardware } from "./hardware.js";
import "./language.js";
import { keepForTheBackButton } from "./typed.js";
import { Variables } from "./variables.js";
import { Verdict } from "./verdict.js";
import { VolumeList } from "./volumes.js";

const TYPING_MS = 200;
const PREPARING_MS = 500;
const CALM_MS = 5000;

const written = (mounts) =>
  JSON.stringify(mounts.map((each) => [each.name, each.mount_path ?? "", Boolean(each.read_only)]).sort());

// A subclass has `ask(options)`, which sends a check, `showCheck(body)` and `showLinks(query)`.
export class CheckedForm {
  constructor(root) {
    this.root = root;
    this.form = root.closest("form");
    this.fields = new Fields(root);
    this.volumes = new VolumeList(this.fields.get("volumes"));
    this.hardware = this.fields.get("hardware") && new Hardware(this.fields.get("hardware"), this.fields);
    this.variables = this.fields.get("env") && new Variables(this.fields);
    this.verdict = new Verdict(root);
    this.latest = 0;
    this.marked = [];
    // On the hub's own page only the fragment prefills, since a query there starts a server.
    this.link = new URLSearchParams(location.hash.slice(1) || ("queryPrefills" in this.form.dataset ? location.search : ""));
  }

  get labPage() {
    return hubUrl(`labs/${encodeURIComponent(this.fields.lab)}`);
  }

  get usualVolumes() {
    return this.fields.labDefaults.volumes ?? [];
  }

  // A link comes before what was saved, and that before the lab's defaults.
  prefill() {
    const { fields, volumes, link } = this;
    const savedLab = fields.lab;
    fields.prefill(link).forEach(unfold);
    const saved = fields.lab === savedLab ? JSON.parse(this.root.dataset.saved) : [];
    fields.prefill(Object.entries(fields.labDefaults.fields).filter(([name]) => !link.has(name) && !saved.includes(name)));
    if (link.has("volume")) {
      volumes.prefill(link.getAll("volume"), link.getAll("volume_size"));
      unfold(volumes.element);
    } else if (fields.lab !== savedLab) {
      volumes.chosen = null;
    }
  }

  begin() {
    this.root.addEventListener("input", (event) => event.target.closest(".modal") || this.changed(event));
    keepForTheBackButton();
    // The Back button can also bring the page back as it was left.
    window.addEventListener("pageshow", ({ persisted }) => {
      if (!persisted) return;
      this.verdict.setBusy(false);
      this.changed();
    });
    this.root.dataset.ready = "";
    this.changed();
    this.fields.revealProfile();
  }

  changed(event) {
    if (event?.target === this.fields.get("lab")) this.fields.prefill(Object.entries(this.fields.labDefaults.fields));
    this.draw();
    this.checkIn(event ? TYPING_MS : 0);
  }

  draw() {
    this.verdict.panel.hidden = !this.fields.lab;
    this.fields.showWhatApplies();
    this.hardware?.showChosen();
    this.variables?.summarize();
    showSummaries(this.root);
    this.showLinks(new URLSearchParams([...this.fields.forLink(), ...this.volumes.forLink(this.usualVolumes)]));
  }

  async options() {
    const usual = this.usualVolumes;
    await this.volumes.showLab(this.fields.lab, usual);
    const mounts = this.volumes.options();
    // The lab's own are left out, so that a change to them reaches this notebook.
    return { ...this.variables?.options(), ...this.fields.options(), ...(written(mounts) === written(usual) ? {} : { volumes: mounts }) };
  }

  // Sends to one of the lab's routes. A fix can name another lab.
  post(route, body, query = {}) {
    const lab = body.lab ?? this.fields.lab;
    // With the lab in it, a form left at its defaults does not mean "as saved".
    return call("POST", `${labPath(lab, route)}?${new URLSearchParams(query)}`, { ...body, lab });
  }

  stopChecking() {
    clearTimeout(this.timer);
    this.latest += 1;
  }

  checkIn(milliseconds) {
    this.stopChecking();
    this.timer = setTimeout(() => this.check(), milliseconds);
  }

  async check() {
    const { lab } = this.fields;
    if (!lab) {
      clearFieldErrors(this.root);
      return this.verdict.clear();
    }
    if (document.hidden) return this.checkIn(CALM_MS);
    const mine = this.latest;
    const { ok, body } = await this.ask(await this.options());
    // A wrong option is answered with no figures, and the cards must not go without.
    const needsFigures = !ok && body.reasons && this.figuresOf !== lab;
    const figures = needsFigures ? (await this.post("check", {}, { user: this.root.dataset.user })).body : body;
    if (mine !== this.latest) return;
    if (figures.form) this.showFigures(lab, figures, ok);
    this.verdict.showMeters(body.form?.meters ?? []);
    this.draw();
    this.checkIn(body.reasons?.some(({ code }) => code === "lab_not_ready") ? PREPARING_MS : CALM_MS);
    this.showCheck(this.markErrors(this.volumes.refusal({ isFinal: false }) ?? body));
  }

  showFigures(lab, answer, isOfThisForm) {
    this.figuresOf = lab;
    this.hardware?.showOffers(answer.form.hardware);
    this.variables?.offer(answer.form.secrets);
    if (isOfThisForm) this.fields.showCheck(answer);
  }

  // Puts each error at its field, and returns the body with the rest.
  markErrors(body) {
    const rest = showFieldErrors(this.root, body, (key) => this.volumes.control(key) ?? this.fields.control(key) ?? this.variables?.control(key));
    // A section that was closed over a known error stays closed.
    rest.controls.filter((each) => !this.marked.includes(each)).forEach(unfold);
    this.marked = rest.controls;
    return rest;
  }

  // Sends what a button asked for. The answer's body if it was accepted, or else undefined.
  async attempt(send, onFix, onOffer) {
    if (this.verdict.isBusy) return undefined;
    this.stopChecking();
    this.verdict.setBusy(true);
    const refusal = this.volumes.refusal({ isFinal: true });
    const { ok, body } = refusal ? { body: refusal } : await send();
    if (ok) return body;
    this.verdict.setBusy(false);
    this.showRefusal(body, onFix, onOffer);
    return undefined;
  }

  showRefusal(body, onFix, onOffer) {
    const rest = this.markErrors(body);
    this.verdict.show("danger", rest, onFix, onOffer);
    this.verdict.expand(!rest.controls.length);
    rest.controls.forEach(unfold);
    rest.controls[0]?.focus();
  }

  // For an error that the page finds by itself.
  refuseField(field, problem) {
    this.stopChecking();
    this.showRefusal({ message: problem, reasons: [{ field, problem, message: problem, labelled: problem }] });
  }
}

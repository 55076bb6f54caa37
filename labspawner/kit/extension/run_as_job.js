// "Run as a job", for the open notebook or script.
import { element, filled } from "./dom.js";

const COMMAND = "labspawner:run-as-job";
const PROGRAMS = { py: "python3", sh: "bash", r: "Rscript", jl: "julia" };
const OF_A_GPU = ["vram", "gpu_model", "gpu_vendor"];
const TYPING_MS = 300;

const endingOf = (path) => path.split(".").pop().toLowerCase();
const canRun = (context) => Boolean(context) && (endingOf(context.path) === "ipynb" || Object.hasOwn(PROGRAMS, endingOf(context.path)));

// The keys of a job that runs this file in its own folder.
function whatToRun({ PageConfig, PathExt }, path) {
  const folder = [PageConfig.getOption("labspawnerFolder"), PathExt.dirname(path)].filter(Boolean).join("/");
  const [file, program] = [PathExt.basename(path), PROGRAMS[endingOf(path)]];
  return { working_folder: folder, ...(program ? { command: [program, `./${file}`] } : { notebook: file }) };
}

// The dialog's fields, with the hub's verdict on what they ask for.
class JobForm {
  constructor(hub, words, run, what) {
    Object.assign(this, { hub, words, run, what, latest: 0 });
    const labels = { name: words.job_name, minutes: words.minutes, cpu: words.cpu, memory: words.memory, gpus: words.gpus, vram: words.vram };
    this.inputs = {};
    const fields = Object.entries(labels).map(([key, label]) => {
      const isSize = key === "memory" || key === "vram";
      const given = run.amounts[key] ?? "";
      this.inputs[key] = element("input", { className: "jp-mod-styled", value: isSize && typeof given === "number" ? `${given} MiB` : given });
      return element("label", {}, label, this.inputs[key]);
    });
    this.verdict = element("p", { role: "status", className: "labspawner-verdict" });
    // It appears once the hub has offered it, in the hub's words.
    this.spare = element("input", { type: "checkbox" });
    this.offer = element("label", { className: "labspawner-offer", hidden: true });
    const oninput = () => this.checkIn(TYPING_MS);
    this.node = element("div", { className: "labspawner-form", oninput }, element("p", {}, words.run_hint), ...fields, this.verdict, this.offer);
    this.checkIn(0);
  }

  get body() {
    const typed = Object.entries(this.inputs).map(([key, input]) => [key, input.value.trim()]);
    const { gpu_model, gpu_vendor } = this.run.amounts;
    const options = { gpu_model, gpu_vendor, ...Object.fromEntries(typed.filter(([, text]) => text)) };
    // What is no number goes as it is, for the hub to say so.
    for (const key of ["gpus", "minutes"]) if (Number.isFinite(Number(options[key]))) options[key] = Number(options[key]);
    if (options.gpus === 0) for (const key of OF_A_GPU) delete options[key];
    if (this.spare.checked) options.spare = true;
    return { ...options, ...this.run.job_options, ...this.what };
  }

  checkIn(milliseconds) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.check(), milliseconds);
  }

  async check() {
    const mine = ++this.latest;
    const { body } = await this.hub.call("POST", `labs/${this.run.lab}/check?for=job`, { body: this.body });
    if (mine !== this.latest) return;
    for (const [key, input] of Object.entries(this.inputs)) input.placeholder = body.form?.placeholders[key] ?? input.placeholder;
    this.tell(body, !body.fits && !body.waits);
  }

  tell(answer, isRefused) {
    const labelled = answer.reasons?.map((each) => each.labelled) ?? [];
    const text = labelled.length && labelled.every(Boolean) ? labelled.join(" ") : answer.message;
    this.verdict.textContent = text ?? this.words.unreachable;
    this.verdict.classList.toggle("labspawner-failed", isRefused);
    const fix = answer.fixes?.find(({ kind }) => kind === "spare");
    if (fix && this.offer.textContent !== fix.label) this.offer.replaceChildren(this.spare, fix.label);
    if (fix) this.offer.hidden = false;
  }
}

async function runAsJob(jupyter, { hub, poll, documents, panel }, context) {
  const { Dialog, Notification, showDialog } = jupyter.apputils;
  const { words } = poll.status;
  const run = await hub.call("GET", "lab-run");
  if (!run.ok) return Notification.error(run.body.message ?? words.unreachable, { autoClose: false });
  const form = new JobForm(hub, words, run.body, whatToRun(jupyter.coreutils, context.localPath));
  const buttons = [
    Dialog.cancelButton({ label: words.cancel }),
    Dialog.warnButton({ label: words.handover, actions: ["stop"] }),
    Dialog.okButton({ label: words.submit }),
  ];
  // After a refusal it opens again, with what was typed.
  for (;;) {
    const body = new jupyter.widgets.Widget();
    body.node.append(form.node);
    const { button } = await showDialog({ title: `${words.run}: ${context.localPath}`, body, buttons });
    if (!button.accept) return;
    const stops = button.actions.includes("stop");
    // The job reads the file from the disk.
    const lost = (await documents.saveAll()).filter((path) => stops || path === context.path);
    const sending = { body: { ...form.body, ...(stops && { stop_first: run.body.name }) } };
    const answer = lost.length
      ? { body: { message: filled(words.not_saved, { names: lost.join(", ") }) } }
      : await hub.call("POST", `labs/${run.body.lab}/jobs`, sending);
    if (answer.ok) {
      Notification.success(filled(words.submitted, { name: answer.body.name }), { autoClose: 5000 });
      return panel.open(answer.body.name);
    }
    // The server that would have brought the answer has been stopped.
    if (stops && !lost.length && !answer.body.reasons) return poll.now();
    form.tell(answer.body, true);
  }
}

export function addRunAsJob(jupyter, app, palette, parts) {
  const { documents, poll } = parts;
  const label = poll.status.words.run;
  app.commands.addCommand(COMMAND, { label, isEnabled: () => canRun(documents.current), execute: () => runAsJob(jupyter, parts, documents.current) });
  palette?.addItem({ command: COMMAND, category: poll.status.words.lab });

  const equipped = new WeakSet();
  function addButton() {
    const widget = app.shell.currentWidget;
    if (!widget?.toolbar || equipped.has(widget) || !canRun(documents.current)) return;
    equipped.add(widget);
    const context = documents.current;
    const onClick = () => runAsJob(jupyter, parts, context);
    const item = new jupyter.ui.ToolbarButton({ label, tooltip: poll.status.words.run_hint, onClick });
    if (!widget.toolbar.insertBefore("spacer", COMMAND, item)) widget.toolbar.addItem(COMMAND, item);
  }
  app.shell.currentChanged?.connect(addButton);
  addButton();
}

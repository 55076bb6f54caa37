// The side panel: the lab's gauges, this notebook's use, notices, and my jobs with a live log.
import { button, element, filled, link } from "./dom.js";

const LOG_LINES = 500;
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path class="jp-icon3" fill="#616161" fill-rule="evenodd"
  d="M8 2h8v2h-1v5l6 10a2 2 0 0 1-2 3H5a2 2 0 0 1-2-3L9 9V4H8zm3 2v5.6L8.4 14h7.2L13 9.6V4z"/></svg>`;

const section = (title, ...children) => element("section", {}, element("h3", {}, title), ...children);
const aside = (text) => text && element("p", { className: "labspawner-aside" }, text);

function gauge({ name, reading, percent, beyond = [] }) {
  const bar = element("progress", { max: 100, value: percent, ariaLabel: name });
  const head = [element("span", {}, name), element("span", {}, reading)];
  return element("div", { className: "labspawner-gauge" }, ...head, ...beyond.map(aside), bar);
}

export class Panel {
  constructor(jupyter, app, hub, poll, notices) {
    Object.assign(this, { jupyter, shell: app.shell, hub, poll, notices });
    const { words } = poll.status;
    this.parts = Object.fromEntries(["lab", "notices", "jobs"].map((name) => [name, element("div")]));
    this.drawn = {};
    this.log = element("pre", { className: "labspawner-log", tabIndex: 0, role: "log" });

    const widget = (this.widget = new jupyter.widgets.Widget());
    widget.id = "labspawner-panel";
    widget.title.icon = new jupyter.ui.LabIcon({ name: "labspawner:lab", svgstr: ICON });
    widget.title.caption = words.lab;
    widget.node.append(...Object.values(this.parts));
    widget.onAfterShow = () => this.watch(true);
    widget.onAfterHide = () => this.watch(false);
    app.shell.add(widget, "right", { rank: 900 });
    poll.listen((status) => this.draw(status));
  }

  open(job = this.chosen) {
    this.choose(job);
    this.shell.activateById(this.widget.id);
    this.poll.now();
  }

  toggle() {
    if (this.widget.isVisible) this.shell.collapseRight();
    else this.open();
  }

  watch(isOn) {
    this.poll.wantsPanel = isOn;
    if (isOn) this.poll.now();
  }

  choose(job) {
    if (job === this.chosen) return;
    this.chosen = job;
    this.logEtag = this.logState = undefined;
    this.log.textContent = "";
  }

  // A part is drawn again only if it has changed, so that focus and selection stay.
  update(name, data, draw) {
    const key = JSON.stringify(data);
    if (this.drawn[name] === key) return;
    this.drawn[name] = key;
    this.parts[name].replaceChildren(...draw().filter(Boolean));
  }

  draw({ lab, lab_url, line, notices, problem, panel, words }) {
    if (!panel) return;
    const { jobs, ...use } = panel;
    const { trouble, hasStopped } = this.poll;
    this.update("lab", [line, use, problem, trouble], () => [
      element("header", {}, element("h2", {}, lab), link(words.open_lab, this.hub.url(lab_url))),
      aside(trouble),
      !hasStopped && element("section", {}, ...use.gauges.map(gauge)),
      !hasStopped && section(words.notebook, element("p", {}, use.reserved), aside(use.used), aside(line.split(" · ").slice(2).join(" · ")), aside(problem)),
    ]);
    this.update("notices", notices, () => [notices.length > 0 && section(words.notices, ...notices.map((each) => this.notice(each, words)))]);
    const position = this.log.scrollTop;
    this.update("jobs", [jobs, this.chosen], () => [
      section(words.jobs, ...jobs.map((each) => this.job(each, words)), !jobs.length && aside(words.no_jobs)),
    ]);
    this.log.scrollTop = position;
    const chosen = jobs.find((each) => each.name === this.chosen);
    if (chosen && this.widget.isVisible && !document.hidden) this.followLog(chosen, words);
  }

  notice(notice, words) {
    const buttons = this.notices.answersTo(notice).map(({ label, hint, send }) => button(label, send, hint));
    if (!notice.needs_answer) buttons.push(button(words.dismiss, () => this.notices.dismiss(notice)));
    return element("div", { className: "labspawner-entry" }, element("p", {}, notice.summary), element("div", { className: "labspawner-tools" }, ...buttons));
  }

  job({ name, state, label, detail, has_ended }, words) {
    const isChosen = name === this.chosen;
    const badge = element("span", { className: `labspawner-state labspawner-${state}` }, label);
    const onclick = () => {
      this.choose(isChosen ? undefined : name);
      this.draw(this.poll.status);
      this.parts.jobs.querySelector(`[name="${CSS.escape(name)}"]`).focus();
    };
    const head = element("button", { className: "labspawner-job", name, ariaExpanded: String(isChosen), onclick }, element("span", {}, name), badge);
    const tools = [link(words.open_job, this.hub.url(`${this.poll.status.lab_url}/jobs/${name}`)), !has_ended && button(words.cancel, () => this.cancel(name, words))];
    const opened = isChosen ? [this.log, element("div", { className: "labspawner-tools" }, ...tools)] : [];
    return element("div", { className: "labspawner-entry" }, head, aside(detail), ...opened);
  }

  async followLog({ name, state, has_ended }, words) {
    if (this.isReading || (has_ended && this.logState === state)) return;
    this.isReading = true;
    const answer = await this.hub.call("GET", `labs/${this.poll.status.lab}/jobs/${name}/logs`, { etag: this.logEtag });
    this.isReading = false;
    if (name !== this.chosen || !answer.ok) return;
    this.logState = state;
    if (answer.isUnchanged) return;
    this.logEtag = answer.etag;
    const { log } = this;
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
    // A progress bar redraws its line, and colours come as escapes.
    const lines = answer.text.split(/\r?\n/).slice(-LOG_LINES).map((line) => line.split("\r").findLast(Boolean) ?? "");
    log.textContent = lines.join("\n").replace(/\x1b\[[\d;?]*[A-Za-z]/g, "") || words.empty_log;
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  }

  async cancel(name, words) {
    const { Dialog, Notification, showDialog } = this.jupyter.apputils;
    const buttons = [Dialog.cancelButton({ label: words.keep }), Dialog.warnButton({ label: words.cancel })];
    const asked = await showDialog({ title: filled(words.cancel_job, { name }), buttons, defaultButton: 0 });
    if (!asked.button.accept) return;
    const { ok, body } = await this.hub.call("DELETE", `labs/${this.poll.status.lab}/jobs/${name}`);
    if (!ok) Notification.error(body.message ?? words.unreachable, { autoClose: false });
    this.poll.now();
  }
}

// The hub's notices as toasts, which go when their cause does, and the answers to them.
import { filled } from "./dom.js";

const NEWS_MS = 10000;
// JupyterLab cuts a toast's text here.
const LONGEST = 140;

export class Notices {
  constructor(jupyter, hub, poll, documents, openPanel) {
    Object.assign(this, { jupyter, hub, poll, documents, openPanel });
    this.toasts = jupyter.apputils.Notification;
    // News from before the page was opened is only in the panel.
    const old = poll.status.notices.filter((notice) => !isPressing(notice));
    this.shown = new Map(old.map((notice) => [keyOf(notice), null]));
    poll.listen((status) => this.show(status));
  }

  show({ notices, problem }) {
    const all = problem ? [...notices, { id: "", summary: problem, answers: [], kind: "problem" }] : notices;
    const standing = new Map(all.map((notice) => [keyOf(notice), notice]));
    for (const [key, toast] of this.shown) {
      if (standing.has(key)) continue;
      if (toast) this.toasts.dismiss(toast);
      this.shown.delete(key);
    }
    for (const [key, notice] of standing) {
      if (!this.shown.has(key)) this.shown.set(key, this.raise(notice));
    }
  }

  raise(notice) {
    const actions = this.answersTo(notice).map(({ label, hint, send }) => ({ label, caption: hint, callback: send }));
    // Of the jobs that have ended, only the latest is news.
    const latest = notice.kind?.startsWith("job_") && notice.particulars[0]?.message;
    const text = latest || notice.summary;
    if (text.length > LONGEST) actions.push({ label: this.poll.status.words.more, displayType: "link", callback: this.openPanel });
    const type = isPressing(notice) ? "warning" : { job_succeeded: "success", job_unfinished: latest ? "info" : "error" }[notice.kind];
    return this.toasts.emit(text, type ?? "info", { autoClose: isPressing(notice) ? false : NEWS_MS, actions });
  }

  answersTo(notice) {
    const { words } = this.poll.status;
    return notice.answers.map(({ answer }) => ({ label: words[answer], hint: words[`${answer}_hint`], send: () => this.answer(notice, answer) }));
  }

  async answer(notice, answer) {
    if (answer === "release" && !(await this.mayStop())) return;
    await this.send("POST", notice, { answer });
  }

  dismiss(notice) {
    return this.send("DELETE", notice);
  }

  async send(method, notice, body) {
    const answer = await this.hub.call(method, `lab-notices/${notice.id}?merged=true`, { body });
    // A release stops the very server that would bring its answer.
    if (!answer.ok && (answer.body.reasons || body?.answer !== "release")) {
      this.toasts.error(answer.body.message ?? this.poll.status.words.unreachable, { autoClose: NEWS_MS });
    }
    this.poll.now();
  }

  // Saves what is open. If something cannot be saved, its reader decides.
  async mayStop() {
    const { Dialog, showDialog } = this.jupyter.apputils;
    const { words } = this.poll.status;
    const lost = await this.documents.saveAll();
    if (!lost.length) return true;
    const buttons = [Dialog.cancelButton({ label: words.cancel }), Dialog.warnButton({ label: words.stop_anyway })];
    const asked = await showDialog({ title: words.release, body: filled(words.not_saved, { names: lost.join(", ") }), buttons, defaultButton: 0 });
    return asked.button.accept;
  }
}

const keyOf = (notice) => `${notice.id} ${notice.summary}`;
const isPressing = (notice) => notice.answers.length > 0 || notice.kind === "problem";

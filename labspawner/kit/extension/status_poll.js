// Keeps the hub's latest word on this notebook, and tells its listeners of each answer.

const CALM_MS = 7000;
const WATCHED_MS = 3000;

export class StatusPoll {
  constructor(hub) {
    this.hub = hub;
    this.listeners = [];
    this.isReachable = false;
    this.hasStopped = false;
    this.wantsPanel = false;
    this.latest = 0;
  }

  // Resolves at the first answer.
  start() {
    document.addEventListener("visibilitychange", () => document.hidden || this.now());
    this.now();
    return new Promise((resolve) => this.listen(resolve));
  }

  listen(listener) {
    this.listeners.push(listener);
    if (this.status) listener(this.status);
  }

  async now() {
    clearTimeout(this.timer);
    const mine = ++this.latest;
    const answer = await this.hub.call("GET", `lab-run/status${this.wantsPanel ? "?panel=true" : ""}`, { etag: this.etag });
    if (mine !== this.latest) return;
    this.isReachable = answer.isUnchanged || Boolean(answer.ok && answer.body.words);
    if (this.isReachable) this.hasStopped = false;
    if (this.isReachable && !answer.isUnchanged) [this.status, this.etag] = [answer.body, answer.etag];
    const isWatched = (this.wantsPanel && !document.hidden) || this.status?.stops_soon;
    this.timer = setTimeout(() => this.now(), isWatched && this.isReachable ? WATCHED_MS : CALM_MS);
    this.tell();
  }

  tell() {
    if (this.status) for (const listener of this.listeners) listener(this.status);
  }

  // Why `status` may be out of date, if it may.
  get trouble() {
    return !this.isReachable && this.status.words[this.hasStopped ? "stopped" : "unreachable"];
  }
}

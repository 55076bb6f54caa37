// The open documents, and saving them before the notebook stops.

const SAVE_MS = 1000;

export class Documents {
  constructor(app, manager, poll) {
    this.shell = app.shell;
    this.manager = manager;
    this.saving = new Map();
    // Saving again would ask again, as about a file that has changed on disk.
    this.refused = new WeakSet();
    poll.listen((status) => this.keepSaving(status.stops_soon && poll.isReachable));
  }

  get current() {
    const widget = this.shell.currentWidget;
    return widget && this.manager.contextForWidget(widget);
  }

  get unsaved() {
    const contexts = [...this.shell.widgets("main")].map((widget) => this.manager.contextForWidget(widget));
    return [...new Set(contexts)].filter((context) => context?.model.dirty && !context.model.readOnly);
  }

  keepSaving(isOn) {
    clearInterval(this.timer);
    if (!isOn) return;
    const save = () => this.unsaved.filter((context) => !this.refused.has(context)).forEach((context) => this.save(context));
    this.timer = setInterval(save, SAVE_MS);
    save();
  }

  // Resolves to whether it was saved.
  save(context) {
    if (!this.saving.has(context)) {
      const attempt = context.save().then(
        () => (this.refused.delete(context), true),
        () => (this.refused.add(context), false),
      );
      this.saving.set(context, attempt.finally(() => this.saving.delete(context)));
    }
    return this.saving.get(context);
  }

  // Resolves to the paths of those that could not be saved.
  async saveAll() {
    const contexts = this.unsaved;
    const saved = await Promise.all(contexts.map((context) => this.save(context)));
    return contexts.filter((_context, index) => !saved[index]).map((context) => context.path);
  }
}

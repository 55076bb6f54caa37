// Says why the notebook has stopped, where JupyterLab would say only that it is unreachable.
import { element, filled } from "./dom.js";

export function watchForStop(jupyter, app, { hub, poll, documents }) {
  const { Dialog } = jupyter.apputils;

  async function tell({ reason, start_url }, words) {
    // With no address, its lab has gone.
    const unsaved = documents.unsaved.map((context) => context.path);
    const ofUnsaved = unsaved.length ? [filled(words.unsaved, { names: unsaved.join(", ") }), start_url && words.rescue] : [];
    const lines = [reason, start_url && words.files_kept, ...ofUnsaved];
    const node = element("div", { className: "labspawner-stopped" }, ...lines.filter(Boolean).map((line) => element("p", {}, line)));
    // Dialogs open one at a time, and JupyterLab's own may be there first or come later.
    Dialog.flush();
    const buttons = [Dialog.cancelButton({ label: words.close }), start_url && Dialog.okButton({ label: words.start })].filter(Boolean);
    const { button } = await new Dialog({ title: words.stopped, body: new jupyter.widgets.Widget({ node }), buttons }).launch();
    Dialog.flush();
    if (!button.accept) return;
    if (unsaved.length) window.open(hub.url(start_url), "_blank", "noopener");
    else location.assign(hub.url(start_url));
  }

  poll.listen(async ({ ticket, words }) => {
    if (poll.isReachable || poll.hasStopped) return;
    const ending = await hub.ending(ticket);
    if (!ending.has_stopped || poll.hasStopped) return;
    poll.hasStopped = true;
    poll.tell();
    tell(ending, words);
  });
  app.serviceManager.connectionFailure.connect(() => poll.hasStopped || poll.now());
}

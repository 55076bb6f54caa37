// Says why the notebook has stopped, where JupyterLab would say only that it is unreachable.
import { element, filled } from "./dom.js";

export function watchForStop(jupyter, app, { hub, poll, documents }) {
  const { Dialog } = jupyter.apputils;
  let isTold = false;

  async function tell({ reason, start_url }, words) {
    const unsaved = documents.unsaved.map((context) => context.path);
    const lines = [reason, words.files_kept, unsaved.length > 0 && filled(words.unsaved, { names: unsaved.join(", ") })];
    const node = element("div", { className: "labspawner-stopped" }, ...lines.filter(Boolean).map((line) => element("p", {}, line)));
    // Dialogs open one at a time, and JupyterLab's own may be there first or come later.
    Dialog.flush();
    const buttons = [Dialog.cancelButton({ label: words.close }), Dialog.okButton({ label: words.start })];
    const { button } = await new Dialog({ title: words.stopped, body: new jupyter.widgets.Widget({ node }), buttons }).launch();
    Dialog.flush();
    if (!button.accept) return;
    if (unsaved.length) window.open(hub.url(start_url), "_blank", "noopener");
    else location.assign(hub.url(start_url));
  }

  poll.listen(async ({ ticket, words }) => {
    if (poll.isReachable) isTold = false;
    if (poll.isReachable || isTold) return;
    const ending = await hub.ending(ticket);
    if (!ending.has_stopped || isTold) return;
    isTold = true;
    tell(ending, words);
  });
  app.serviceManager.connectionFailure.connect(() => isTold || poll.now());
}

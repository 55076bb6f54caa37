// The extension: one poll of the hub, and the parts that show its answer.
// `jupyter` has JupyterLab's own packages, which only its running page can provide.
import { Documents } from "./documents.js";
import { element } from "./dom.js";
import { Hub } from "./hub.js";
import { Notices } from "./notices.js";
import { Panel } from "./panel.js";
import { addRunAsJob } from "./run_as_job.js";
import { StatusPoll } from "./status_poll.js";
import { watchForStop } from "./stopped.js";

function addStatusItem(jupyter, statusBar, poll, panel) {
  const button = element("button", { className: "labspawner-status", onclick: () => panel.toggle() });
  const item = new jupyter.widgets.Widget({ node: button });
  statusBar.registerStatusItem("labspawner:status", { item, align: "left", rank: 900 });
  poll.listen((status) => {
    button.textContent = poll.isReachable ? status.line : [status.lab, poll.hasStopped && poll.trouble].filter(Boolean).join(" · ");
    button.title = poll.trouble || status.line;
    button.classList.toggle("labspawner-urgent", poll.isReachable && status.is_urgent);
  });
}

async function activate(jupyter, app, documentManager, statusBar, palette, translator) {
  await app.restored;
  document.head.append(element("link", { rel: "stylesheet", href: new URL("style.css", import.meta.url) }));
  const hub = new Hub(jupyter, app.serviceManager.serverSettings, translator?.languageCode);
  const poll = new StatusPoll(hub);
  const documents = new Documents(app, documentManager, poll);
  // Its words come from the hub, so nothing can be drawn before the first answer.
  await poll.start();
  const notices = new Notices(jupyter, hub, poll, documents, () => panel.open());
  const panel = new Panel(jupyter, app, hub, poll, notices);
  if (statusBar) addStatusItem(jupyter, statusBar, poll, panel);
  addRunAsJob(jupyter, app, palette, { hub, poll, documents, panel });
  watchForStop(jupyter, app, { hub, poll, documents });
}

export function makePlugin(jupyter) {
  return {
    id: "labspawner:plugin",
    description: "The lab's budget, notices and jobs.",
    autoStart: true,
    requires: [jupyter.docmanager.IDocumentManager],
    optional: [jupyter.statusbar.IStatusBar, jupyter.apputils.ICommandPalette, jupyter.translation.ITranslator],
    activate(app, ...services) {
      const hasServerSide = jupyter.coreutils.PageConfig.getOption("labspawnerFolder");
      // Not awaited, since JupyterLab waits for its plugins and the hub may be down.
      if (hasServerSide && parseInt(app.version) >= 4) activate(jupyter, app, ...services);
    },
  };
}

// Buttons that say in their attributes which request they send. parts.html writes them.
import { call, hubUrl, labPath, withQuery } from "./api.js";
import { sendAll } from "./bulk.js";
import { Dialog } from "./dialog.js";
import { clearNotice, showNotice } from "./notice.js";
import { RosterDialog } from "./roster.js";
import { SizeDialog } from "./sizing.js";
import { targetsOf, ticked } from "./tables.js";

const dialogs = new Map();

function kindOf(element) {
  if (element.querySelector("[data-preview]")) return RosterDialog;
  return element.querySelector("[data-custom]") ? SizeDialog : Dialog;
}

export function dialogNamed(id) {
  const element = document.getElementById(id);
  if (!dialogs.has(id)) dialogs.set(id, new (kindOf(element))(element));
  return dialogs.get(id);
}

// Returns the function that does what a button says.
export function handleActions(refresh) {
  const notice = document.getElementById("labs-notice");
  // A stop is answered only when it is over, and the page should show it begin.
  const refreshSoon = () => setTimeout(refresh, 100);

  async function sendAtOnce(request, { seen = "", ...fix } = {}) {
    clearNotice(notice);
    refreshSoon();
    // A fix can name another lab.
    const path = fix.lab ? labPath(fix.lab, "notebooks") : request.path;
    const answer = await call(request.method, request.asksFirst ? withQuery(path, [["seen", seen]]) : path, request.body && { ...fix, ...request.body });
    if (!answer.ok) {
      const retry = (fixed) => sendAtOnce(request, fixed);
      const offers = {
        wait: () => retry({ ...fix, wait: true }),
        ask: () => sendAtOnce({ ...request, path: path.replace(/notebooks$/, "ask") }, fix),
        spare: () => location.assign(hubUrl(withQuery(request.path.replace(/^api\/(.*)notebooks/, "$1submit"), [["from", request.body.name], ["spare", 1]]))),
      };
      const tone = answer.body.reasons?.[0]?.code === "unconfirmed" ? "warning" : "danger";
      showNotice(notice, tone, answer.body, retry, (kind) => offers[kind]());
    } else if (answer.body.message) {
      showNotice(notice, "info", answer.body);
    }
    refresh();
  }

  function finish(answer, then) {
    if (answer.message) showNotice(notice, answer.tone ?? "success", answer);
    return then ? location.assign(hubUrl(then)) : refresh();
  }

  const missed = (refusal) => showNotice(notice, "danger", refusal);

  // `instead` can give its dialog other `values`, and another `opener`.
  function actOnOne(button, instead = {}) {
    const { method, path, subject, dialog, then, body, values = "{}" } = button.dataset;
    const request = { method, path, body: body && JSON.parse(body), asksFirst: "asksFirst" in button.dataset };
    request.body?.items?.push(...ticked(button.closest("[data-table]")).map((box) => JSON.parse(box.dataset.requests)));
    if (!dialog) return sendAtOnce(request);
    const opener = button.closest(".dropdown")?.firstElementChild ?? button;
    dialogNamed(dialog).open({ request, subject, values: JSON.parse(values), opener, missed, done: (answer) => finish(answer, then), ...instead });
  }

  function actOnTicked(button) {
    const targets = targetsOf(button);
    const send = (body, asksFirst) => {
      refreshSoon();
      return sendAll(targets, body, asksFirst);
    };
    // The button goes with the ticks.
    const opener = button.closest("[data-table]").querySelector("[type=search]");
    const subject = `(${targets.length})`;
    dialogNamed(button.dataset.dialog).open({ send, subject, names: targets.map((each) => each.name), opener, done: finish });
  }

  document.addEventListener("click", ({ target, detail: clicks }) => {
    const download = target.closest("[data-download], [data-export]");
    if (download) {
      const query = new URLSearchParams(download.search);
      query.set("_xsrf", window.jhdata.xsrf_token);
      download.search = query;
    }
    if (download?.matches("[data-download]")) {
      showNotice(notice, "info", { message: document.getElementById("labs-preparing").content.textContent });
    }
    const button = target.closest("[data-method], [data-bulk]");
    // By the second half of a double click, another row or action may be under the pointer.
    if (button && clicks < 2) (button.dataset.bulk ? actOnTicked : actOnOne)(button);
  });
  return actOnOne;
}

// Buttons that say in their attributes which request they send. parts.html writes them.
import { call, hubUrl, labPath } from "./api.js";
import { Dialog } from "./dialog.js";
import { clearNotice, showNotice } from "./notice.js";
import { SizeDialog } from "./sizing.js";

const dialogs = new Map();

export function dialogNamed(id) {
  const element = document.getElementById(id);
  if (!dialogs.has(id)) dialogs.set(id, new (element.querySelector("[data-custom]") ? SizeDialog : Dialog)(element));
  return dialogs.get(id);
}

export function handleActions(refresh) {
  const notice = document.getElementById("labs-notice");

  async function sendAtOnce(request, fix = {}) {
    clearNotice(notice);
    // A stop is answered only when it is over, and the page should show it begin.
    setTimeout(refresh, 100);
    // A fix can name another lab.
    const path = fix.lab ? labPath(fix.lab, "notebooks") : request.path;
    const answer = await call(request.method, path, request.body && { ...fix, ...request.body });
    if (!answer.ok) {
      const retry = (fixed) => sendAtOnce(request, fixed);
      const ask = () => sendAtOnce({ ...request, path: path.replace(/notebooks$/, "ask") }, fix);
      showNotice(notice, "danger", answer.body, retry, (kind) => (kind === "ask" ? ask() : retry({ ...fix, wait: true })));
    } else if (answer.body.message) {
      showNotice(notice, "info", answer.body);
    }
    if (notice.firstChild) notice.scrollIntoView({ block: "nearest" });
    refresh();
  }

  document.addEventListener("click", (event) => {
    const download = event.target.closest("[data-download], [data-export]");
    if (download) {
      const query = new URLSearchParams(download.search);
      query.set("_xsrf", window.jhdata.xsrf_token);
      download.search = query;
    }
    if (download?.matches("[data-download]")) {
      showNotice(notice, "info", { message: document.getElementById("labs-preparing").content.textContent });
    }
    const button = event.target.closest("[data-method]");
    if (!button) return;
    const { method, path, subject, dialog, then, body, values = "{}" } = button.dataset;
    const request = { method, path, body: body && JSON.parse(body) };
    request.body?.items?.push(...[...document.querySelectorAll("[data-item]:checked")].map((box) => JSON.parse(box.dataset.item)));
    if (!dialog) return sendAtOnce(request);
    const opener = button.closest(".dropdown")?.firstElementChild ?? button;
    const done = (answer) => {
      if (answer.message) showNotice(notice, "success", answer);
      return then ? location.assign(hubUrl(then)) : refresh();
    };
    dialogNamed(dialog).open({ request, subject, values: JSON.parse(values), opener, done });
  });
}

// The Labs page.

import { call, labPath } from "./api.js";
import { Dialog } from "./dialog.js";
import { keepLive } from "./live.js";
import { clearNotice, showNotice } from "./notice.js";
import { createLab, SizeDialog } from "./sizing.js";

const notice = document.getElementById("labs-notice");
const refresh = keepLive(document.getElementById("labs-live"));
const resizer = new SizeDialog("resize-lab");
const deleter = new Dialog("delete-lab");

async function report(sending, onFix) {
  clearNotice(notice);
  setTimeout(refresh, 100);
  const answer = await sending;
  if (!answer.ok) {
    showNotice(notice, "danger", answer.body, onFix);
    notice.scrollIntoView({ block: "nearest" });
  }
  refresh();
}

function start({ lab, notebook }, options = {}) {
  const sending = call("POST", labPath(lab, "notebooks"), { ...options, name: notebook });
  return report(sending, (fixed) => start({ lab, notebook }, fixed));
}

const actions = {
  start,
  stop: ({ lab, user, notebook }) => report(call("DELETE", labPath(lab, "notebooks", user, notebook))),
  "create-lab": () => createLab(refresh),
  "resize-lab"({ lab, size, budget }) {
    resizer.setSize(size, JSON.parse(budget));
    resizer.open({
      subject: lab,
      read: () => resizer.sizing(),
      send: (body) => call("PATCH", labPath(lab), body),
      done: refresh,
    });
  },
  "delete-lab"({ lab }) {
    deleter.field("confirm").value = "";
    deleter.open({
      subject: lab,
      read: () => new URLSearchParams({ confirm: deleter.field("confirm").value }),
      send: (query) => call("DELETE", `${labPath(lab)}?${query}`),
      done: refresh,
    });
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (!button) return;
  const card = button.closest("[data-lab]")?.dataset;
  const row = button.closest("[data-notebook]")?.dataset;
  actions[button.dataset.action]({ ...card, ...row });
});

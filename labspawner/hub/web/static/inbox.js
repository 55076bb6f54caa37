// A person's notices, at the top of every page of the hub.
import { call } from "./api.js";
import { button } from "./notice.js";

const CALM_MS = 10000;
const MOST_SHOWN = 3;

const container = document.getElementById("labs-notices");
let shown;
let timer;

async function refresh() {
  const { ok, body } = document.hidden ? {} : await call("GET", "api/lab-notices");
  if (ok && shown !== JSON.stringify(body.items)) {
    shown = JSON.stringify(body.items);
    const urgentFirst = body.items.toSorted((a, b) => b.answers.length - a.answers.length);
    container.replaceChildren(...urgentFirst.slice(0, MOST_SHOWN).map(render));
    if (body.items.length > MOST_SHOWN) {
      const closeAll = () => call("DELETE", "api/lab-notices").then(refresh);
      container.lastChild.append(button(`${container.dataset.closeAll} (${body.items.length})`, closeAll));
    }
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, CALM_MS);
}

function render({ id, time, lab, message, answers }) {
  const notice = document.createElement("div");
  notice.className = "alert alert-info d-flex flex-wrap align-items-center gap-2 py-2";
  const text = document.createElement("span");
  text.className = "me-auto text-break";
  const when = new Date(time).toLocaleString(container.lang, { dateStyle: "short", timeStyle: "short" });
  text.textContent = [when, lab, message].filter(Boolean).join(" · ");

  async function reply(method, body) {
    const answer = await call(method, `api/lab-notices/${id}`, body);
    if (answer.ok) refresh();
    else text.textContent = answer.body.message;
  }
  const buttons = answers.map(({ answer, label }) => button(label, () => reply("POST", { answer })));
  notice.append(text, ...buttons, button(container.dataset.close, () => reply("DELETE")));
  return notice;
}

document.addEventListener("visibilitychange", refresh);
refresh();

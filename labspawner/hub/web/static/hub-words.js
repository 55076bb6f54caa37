// Puts what the hub's own scripts write on its pages into the reader's language.
import "./language.js";

const words = new Map(Object.entries(JSON.parse(document.querySelector("[data-hub-words]").dataset.hubWords)));

function translated(text) {
  for (const [english, ours] of words) {
    if (text === english) return ours;
    const [before, after] = english.split("{name}");
    if (after !== undefined && text.startsWith(before) && text.endsWith(after)) {
      return ours.replace("{name}", () => text.slice(before.length, -after.length));
    }
  }
  return text;
}

for (const element of document.querySelectorAll("#start, #stop-server-btn, #stop-server-status")) {
  new MutationObserver(() => {
    const text = translated(element.textContent);
    if (text !== element.textContent) element.textContent = text;
  }).observe(element, { childList: true });
}

const confirm = window.confirm.bind(window);
window.confirm = (question = "") => confirm(translated(String(question)));

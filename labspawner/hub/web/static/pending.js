// The hub's pages for a notebook that is starting, or is not running.
import { handleActions } from "./actions.js";
import { call, hubUrl, labPath } from "./api.js";
import { keepLive } from "./live.js";
import { showNotice } from "./notice.js";

const live = document.getElementById("labs-live");
const cancelButton = document.getElementById("labs-cancel");
const status = () => live.querySelector("[data-status]")?.dataset.status;

// The hub picks the page for each state, and goes on to where the reader was heading.
function reloadWhenNoLonger(shown) {
  live.addEventListener("labs:updated", function reload() {
    // With no status but some words, the cluster is out of reach.
    const isKnown = status() !== undefined || !live.firstElementChild;
    if (!isKnown || status() === shown) return;
    live.removeEventListener("labs:updated", reload);
    location.reload();
  });
}

function offerActions() {
  reloadWhenNoLonger(status() ?? "stopped");
  handleActions(keepLive(live));
  // Start is a link to the form, which is only for a browser that runs no scripts.
  live.addEventListener("click", (event) => event.target.closest("#start") && event.preventDefault());
  live.addEventListener("keydown", (event) => {
    if (event.key !== " " || event.target.id !== "start") return;
    event.preventDefault();
    event.target.click();
  });
}

function showFailure() {
  const title = document.getElementById("labs-title");
  document.title = document.title.replace(title.textContent, () => title.dataset.failed);
  title.textContent = title.dataset.failed;
  for (const each of document.querySelectorAll("[data-until-failure]")) each.remove();
  // The hub's script has put the cause in the log too, and opened that.
  const message = document.getElementById("progress-message");
  for (const each of document.querySelectorAll(".progress-log-event")) {
    if (each.textContent === message?.textContent) each.remove();
  }
  document.getElementById("progress-details")?.removeAttribute("open");
  offerActions();
}

// Nothing is polled until then, since a whole class may be on this page at once.
function awaitFailure(bar) {
  const check = () => {
    // To the hub a cancelled start is a failed one, but its reader is about to leave.
    if (!bar.className.includes("danger") || cancelButton.disabled) return;
    observer.disconnect();
    showFailure();
  };
  const observer = new MutationObserver(check);
  observer.observe(bar, { attributeFilter: ["class"] });
  observer.observe(cancelButton, { attributeFilter: ["disabled"] });
  check();
}

async function cancel() {
  const { lab, user, name } = cancelButton.dataset;
  cancelButton.disabled = true;
  const answer = await call("DELETE", labPath(lab, "notebooks", user, name));
  if (answer.ok) return location.assign(hubUrl("labs"));
  cancelButton.disabled = false;
  showNotice(document.getElementById("labs-notice"), "danger", answer.body);
}

if (cancelButton) {
  cancelButton.addEventListener("click", cancel);
  const bar = document.getElementById("progress-bar");
  if (bar) {
    bar.setAttribute("aria-labelledby", "labs-title");
    awaitFailure(bar);
  }
} else {
  offerActions();
}

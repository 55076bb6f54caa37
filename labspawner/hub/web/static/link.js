// Follows a link once its notebook has begun to start, or has finished stopping.

const live = document.getElementById("labs-live");
const state = () => live.querySelector("[data-picked] [data-state]")?.dataset.state;
const wasStopping = state() === "stopping";

function follow() {
  if (state() === "starting" || state() === "running" || (wasStopping && state() === "stopped")) {
    live.removeEventListener("labs:updated", follow);
    location.replace(live.dataset.source);
  }
}

live.addEventListener("labs:updated", follow);
follow();

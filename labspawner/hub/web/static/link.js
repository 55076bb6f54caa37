// Follows a link once its notebook has begun to start, or has finished stopping.

const live = document.getElementById("labs-live");
const state = () => live.querySelector("[data-picked] [data-state]")?.dataset.state;
const wasStopping = state() === "stopping";
const observer = new MutationObserver(follow);

function follow() {
  if (state() === "starting" || state() === "running" || (wasStopping && state() === "stopped")) {
    observer.disconnect();
    location.replace(live.dataset.source);
  }
}

observer.observe(live, { childList: true });
follow();

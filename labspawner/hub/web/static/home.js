// The notebooks in labs, on the hub's Home.
import "./page.js";

const live = document.getElementById("labs-live");
const defaultState = () => live.querySelector('[data-notebook="-"] [data-state]')?.dataset.state;
const isActive = (state) => ["starting", "running", "stopping"].includes(state);
const wasActive = isActive(defaultState());

// The hub's own buttons for the default server are drawn once.
live.addEventListener("labs:updated", () => {
  const state = defaultState();
  if (state && isActive(state) !== wasActive) location.reload();
});

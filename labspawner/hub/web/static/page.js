// What every one of our pages does.
import { handleActions } from "./actions.js";
import "./language.js";
import { keepLive } from "./live.js";
import { handleTables } from "./tables.js";
import { handleTimelines } from "./timeline.js";

const live = document.getElementById("labs-live");
if (live) {
  const refresh = keepLive(live);
  const act = handleActions(refresh);
  handleTables(refresh);
  if (document.getElementById("book")) handleTimelines(live, act);
  const uploads = document.getElementById("labs-uploads");
  if (uploads) import("./uploads.js").then(({ handleUploads }) => handleUploads(uploads, refresh));
}

// What is free changes with everyone's work, so it is polled apart: the rest is then seldom drawn.
const free = document.getElementById("labs-availability");
if (free) {
  const refresh = keepLive(free);
  live.addEventListener("labs:updated", () => live.querySelector("[data-busy]") || refresh());
}

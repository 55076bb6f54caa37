// What every one of our pages does.
import { handleActions } from "./actions.js";
import "./language.js";
import { keepLive } from "./live.js";

const live = document.getElementById("labs-live");
if (live) handleActions(keepLive(live));

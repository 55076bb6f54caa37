// The banner of a page that has lost the hub or the sign-in. What is live on it is greyed meanwhile.
import { reloadKeepingInput } from "./typed.js";

let lost = null;

// `what` is "offline", "signed-out", or null once the hub answers again.
export function showLost(what) {
  const banner = document.getElementById("labs-connection");
  if (what === lost || !banner) return;
  lost = what;
  document.body.classList.toggle("labs-stale", what !== null);
  banner.replaceChildren(...(what ? [document.getElementById(`labs-${what}`).content.cloneNode(true)] : []));
  banner.querySelector("[data-reload]")?.addEventListener("click", reloadKeepingInput);
}

export const lostMessage = () => document.getElementById(`labs-${lost ?? "offline"}`)?.content.querySelector("span").textContent;

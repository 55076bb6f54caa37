// The language switch. Without its cookie, the browser's own preference decides.
import { remember } from "./cookies.js";
import { reloadKeepingInput } from "./typed.js";

document.querySelector("[data-language]")?.addEventListener("change", ({ target }) => {
  remember("labspawner-language", target.value);
  // For JupyterLab, to which that cookie is not sent.
  localStorage.setItem("labspawner-language", target.value);
  reloadKeepingInput();
});

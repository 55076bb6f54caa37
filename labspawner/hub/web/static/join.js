// An invitation's code is in the link's fragment, and waits in this tab while its holder signs in.
import { call, hubUrl, labPath } from "./api.js";
import { showNotice } from "./notice.js";

const button = document.getElementById("labs-join");
const { lab, signIn } = button.dataset;
const key = `labspawner-invitation:${lab}`;

if (location.hash) sessionStorage.setItem(key, location.hash.slice(1));
history.replaceState(null, "", location.pathname);
if (signIn) location.replace(signIn);

button.addEventListener("click", async () => {
  const { ok, body } = await call("POST", labPath(lab, "join"), { code: sessionStorage.getItem(key) ?? "-" });
  if (ok && !body.note) return location.assign(hubUrl(`labs/${encodeURIComponent(lab)}`));
  showNotice(document.getElementById("labs-notice"), ok ? "info" : "danger", ok ? { message: body.note } : body);
});

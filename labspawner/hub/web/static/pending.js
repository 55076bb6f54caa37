// The cancel button on the hub's page for a server that is starting.

import { call, hubUrl, labPath } from "./api.js";
import { showNotice } from "./notice.js";

const button = document.getElementById("labs-cancel");

button.addEventListener("click", async () => {
  const { lab, user, name } = button.dataset;
  button.disabled = true;
  const answer = await call("DELETE", labPath(lab, "notebooks", user, name));
  button.disabled = false;
  if (answer.ok) location.assign(hubUrl("labs"));
  else showNotice(document.getElementById("labs-notice"), "danger", answer.body);
});

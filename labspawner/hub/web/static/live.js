// Keeps part of a page current. It polls, since a stream would take one of the browser's few
// connections to this origin from every JupyterLab tab.

import { request } from "./api.js";
import { morph } from "./morph.js";

const CALM_MS = 3000;
const BUSY_MS = 300;

// Returns a function that refreshes it now. After each change it fires `labs:updated`.
export function keepLive(container) {
  const calm = Number(container.dataset.every ?? CALM_MS);
  let timer;
  let latest = 0;
  let tag;

  async function refresh() {
    clearTimeout(timer);
    const mine = ++latest;
    const part = document.hidden ? null : await fetchPart(container.dataset.source ?? location.href, tag);
    if (mine !== latest) return;
    // What was left out, such as an open menu, must be fetched again.
    if (part) tag = update(container, part.html) ? part.tag : undefined;
    if (container.querySelector("[data-still]")) return;
    const isBusy = container.querySelector("[data-busy]") && !document.body.matches(".labs-stale");
    timer = setTimeout(refresh, isBusy ? BUSY_MS : calm);
  }

  for (const log of logsIn(container)) log.scrollTop = log.scrollHeight;
  document.addEventListener("visibilitychange", () => container.querySelector("[data-still]") || refresh());
  // A report is costly to make, and is left as it was loaded.
  if (!container.querySelector("[data-still]")) refresh();
  return refresh;
}

const logsIn = (container) => [...container.querySelectorAll("[data-follow]")];

function update(container, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  const row = focused?.closest("tr");
  // A log follows its end until the reader scrolls away from there.
  const scrolledUp = logsIn(container).filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight > 24);
  const isWhole = morph(container, fresh.content);
  for (const log of logsIn(container)) if (!scrolledUp.includes(log)) log.scrollTop = log.scrollHeight;
  container.dispatchEvent(new Event("labs:updated", { bubbles: true }));
  if (focused && focused !== document.activeElement) {
    // Not a button that sends something, since the key for the one that went may be on its way.
    const harmless = row?.isConnected ? [...row.querySelectorAll("a, button:not([data-method])")] : [];
    const nearest = harmless.findLast((each) => each.offsetParent);
    (focused.isConnected ? focused : nearest)?.focus({ preventScroll: true });
  }
  return isWhole;
}

// Null if it is unchanged since the answer with this tag, or cannot be had.
async function fetchPart(source, tag) {
  const url = new URL(source, location.href);
  url.searchParams.set("part", "live");
  const response = await request(url, { headers: tag && { "If-None-Match": tag } });
  const html = response?.ok ? await response.text().catch(() => null) : null;
  return html === null ? null : { html, tag: response.headers.get("ETag") };
}

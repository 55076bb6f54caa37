// Keeps part of a page current. It polls, since a stream would take one of the browser's few
// connections to this origin from every JupyterLab tab.

import { request } from "./api.js";

const CALM_MS = 3000;
const BUSY_MS = 300;

export function keepLive(container) {
  const rendered = new WeakMap([...container.children].map((part) => [part, part.outerHTML]));
  let timer;
  let latest = 0;
  let tag;

  async function refresh() {
    clearTimeout(timer);
    const mine = ++latest;
    const part = document.hidden ? null : await fetchPart(container.dataset.source ?? location.href, tag);
    if (mine !== latest) return;
    if (part) {
      tag = part.tag;
      update(part.html);
    }
    if (container.querySelector("[data-still]")) return;
    timer = setTimeout(refresh, container.querySelector("[data-busy]") ? BUSY_MS : CALM_MS);
  }

  // Only the parts that changed are replaced, so that focus and open details stay.
  function update(html) {
    const fresh = document.createElement("template");
    fresh.innerHTML = html;
    const current = new Map([...container.children].map((part) => [part.dataset.key, part]));
    [...fresh.content.children].forEach((part, index) => {
      const old = current.get(part.dataset.key);
      current.delete(part.dataset.key);
      if (old && rendered.get(old) === part.outerHTML) return;
      // An open menu is left as it is until it closes, so the change must be fetched again.
      if (old?.querySelector(".dropdown-menu.show")) {
        tag = undefined;
        return;
      }
      rendered.set(part, part.outerHTML);
      if (old) replaceKeepingFocus(old, part);
      else container.insertBefore(part, container.children[index] ?? null);
    });
    for (const gone of current.values()) gone.remove();
  }

  document.addEventListener("visibilitychange", refresh);
  // A report is costly to make, and is left as it was loaded.
  if (!container.querySelector("[data-still]")) refresh();
  return refresh;
}

// Null if it is unchanged since the answer with this tag, or cannot be had.
async function fetchPart(source, tag) {
  const url = new URL(source, location.href);
  url.searchParams.set("part", "live");
  try {
    const response = await request(url, { headers: tag && { "If-None-Match": tag } });
    if (!response?.ok) return null;
    return { html: await response.text(), tag: response.headers.get("ETag") };
  } catch {
    return null;
  }
}

function replaceKeepingFocus(old, part) {
  const controls = (root) => [...root.querySelectorAll("a, button, select, summary")];
  const focused = controls(old).indexOf(document.activeElement);
  old.replaceWith(part);
  if (focused >= 0) (controls(part)[focused] ?? controls(part).at(-1))?.focus();
}


// Tables: searching, sorting and paging without leaving the page, and the ticks of their rows.
// The hub does the work, from the address. table.html writes what is read here.

const TYPING_MS = 200;

export const ticked = (table) => [...table.querySelectorAll("[data-tick]:checked")];

// The ticked rows to which an action applies, each with its name and its request.
export const targetsOf = (button) =>
  ticked(button.closest("[data-table]"))
    .map((box) => ({ box, name: box.dataset.tick, request: JSON.parse(box.dataset.requests)[button.dataset.bulk] }))
    .filter((each) => each.request);

export function showTicks() {
  for (const table of document.querySelectorAll("[data-table]")) {
    const [some, all] = [ticked(table).length, table.querySelectorAll("[data-tick]").length];
    const everything = table.querySelector("[data-tick-all]");
    if (everything) Object.assign(everything, { checked: some > 0 && some === all, indeterminate: some > 0 && some < all });
    for (const button of table.querySelectorAll("[data-bulk]")) {
      const count = targetsOf(button).length;
      button.hidden = count === 0;
      button.querySelector("[data-count]").textContent = `(${count})`;
    }
  }
}

export function handleTables(refresh) {
  let timer;

  // The search is what its box holds now, since a link may be older than the latest key.
  function go(address, form) {
    clearTimeout(timer);
    const url = new URL(address);
    const words = form?.elements.search.value ?? "";
    if (words !== (url.searchParams.get("search") ?? "")) url.searchParams.delete("page");
    if (words) url.searchParams.set("search", words);
    else url.searchParams.delete("search");
    history.replaceState(null, "", url);
    return refresh();
  }

  const search = (form) => go(location.href, form);

  document.addEventListener("click", async (event) => {
    const link = event.target.closest("a[data-view]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const table = link.closest("[data-table]");
    const isPaging = link.dataset.view === "page";
    await go(link.href, table.querySelector("[data-search]"));
    if (isPaging) table.scrollIntoView({ block: "start" });
  });
  document.addEventListener("input", ({ target }) => {
    if (!target.form?.matches("[data-search]")) return;
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_MS, target.form);
  });
  document.addEventListener("submit", (event) => {
    if (!event.target.matches("[data-search]")) return;
    event.preventDefault();
    search(event.target);
  });
  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-tick-all]")) {
      for (const box of target.closest("[data-table]").querySelectorAll("[data-tick]")) box.checked = target.checked;
    }
    showTicks();
  });
  document.addEventListener("labs:updated", showTicks);
  showTicks();
}

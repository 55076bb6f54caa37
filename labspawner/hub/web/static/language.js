// The language switch. Without its cookie, the browser's own preference decides.
const YEAR_SECONDS = 365 * 24 * 3600;

document.querySelector("[data-language]")?.addEventListener("change", ({ target }) => {
  const scope = `path=${window.jhdata.base_url}; max-age=${YEAR_SECONDS}; samesite=lax`;
  document.cookie = `labspawner-language=${target.value}; ${scope}`;
  location.reload();
});

// A reader's preferences, which the hub reads from cookies.
const YEAR_SECONDS = 365 * 24 * 3600;

export function remember(name, value) {
  document.cookie = `${name}=${value}; path=${window.jhdata.base_url}; max-age=${YEAR_SECONDS}; samesite=lax`;
}

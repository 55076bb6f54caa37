// Calls to the hub. A failure of any kind comes back as a body with a message.
import { lostMessage, showLost } from "./connection.js";

const POLL_DEADLINE_MS = 20000;

export const hubUrl = (path) => window.jhdata.base_url + path;

export const labPath = (...parts) => ["api/labs", ...parts.map(encodeURIComponent)].join("/");

// The path with these parameters, beside any that it has.
export function withQuery(path, parameters) {
  const [address, own] = path.split("?");
  return `${address}?${new URLSearchParams([...new URLSearchParams(own), ...parameters])}`;
}

// Leaving a page cancels its requests, which is no sign of a lost hub.
let isLeaving = false;
window.addEventListener("beforeunload", () => {
  isLeaving = true;
  // A download, or a declined question, leaves the page where it is.
  setTimeout(() => (isLeaving = false), 5000);
});

const send = (url, { method = "GET", body, headers } = {}) =>
  fetch(url, {
    method,
    headers: { "X-XSRFToken": window.jhdata.xsrf_token, "Content-Type": "application/json", ...headers },
    body: body === undefined ? undefined : JSON.stringify(body),
    // The way to the sign-in may lead to another origin.
    redirect: "manual",
    // A change may rightly take long, as a stop does.
    signal: method === "GET" ? AbortSignal.timeout(POLL_DEADLINE_MS) : undefined,
  });

// What a response shows to be lost, if anything.
async function lostIn({ type, status, headers }) {
  if (type === "opaqueredirect" || status === 401) return "signed-out";
  if (status === 403) return (await send(hubUrl("api/user"))).status === 403 ? "signed-out" : null;
  if (status !== 404 && status < 500) return null;
  // A proxy answers for a missing hub with a page of its own, or with JSON that does not say when
  // to try again. Our 503, for a cluster that cannot be seen, does say.
  const isRefusal = headers.get("Content-Type")?.includes("json") && (status <= 500 || headers.has("Retry-After"));
  return isRefusal ? null : "offline";
}

// The response, or null if the hub or the sign-in is lost.
export async function request(url, options) {
  let response;
  let lost = "offline";
  try {
    response = await send(url, options);
    lost = await lostIn(response);
  } catch {
    if (isLeaving) return null;
  }
  // A fault is for its caller to tell, and is no sign that all is well again.
  if (lost || response.status !== 500) showLost(lost);
  return lost ? null : response;
}

export async function call(method, path, body) {
  const response = await request(hubUrl(path), { method, body });
  try {
    return { ok: response.ok, body: response.status === 204 ? {} : await response.json() };
  } catch {
    return { ok: false, body: { message: lostMessage() } };
  }
}

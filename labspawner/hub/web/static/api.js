// Calls to the hub. A failure of any kind comes back as a body with a message.

export const hubUrl = (path) => window.jhdata.base_url + path;

export const labPath = (...parts) => ["api/labs", ...parts.map(encodeURIComponent)].join("/");

export const request = (url, { method = "GET", body, headers } = {}) =>
  fetch(url, {
    method,
    headers: { "X-XSRFToken": window.jhdata.xsrf_token, "Content-Type": "application/json", ...headers },
    body: body === undefined ? undefined : JSON.stringify(body),
  });

export async function call(method, path, body) {
  try {
    const response = await request(hubUrl(path), { method, body });
    return { ok: response.ok, body: response.status === 204 ? {} : await response.json() };
  } catch {
    const message = document.getElementById("labs-offline")?.content.textContent;
    return { ok: false, body: { message } };
  }
}

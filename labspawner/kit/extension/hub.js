// Calls to the hub's REST API, through this notebook's own server.

// What the server answers in place of 200, so that the hub's proxy counts no activity.
const OK_BUT_NO_ACTIVITY = 300;
const NOT_MODIFIED = 304;

export class Hub {
  constructor(jupyter, settings, labLanguage) {
    this.connection = jupyter.services.ServerConnection;
    this.settings = settings;
    const option = (name) => jupyter.coreutils.PageConfig.getOption(name);
    this.origin = new URL(option("hubHost") || "/", location.href).origin;
    this.prefix = option("hubPrefix");
    // A language pack, then the switch on the hub's pages, then the browser.
    const chosen = labLanguage && labLanguage !== "en" ? labLanguage : localStorage.getItem("labspawner-language");
    this.language = chosen ? { "Accept-Language": chosen.replace("_", "-") } : {};
    this.headers = { ...this.language, "Time-Zone": Intl.DateTimeFormat().resolvedOptions().timeZone ?? "" };
  }

  // A page of the hub, by its path.
  url(path) {
    return this.origin + path;
  }

  // Never throws. `status` is 0 if nothing answered, and `body` is {} unless the answer is JSON.
  async call(method, path, { body, etag } = {}) {
    const headers = { ...this.headers, ...(etag && { "If-None-Match": etag }) };
    const request = { method, headers, body: body && JSON.stringify(body), redirect: "manual" };
    try {
      const response = await this.connection.makeRequest(`${this.settings.baseUrl}labspawner/api/${path}`, request, this.settings);
      const { status } = response;
      const text = await response.text();
      const isUnchanged = status === NOT_MODIFIED;
      const ok = response.ok || status === OK_BUT_NO_ACTIVITY || isUnchanged;
      return { ok, status, isUnchanged, text, body: objectIn(text), etag: response.headers.get("Etag") };
    } catch {
      return { ok: false, status: 0, body: {} };
    }
  }

  // Straight to the hub, for when this notebook's server has gone.
  async ending(ticket) {
    try {
      const response = await fetch(this.url(`${this.prefix}lab-ending`), { method: "POST", body: ticket, headers: this.language, credentials: "omit" });
      return objectIn(await response.text());
    } catch {
      return {};
    }
  }
}

function objectIn(text) {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

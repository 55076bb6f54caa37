// Where the notebook form leads: the hub's pages for a server, and back to the link that brought someone here.
import { hubUrl } from "./api.js";

// As the hub writes a name in addresses.
const escaped = (user) =>
  encodeURIComponent(user)
    .replace(/[!'()*]/g, (each) => `%${each.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%40", "@");

export class SpawnAddresses {
  constructor(form, user, nameField) {
    Object.assign(this, { user, nameField });
    // The form's address is /hub/spawn[/user[/name]].
    this.action = new URL(form.getAttribute("action"), location.href);
    this.nameInAddress = this.action.pathname.slice(hubUrl("spawn/").length).split("/")[1];
    this.next = this.action.searchParams.get("next") ?? new URLSearchParams(location.search).get("next");
  }

  get name() {
    return this.nameInAddress ? decodeURIComponent(this.nameInAddress) : (this.nameField?.value.trim() ?? "");
  }

  get progress() {
    return this.withNext("spawn-pending");
  }

  get spawn() {
    return this.withNext("spawn", this.action.search);
  }

  // The page that waits for the notebook's turn and then follows the link, if there is a link.
  get waitingForLink() {
    const to = this.user === window.jhdata.user ? this.linkIntoServer()?.to : undefined;
    return to === undefined ? null : hubUrl(`lab-link?${new URLSearchParams({ to, notebook: this.name || "-" })}`);
  }

  // A link that brought someone here leads into their default server, whatever name they then type.
  linkIntoServer() {
    const [, origin = "", path] = this.next?.match(/^(https?:\/\/[^/]+)?(\/.*)$/) ?? [];
    // The hub's page for a server that is not running gives the address under its own prefix.
    const prefix = [`${window.jhdata.prefix}user/`, hubUrl("user/")].find((each) => path?.startsWith(each));
    if (!prefix) return null;
    const [, owner, rest] = path.slice(prefix.length).match(/^([^/?#]*)\/?(.*)$/);
    if (owner !== escaped(this.user)) return null;
    const name = this.name && `${encodeURIComponent(this.name)}/`;
    const mayHaveName = this.nameInAddress || prefix === hubUrl("user/");
    const to = mayHaveName && rest.startsWith(name) ? rest.slice(name.length) : rest;
    return { to, url: `${origin}${window.jhdata.prefix}user/${owner}/${name}${to}` };
  }

  withNext(page, search = "") {
    const address = hubUrl([page, this.user, this.name].filter(Boolean).map(encodeURIComponent).join("/"));
    const query = new URLSearchParams(search);
    const isNameTyped = !this.nameInAddress && this.name;
    if (this.next) query.set("next", (isNameTyped && this.linkIntoServer()?.url) || this.next);
    return String(query) ? `${address}?${query}` : address;
  }
}

// The launch form: a verdict as the person types, and a launch that leaves nothing if refused.

import { dialogNamed } from "./actions.js";
import { call, hubUrl, labPath } from "./api.js";
import { Fields } from "./fields.js";
import "./language.js";
import { clearNotice, showNotice } from "./notice.js";
import { VolumeList } from "./volumes.js";

const TYPING_MS = 200;
const PREPARING_MS = 500;
const CALM_MS = 5000;
const NAME = /^(?=.{1,30}$)[a-z][a-z0-9]*(-[a-z0-9]+)*$/;

const root = document.getElementById("labs-form");
const form = root.closest("form");
const verdict = document.getElementById("labs-verdict");
const fields = new Fields(root);
const volumes = new VolumeList(document.getElementById("labs-volumes"));
const user = root.dataset.user;
// As the hub writes it in addresses.
const escapedUser = encodeURIComponent(user)
  .replace(/[!'()*]/g, (each) => `%${each.charCodeAt(0).toString(16).toUpperCase()}`)
  .replaceAll("%40", "@");
const isEditing = "editing" in form.dataset;
// The form's address is /hub/spawn[/user[/name]].
const formAddress = new URL(form.getAttribute("action"), location.href);
const nameInAddress = formAddress.pathname.slice(hubUrl("spawn/").length).split("/")[1];
const next = formAddress.searchParams.get("next") ?? new URLSearchParams(location.search).get("next");

let timer;
let latest = 0;

const notebookName = () =>
  nameInAddress ? decodeURIComponent(nameInAddress) : (fields.get("name")?.value.trim() ?? "");

const labPage = () => hubUrl(`labs/${encodeURIComponent(fields.lab)}`);
const serverPath = (page) => hubUrl([page, user, notebookName()].filter(Boolean).map(encodeURIComponent).join("/"));

// A link that brought someone here leads into their default server, whatever name they then type.
function linkIntoServer() {
  const [, origin = "", path] = next?.match(/^(https?:\/\/[^/]+)?(\/.*)$/) ?? [];
  // The hub's page for a server that is not running gives the address under its own prefix.
  const prefix = [`${window.jhdata.prefix}user/`, hubUrl("user/")].find((each) => path?.startsWith(each));
  if (!prefix) return null;
  const [, owner, rest] = path.slice(prefix.length).match(/^([^/?#]*)\/?(.*)$/);
  if (owner !== escapedUser) return null;
  const name = notebookName() && `${encodeURIComponent(notebookName())}/`;
  const mayHaveName = nameInAddress || prefix === hubUrl("user/");
  const to = mayHaveName && rest.startsWith(name) ? rest.slice(name.length) : rest;
  return { to, url: `${origin}${window.jhdata.prefix}user/${owner}/${name}${to}` };
}

function withNext(address, search = "") {
  const query = new URLSearchParams(search);
  const isNameTyped = !nameInAddress && notebookName();
  if (next) query.set("next", (isNameTyped && linkIntoServer()?.url) || next);
  return String(query) ? `${address}?${query}` : address;
}

function pageToWaitOn() {
  const to = user === window.jhdata.user ? linkIntoServer()?.to : undefined;
  if (to === undefined) return labPage();
  return hubUrl(`lab-link?${new URLSearchParams({ to, notebook: notebookName() || "-" })}`);
}

// The site's form can bring a button of its own.
const startButton = () => [...form.querySelectorAll("[type=submit]")].find((each) => !root.contains(each));

async function chosenOptions() {
  await volumes.showLab(fields.lab, fields.labDefaults.volumes ?? []);
  const mounts = volumes.options();
  // The lab's own are left out, so that a change to them reaches this notebook.
  const isOwnChoice = written(mounts) !== written(fields.labDefaults.volumes ?? []);
  return { ...fields.options(), ...(isOwnChoice ? { volumes: mounts } : {}) };
}

const written = (mounts) =>
  JSON.stringify(mounts.map((each) => [each.name, each.mount_path ?? "", Boolean(each.read_only)]).sort());

function showLink() {
  const query = fields.forLink();
  for (const volume of volumes.forLink()) query.append("volume", volume);
  fields.get("link").href = `${labPage()}/launch?${query}`;
}

function send(route, options) {
  // A fix can name another lab.
  const lab = options.lab ?? fields.lab;
  const path = `${labPath(lab, route)}?${new URLSearchParams({ user })}`;
  // With the lab in it, a form left at its defaults does not mean "as saved".
  return call("POST", path, { ...options, lab, name: notebookName() });
}

function checkIn(milliseconds) {
  clearTimeout(timer);
  latest += 1;
  timer = setTimeout(check, milliseconds);
}

async function check() {
  if (!fields.lab) return clearNotice(verdict);
  if (document.hidden) return checkIn(CALM_MS);
  const mine = latest;
  const { ok, body } = await send("check", await chosenOptions());
  if (mine !== latest) return;
  if (ok) fields.showCheck(body);
  fields.showWhatApplies();
  showLink();
  showNotice(verdict, body.fits && !body.warnings.length ? "success" : "warning", body, launch, takeOffer);
  checkIn(body.reasons?.some(({ code }) => code === "lab_not_ready") ? PREPARING_MS : CALM_MS);
}

async function launch(options) {
  clearTimeout(timer);
  latest += 1;
  const button = startButton();
  button.disabled = true;
  const { ok, body } = await send("notebooks", options);
  button.disabled = false;
  if (ok && body.state === "waiting") {
    location.assign(pageToWaitOn());
  } else if (ok) {
    location.assign(withNext(serverPath("spawn-pending")));
  } else {
    showNotice(verdict, "danger", body, launch, takeOffer);
    verdict.scrollIntoView({ block: "nearest" });
  }
}

async function takeOffer(kind) {
  const options = await chosenOptions();
  if (kind === "wait") return launch({ ...options, wait: true });
  const { ok, body } = await send("ask", options);
  showNotice(fields.get("asked"), ok ? "info" : "danger", body);
}

async function runAsJob() {
  const request = { method: "POST", path: labPath(fields.lab, "jobs"), body: await chosenOptions() };
  const values = { workspace_of: fields.hasWorkspace ? notebookName() || "-" : "" };
  dialogNamed("run-job").open({ request, values, done: () => location.assign(`${labPage()}?tab=jobs`) });
}

async function saveAsDefaults() {
  // An empty field shows the present default, and so keeps it.
  const options = { ...(await call("GET", labPath(fields.lab))).body.defaults, ...(await chosenOptions()) };
  const { ok, body } = await call("PUT", labPath(fields.lab, "defaults"), options);
  if (ok) location.assign(`${labPage()}?tab=settings`);
  else showNotice(fields.get("asked"), "danger", body);
}

async function save(options) {
  clearTimeout(timer);
  latest += 1;
  const { ok, body } = await call("PATCH", labPath(fields.lab, "notebooks", user, notebookName() || "-"), options);
  if (ok) location.assign(labPage());
  else showNotice(verdict, "danger", body, launch);
}

function changed(event) {
  if (event?.target.closest?.(".modal")) return;
  if (event?.target === fields.get("lab")) fields.prefill(Object.entries(fields.labDefaults.fields));
  fields.get("as-defaults").hidden = !fields.get("lab").selectedOptions[0]?.matches("[data-owned]");
  fields.showWhatApplies();
  checkIn(event ? TYPING_MS : 0);
}

function submitted(event) {
  if (event.target !== form) return;
  if (fields.lab) {
    event.preventDefault();
    event.stopPropagation();
    chosenOptions().then(event.submitter?.matches("[data-save]") ? save : launch);
  } else if (!nameInAddress) {
    form.action = withNext(serverPath("spawn"), formAddress.search);
    if (!notebookName() || NAME.test(notebookName())) return;
    // The hub's own answer would be a bare error page.
    event.preventDefault();
    event.stopPropagation();
    showNotice(verdict, "danger", { message: fields.get("name").dataset.rule });
  }
}

// Enter presses the form's first button, and does nothing if that is the site's, which is disabled.
function submitOnEnter(event) {
  const isInField = event.target.matches("input") && !event.target.closest(".modal");
  if (event.key !== "Enter" || !isInField || !fields.lab) return;
  event.preventDefault();
  startButton().click();
}

function labCreated({ name }) {
  fields.get("lab").prepend(new Option(name, name, true, true));
  fields.get("lab").value = name;
  fields.get("first")?.remove();
  changed();
}

function createLab() {
  const body = user === window.jhdata.user ? undefined : { owner: user };
  dialogNamed("create-lab").open({ request: { method: "POST", path: labPath(), body }, done: labCreated });
}

// On the hub's own page only the fragment prefills, since a query there starts a server.
const link = new URLSearchParams(location.hash.slice(1) || ("queryPrefills" in form.dataset ? location.search : ""));
const savedLab = fields.lab;
fields.prefill(link);
// A fragment with none of our fields is a link made by the site's own form.
const isSiteLink = location.hash.includes("=") && ![...link.keys()].some((name) => name === "volume" || fields.has(name));
if (isSiteLink && fields.siteForm && fields.get("lab").querySelector("[value='']")) fields.prefill([["lab", ""]]);
const saved = fields.lab === savedLab ? JSON.parse(root.dataset.saved) : [];
fields.prefill(Object.entries(fields.labDefaults.fields).filter(([name]) => !link.has(name) && !saved.includes(name)));
if (link.has("volume")) volumes.prefill(link.getAll("volume"));
else if (fields.lab !== savedLab) volumes.chosen = null;
if (isEditing) {
  fields.get("lab").disabled = true;
  fields.get("create")?.remove();
} else if (!nameInAddress) {
  fields.get("name-field")?.removeAttribute("hidden");
}
if (root.lang !== "en" && form.id === "spawn_form") startButton()?.replaceChildren(root.dataset.start);
root.addEventListener("input", changed);
root.addEventListener("keydown", submitOnEnter);
// Captured, so that the hub's own handler does not swap the button for an endless spinner.
document.addEventListener("submit", submitted, true);
fields.get("create")?.addEventListener("click", createLab);
fields.get("as-defaults").addEventListener("click", saveAsDefaults);
fields.get("job").addEventListener("click", runAsJob);
changed();

// The launch form's list of data volumes: those of the chosen lab, and new ones.
import { call, labPath } from "./api.js";
import { spelledOut } from "./fields.js";
import { kept } from "./typed.js";

const HOME = "/home/jovyan";
const USUAL_SIZE = "10 GiB";

export class VolumeList {
  constructor(element) {
    this.element = element;
    this.list = element.querySelector("ul");
    this.chosen = JSON.parse(element.dataset.chosen)?.filter((each) => typeof each?.name === "string");
    this.rows = [];
    this.takenNames = [];
    this.loading = Promise.resolve();
    element.querySelector("[data-add-volume]").addEventListener("click", () => this.add({}, { size: USUAL_SIZE }).name.focus());
    element.addEventListener("input", () => this.rows.forEach(showWhatApplies));
    // The rows are made here, so a reload cannot restore them as it does other controls.
    this.kept = kept?.volumes;
    document.addEventListener("labs:leaving", ({ detail }) => {
      detail.volumes = { lab: this.lab, mounts: this.rows.filter((row) => row.mounted.checked).map(mountOf) };
    });
  }

  // From a link: "name", "name:path" or "name:path:ro", or "" for none. A new one's size is "name:size".
  prefill(written, sizes) {
    this.chosen = written.filter(Boolean).map((each) => {
      const [name, mount_path] = each.replace(/:ro$/, "").split(":");
      const size = sizes.find((sized) => sized.startsWith(`${name}:`))?.slice(name.length + 1);
      return { name, mount_path, read_only: each.endsWith(":ro"), size };
    });
  }

  // Resolves once the list is that lab's.
  showLab(lab, defaults) {
    if (lab !== this.lab) {
      // What was chosen belongs to the lab that the form opened with.
      const chosen = (this.kept?.lab === lab && this.kept.mounts) || (this.lab === undefined && this.chosen) || defaults;
      this.lab = lab;
      this.loading = this.load(lab, chosen);
    }
    return this.loading;
  }

  async load(lab, chosen) {
    const answer = lab ? await call("GET", labPath(lab, "volumes")) : { body: {} };
    if (lab !== this.lab) return;
    const all = answer.body.items ?? [];
    const volumes = all.filter(({ kind }) => kind === "data");
    this.takenNames = all.flatMap(({ name, label }) => [name, label]);
    this.rows = [];
    this.list.replaceChildren();
    for (const volume of volumes) this.add(volume, chosen.find(({ name }) => name === volume.name));
    // One that is gone stays listed, so that the check can say so.
    for (const mount of chosen.filter(({ name }) => !volumes.some((each) => each.name === name))) {
      this.add(mount.size ? {} : { name: mount.name }, mount);
    }
  }

  add(volume, mount) {
    const item = this.element.querySelector("template").content.firstElementChild.cloneNode(true);
    const row = Object.fromEntries([...item.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));
    Object.assign(row, { isNew: !volume.name, isLocked: volume.read_only });
    item.querySelector("[data-title]").textContent = volume.name;
    item.querySelector(row.isNew ? "[data-existing]" : "[data-new]").remove();
    row.remove.hidden = !row.isNew;
    row.remove.addEventListener("click", () => {
      item.remove();
      this.rows.splice(this.rows.indexOf(row), 1);
      this.element.querySelector("[data-add-volume]").focus();
      this.element.dispatchEvent(new Event("input", { bubbles: true }));
    });
    row.name.value = volume.name ?? mount.name ?? "";
    row.mounted.dataset.says = row.name.value;
    row.size.value = spelledOut(String(mount?.size ?? ""));
    row.mounted.checked = Boolean(mount);
    row.path.value = mount?.mount_path ?? "";
    row.read_only.checked = Boolean(row.isLocked || mount?.read_only);
    showWhatApplies(row);
    this.list.append(item);
    this.rows.push(row);
    return row;
  }

  get mounted() {
    return this.rows.filter((row) => row.mounted.checked && row.name.value.trim());
  }

  options() {
    return this.mounted.map(mountOf);
  }

  // The hub would mount a volume of a taken name, and never hear of a row that has none.
  refusal({ isFinal }) {
    const { taken, nameless } = this.element.dataset;
    const reasons = this.rows.flatMap(({ isNew, name }, index) => {
      const given = name.value.trim();
      const problem = isNew && (given ? this.takenNames.includes(given) && taken : isFinal && nameless);
      return problem ? [{ field: `new-volume.${index}`, problem, message: "", labelled: problem }] : [];
    });
    return reasons.length ? { message: "", reasons } : undefined;
  }

  // The control for a key such as "volumes.0.name".
  control(key) {
    if (key.startsWith("new-volume.")) return this.rows[key.split(".")[1]].name;
    const [, index, part] = key.match(/^volumes\.(\d+)\.?(.*)$/) ?? [];
    const row = this.mounted[index];
    if (!row) return undefined;
    if (part === "mount_path") return row.path;
    if (!row.isNew) return row.mounted;
    return part === "size" ? row.size : row.name;
  }

  // A link that says nothing of volumes gets the lab's `usual` ones.
  forLink(usual) {
    if (this.rows.length && usual.length && !this.mounted.length) return [["volume", ""]];
    return this.options().flatMap(({ name, mount_path = "", read_only, size }) => [
      ["volume", `${name}:${mount_path}${read_only ? ":ro" : ""}`.replace(/:$/, "")],
      ...(size ? [["volume_size", `${name}:${size}`]] : []),
    ]);
  }
}

const mountOf = (row) => ({
  name: row.name.value.trim(),
  mount_path: row.path.value.trim() || undefined,
  read_only: row.read_only.checked && !row.isLocked,
  size: row.isNew ? row.size.value : undefined,
});

function showWhatApplies(row) {
  row.path.placeholder = `${HOME}/${row.name.value.trim()}`;
  row.path.disabled = !row.mounted.checked;
  row.read_only.disabled = !row.mounted.checked || row.isLocked;
}

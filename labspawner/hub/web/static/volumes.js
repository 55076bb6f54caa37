// The launch form's list of data volumes: those of the chosen lab, and new ones.
import { call, labPath } from "./api.js";

const HOME = "/home/jovyan";

export class VolumeList {
  constructor(element) {
    this.element = element;
    this.list = element.querySelector("ul");
    this.chosen = JSON.parse(element.dataset.chosen)?.filter((each) => typeof each?.name === "string");
    this.rows = [];
    this.loading = Promise.resolve();
    element.querySelector("[data-add-volume]").addEventListener("click", () => this.add({}, { size: "10Gi" }).name.focus());
    element.addEventListener("input", () => this.rows.forEach(showWhatApplies));
  }

  // From a link: "name", "name:path" or "name:path:ro".
  prefill(written) {
    this.chosen = written.map((each) => {
      const [name, mount_path] = each.replace(/:ro$/, "").split(":");
      return { name, mount_path, read_only: each.endsWith(":ro") };
    });
  }

  // Resolves once the list is that lab's.
  showLab(lab, defaults) {
    if (lab !== this.lab) {
      // What was chosen belongs to the lab that the form opened with.
      const chosen = (this.lab === undefined && this.chosen) || defaults;
      this.lab = lab;
      this.loading = this.load(lab, chosen);
    }
    return this.loading;
  }

  async load(lab, chosen) {
    const answer = lab ? await call("GET", labPath(lab, "volumes")) : { body: {} };
    if (lab !== this.lab) return;
    const volumes = (answer.body.items ?? []).filter(({ kind }) => kind === "data");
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
    row.name.value = volume.name ?? mount.name ?? "";
    row.size.value = mount?.size ?? "";
    row.mounted.checked = Boolean(mount);
    row.path.value = mount?.mount_path ?? "";
    row.read_only.checked = Boolean(row.isLocked || mount?.read_only);
    showWhatApplies(row);
    this.list.append(item);
    this.rows.push(row);
    return row;
  }

  options() {
    return this.rows
      .filter((row) => row.mounted.checked && row.name.value.trim())
      .map((row) => ({
        name: row.name.value.trim(),
        mount_path: row.path.value.trim() || undefined,
        read_only: row.read_only.checked && !row.isLocked,
        size: row.isNew ? row.size.value : undefined,
      }));
  }

  forLink() {
    return this.options().map(({ name, mount_path = "", read_only }) =>
      `${name}:${mount_path}${read_only ? ":ro" : ""}`.replace(/:$/, ""),
    );
  }
}

function showWhatApplies(row) {
  row.path.placeholder = `${HOME}/${row.name.value.trim()}`;
  row.path.disabled = !row.mounted.checked;
  row.read_only.disabled = !row.mounted.checked || row.isLocked;
}

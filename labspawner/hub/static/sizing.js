// The dialogs that choose a lab's size.

import { call, labPath } from "./api.js";
import { Dialog } from "./dialog.js";

export class SizeDialog extends Dialog {
  constructor(id) {
    super(id);
    this.amounts = [...this.element.querySelectorAll("[data-resource]")];
    this.field("size").addEventListener("change", () => this.showSize());
    this.showSize();
  }

  showSize() {
    const size = this.field("size");
    this.element.querySelector("[data-custom]").hidden = size.value !== "";
    this.element.querySelector("[data-size-hint]").textContent = size.selectedOptions[0]?.dataset.hint;
  }

  setSize(size, budget) {
    this.field("size").value = size;
    if (this.field("size").selectedIndex < 0) this.field("size").value = "";
    for (const input of this.amounts) input.value = budget[input.dataset.resource];
    this.showSize();
  }

  sizing() {
    if (this.field("size").value) return { size: this.field("size").value };
    const given = this.amounts.filter((input) => input.value.trim());
    return { resources: Object.fromEntries(given.map((input) => [input.dataset.resource, input.value])) };
  }
}

let creator;

export function createLab(done) {
  creator ??= new SizeDialog("create-lab");
  creator.field("name").value = "";
  creator.open({
    read: () => ({
      name: creator.field("name").value.trim(),
      tenant: creator.field("tenant")?.value,
      ...creator.sizing(),
    }),
    send: (body) => call("POST", labPath(), body),
    done,
  });
}

// The dialogs that choose a lab's size, from those that its tenant allows.
import { Dialog } from "./dialog.js";

export class SizeDialog extends Dialog {
  constructor(element) {
    super(element);
    this.amounts = [...element.querySelectorAll("[data-amount]")];
    this.sizes = [...this.field("size").options];
    this.field("tenant")?.addEventListener("change", ({ target }) => this.offer(target.value));
  }

  fill({ tenant, size, budget }) {
    super.fill({});
    this.offer(tenant ?? this.field("tenant").value, size);
    if (budget) for (const input of this.amounts) input.value = budget[input.dataset.amount];
  }

  offer(tenant, current) {
    const offers = [...this.element.querySelectorAll("template[data-tenant]")];
    const offer = offers.find((each) => each.dataset.tenant === tenant)?.dataset;
    const shown = this.sizes.filter(({ value }) => !offer || JSON.parse(offer.sizes).includes(value));
    const size = this.field("size");
    size.replaceChildren(...shown);
    size.value = current ?? offer.usual;
    if (size.selectedIndex < 0) size.selectedIndex = shown.length - 1;
  }

  showWhatApplies() {
    const size = this.field("size");
    this.element.querySelector("[data-custom]").hidden = size.value !== "";
    const { hint, warning } = size.selectedOptions[0]?.dataset ?? {};
    this.element.querySelector("[data-size-hint]").textContent = hint;
    this.element.querySelector("[data-size-warning]").textContent = warning;
  }

  controlFor(key) {
    return this.amounts.find((input) => key === `resources.${input.dataset.amount}`) ?? super.controlFor(key);
  }

  read() {
    if (this.field("size").value) return super.read();
    const given = this.amounts.filter((input) => input.value.trim());
    return { ...super.read(), resources: Object.fromEntries(given.map((input) => [input.dataset.amount, input.value])) };
  }
}

// The hardware cards. They are a face on three fields: a card fills them in, and they choose the card.
import { unfold } from "./folds.js";

const UNITS = { m: 1, g: 1024, t: 1024 ** 2 };
// Until the first check has said what suits the lab.
const USUAL_SHARE = "4 GiB";

function inMib(text) {
  const [, number, unit = "m"] = text.toLowerCase().match(/^([\d.,]+) *(?:([mgt])i?b?)?$/) ?? [];
  return Number(number?.replace(",", ".")) * UNITS[unit];
}

const valueOf = (control) => control.value.trim() || control.dataset.default || "";

export class Hardware {
  constructor(element, fields) {
    this.element = element;
    this.cards = [...element.querySelectorAll("[data-card]")];
    this.offers = new Map();
    [this.gpus, this.vram, this.model, this.vendor] = ["gpus", "vram", "gpu_model", "gpu_vendor"].map((name) => fields.get(name));
    this.fields = fields;
    // Arrow keys click too. An `input` event may only be a reload that restores the radio buttons.
    element.addEventListener("click", ({ target }) => target.matches("input") && this.pick(target.closest("[data-card]")));
  }

  card(kind, model = "") {
    return this.cards.find(({ dataset }) => dataset.card === kind && dataset.model === model);
  }

  pick(card) {
    const { card: kind, model } = card.dataset;
    const offer = this.offers.get(card);
    // With a default amount or model, an empty field would mean that default and not this card.
    const hasDefault = this.vram.dataset.default || this.fields.labDefaults.gpu_model;
    const keepsShare = kind === "model" && offer?.divisible && this.matching() !== this.card("whole");
    if (kind === "share") this.vram.value = (card === this.chosen && this.vram.value) || offer?.vram || USUAL_SHARE;
    else if (kind === "whole" && hasDefault) this.vram.value = offer?.vram ?? "";
    else if (!keepsShare) this.vram.value = "";
    this.gpus.value = kind === "none" ? 0 : (kind === "model" && Number(valueOf(this.gpus))) || 1;
    this.model.value = model;
    if (this.vendor && kind === "model") this.vendor.value = "";
    if (kind === "share") unfold(this.vram);
    this.gpus.dispatchEvent(new Event("input", { bubbles: true }));
  }

  matching() {
    const gpus = Number(valueOf(this.gpus));
    if (!gpus) return this.card("none");
    const model = this.model.value || (!this.vram.value.trim() && this.fields.labDefaults.gpu_model);
    if (model) return this.card("model", model);
    if (gpus !== 1) return undefined;
    const vram = valueOf(this.vram);
    const whole = inMib(this.offers.get(this.card("whole"))?.vram ?? "");
    if (!vram || inMib(vram) === whole) return this.card("whole");
    return inMib(vram) > 0 && !(inMib(vram) > whole) ? this.card("share") : undefined;
  }

  showChosen() {
    // An environment may have its own option for GPUs, which then decides.
    this.element.hidden = this.fields.isOwnedByProfile("gpus");
    const chosen = this.matching();
    for (const card of this.cards) card.querySelector("input").checked = card === chosen;
    if (chosen && chosen !== this.chosen) unfold(chosen);
    this.chosen = chosen;
    const share = this.card("share");
    if (share) line(share, "detail").textContent = share === chosen ? valueOf(this.vram) : (this.offers.get(share)?.detail ?? "");
  }

  showOffers(offers) {
    for (const offer of offers) {
      const card = this.card(offer.kind, offer.model ?? "");
      if (!card) continue;
      this.offers.set(card, offer);
      card.dataset.room = offer.state;
      for (const name of ["title", "detail", "room"]) line(card, name).textContent = offer[name];
    }
  }
}

const line = (card, name) => card.querySelector(`[data-line=${name}]`);

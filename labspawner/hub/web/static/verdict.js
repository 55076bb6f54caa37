// The form's panel: the verdict with its fixes, and how much of the lab the launch would take.
import { clearNotice, showNotice } from "./notice.js";

const ICONS = { success: "circle-check", info: "hourglass-half", warning: "triangle-exclamation", danger: "circle-xmark" };

export class Verdict {
  constructor(root) {
    this.panel = root.querySelector(".labs-panel");
    this.words = root.querySelector("#labs-verdict");
    this.meters = root.querySelector("#labs-meters");
    this.toggle = root.querySelector("#labs-expand");
    this.toggle.addEventListener("click", () => this.expand(!this.isExpanded));
    new ResizeObserver(() => this.offerTheRest()).observe(this.words);
  }

  get isExpanded() {
    return this.toggle.getAttribute("aria-expanded") === "true";
  }

  // `body` comes from showFieldErrors, so what stands at a field is not said again here.
  show(tone, body, onFix, onOffer) {
    const message = [body.controls.length ? this.words.dataset.marked : "", body.message].join(" ").trim();
    showNotice(this.words, tone, { ...body, message, reasons: [] }, onFix, onOffer);
    const notice = this.words.firstElementChild;
    if (!notice.querySelector(".fa")) {
      if (body.form?.headline) notice.prepend(Object.assign(document.createElement("strong"), { textContent: `${body.form.headline}. ` }));
      notice.insertAdjacentHTML("afterbegin", `<i class="fa fa-${ICONS[tone]}" aria-hidden="true"></i>`);
    }
    this.offerTheRest();
  }

  clear() {
    clearNotice(this.words);
  }

  // Only a narrow screen cuts the verdict short.
  expand(isExpanded) {
    this.toggle.setAttribute("aria-expanded", isExpanded);
    this.offerTheRest();
  }

  offerTheRest() {
    const notice = this.words.firstElementChild;
    const hasMore = notice && (notice.querySelector("button") || notice.scrollHeight > notice.clientHeight + 1);
    this.toggle.hidden = !(hasMore || this.isExpanded);
  }

  showMeters(meters) {
    this.meters.hidden = !meters.length;
    for (const element of this.meters.querySelectorAll("[data-meter]")) {
      const meter = meters.find(({ resource }) => resource === element.dataset.meter);
      element.hidden = !meter;
      if (!meter) continue;
      element.style.setProperty("--used", `${meter.used_percent}%`);
      element.style.setProperty("--asked", `${meter.asked_percent}%`);
      element.toggleAttribute("data-short", meter.short);
      element.querySelector("[data-reading]").textContent = meter.reading;
    }
  }

  // While a request is under way, or its answer leads off the page, no button can send it again.
  setBusy(isBusy) {
    this.isBusy = isBusy;
    if (isBusy) this.pressed = this.panel.contains(document.activeElement) ? document.activeElement : null;
    for (const button of this.panel.querySelectorAll(".labs-panel-buttons button, .alert button")) button.disabled = isBusy;
    if (!isBusy) this.pressed?.focus();
  }
}

// The launch form's variables and secrets.
import { hubUrl } from "./api.js";

// As a .env file or a shell has it: "export", spaces and a pair of quotes are no part of it.
function readLine(line) {
  const [, name, value] = line.match(/^\s*(?:export\s+)?([^=]*?)\s*(?:=\s*(.*?))?\s*$/s);
  return [name, value?.replace(/^(["'])(.*)\1$/s, "$2") ?? null];
}

export class Variables {
  constructor(fields) {
    this.fields = fields;
    this.text = fields.get("env");
    this.list = fields.get("secret-list");
    // A line that was not touched keeps its value exactly, with any spaces, quotes or line breaks.
    const saved = Object.entries(JSON.parse(this.text.dataset.saved));
    this.saved = new Map(saved.map(([name, value]) => [`${name}=${value?.replaceAll("\n", "\\n")}`, [name, value]]));
  }

  get boxes() {
    return [...this.list.querySelectorAll("input")];
  }

  options() {
    const lines = this.text.value.split("\n").filter((line) => !/^\s*(#|$)/.test(line));
    const secrets = this.boxes.filter((box) => box.checked).map((box) => box.value);
    return {
      ...(lines.length && { env: Object.fromEntries(lines.map((line) => this.saved.get(line) ?? readLine(line))) }),
      ...(secrets.length && { secrets }),
    };
  }

  control(key) {
    return key.startsWith("secrets") ? this.boxes.find((box) => box.checked) : undefined;
  }

  summarize() {
    const { env = {}, secrets = [] } = this.options();
    const summary = this.text.closest("[data-fold]").querySelector("[data-summary]");
    summary.dataset.none ??= summary.dataset.summary;
    summary.dataset.summary = [...Object.keys(env), ...secrets].join(", ") || summary.dataset.none;
    this.fields.get("secret-link").href = hubUrl(`labs/${encodeURIComponent(this.fields.lab)}?tab=secrets`);
  }

  // One that is ticked stays, even if this lab lacks it. The check then says so.
  offer(names) {
    for (const box of this.boxes) if (!box.checked && !names.includes(box.value)) box.closest("label").remove();
    for (const name of names.filter((each) => !this.boxes.some((box) => box.value === each))) {
      const tick = this.fields.get("secret-tick").content.cloneNode(true);
      tick.querySelector("input").value = tick.querySelector("span").textContent = name;
      this.list.append(tick);
    }
  }
}

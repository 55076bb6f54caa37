// One action on several rows. Each row's own request is sent, so each is judged as it would be alone.
import { call } from "./api.js";
import { withLabels } from "./errors.js";
import { showTicks } from "./tables.js";

// A browser has six connections to an origin, and the page's polls need some.
const AT_ONCE = 3;

const turnOf = ({ request }) => request.turn ?? 0;

// What needs a confirmation of its own is left for its row.
function whyNot(refusal) {
  const [first] = refusal.reasons ?? [];
  return first?.code === "unconfirmed" ? `${first.message} ${document.getElementById("labs-one-by-one").content.textContent}` : withLabels(refusal).message;
}

// Returns an answer that lists the rows for which it failed. Those stay ticked.
// A request with a `turn` is sent once all with a lower one have been answered.
export async function sendAll(targets, body, query) {
  const failures = [];

  async function work(left) {
    for (let target = left.shift(); target; target = left.shift()) {
      const { method, path, body: own } = target.request;
      const url = `api/${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(query)}`;
      const answer = await call(method, url, method === "DELETE" ? undefined : { ...body, ...own });
      if (answer.ok) target.box.checked = false;
      else failures.push({ message: `${target.name}: ${whyNot(answer.body)}` });
    }
  }

  for (const turn of [...new Set(targets.map(turnOf))].sort((one, other) => one - other)) {
    const left = targets.filter((each) => turnOf(each) === turn);
    await Promise.all(Array.from({ length: AT_ONCE }, () => work(left)));
  }
  showTicks();
  const wording = document.getElementById("labs-done-for").content.textContent;
  const message = wording.replace("{done}", targets.length - failures.length).replace("{all}", targets.length);
  return { ok: true, body: { message, changes: failures, tone: failures.length ? "warning" : "success" } };
}

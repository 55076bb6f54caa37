// One action on several rows. Each row's own request is sent, so each is judged as it would be alone.
import { call, withQuery } from "./api.js";
import { withLabels } from "./errors.js";
import { showTicks } from "./tables.js";

// A browser has six connections to an origin, and the page's polls need some.
const AT_ONCE = 3;

const turnOf = ({ request }) => request.turn ?? 0;

// With `asksFirst`, a row whose request would do more than it says is left for its own button.
// One that only `tells` goes ahead. Returns whether it was done, and what there is to say.
async function sendOne({ method, path, body: own, tells }, body, asksFirst) {
  const send = (seen) =>
    call(method, withQuery(`api/${path}`, asksFirst ? [["seen", seen]] : []), method === "DELETE" ? undefined : { ...body, ...own });
  let answer = await send("");
  const [reason] = answer.body.reasons ?? [];
  const consequence = reason?.code === "unconfirmed" && reason.message;
  if (consequence && !tells) return { said: `${consequence} ${document.getElementById("labs-one-by-one").content.textContent}` };
  if (consequence) answer = await send(answer.body.fixes[0].options.seen);
  return { isDone: answer.ok, said: answer.ok ? consequence : withLabels(answer.body).message };
}

// Returns an answer that lists the rows for which it failed. Those stay ticked.
// A request with a `turn` is sent once all with a lower one have been answered.
export async function sendAll(targets, body, asksFirst) {
  const remarks = [];
  let done = 0;

  async function work(left) {
    for (let target = left.shift(); target; target = left.shift()) {
      const { isDone, said } = await sendOne(target.request, body, asksFirst);
      if (isDone) target.box.checked = false;
      done += Boolean(isDone);
      if (said) remarks.push({ message: `${target.name}: ${said}` });
    }
  }

  for (const turn of [...new Set(targets.map(turnOf))].sort((one, other) => one - other)) {
    const left = targets.filter((each) => turnOf(each) === turn);
    await Promise.all(Array.from({ length: AT_ONCE }, () => work(left)));
  }
  showTicks();
  const wording = document.getElementById("labs-done-for").content.textContent;
  const message = wording.replace("{done}", done).replace("{all}", targets.length);
  return { ok: true, body: { message, changes: remarks, tone: remarks.length ? "warning" : "success" } };
}

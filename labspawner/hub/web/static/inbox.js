// A person's notices, behind the bell on every page of the hub.
import { call } from "./api.js";
import { button } from "./notice.js";
import { card, foremost, place, putBack } from "./question.js";

const CALM_MS = 10000;
const MOST_COUNTED = 99;
const LOOKS = [
  ["question", "fa-circle-question", ["question"]],
  ["warning", "fa-triangle-exclamation", ["node", "lease", "time_limit", "idle", "ends_soon"]],
  ["warning", "fa-ban", ["suspended", "ended", "removed", "made_viewer", "lab_deleted", "shut_out"]],
  ["warning", "fa-circle-xmark", ["job_unfinished", "stopped", "left_waitlist", "booking_returned"]],
  ["plain", "fa-calendar", ["booking"]],
  ["good", "fa-circle-check", ["job_succeeded", "released", "turn", "resumed"]],
];

const inbox = document.getElementById("labs-inbox");
const bell = document.getElementById("labs-bell");
const menu = document.getElementById("labs-inbox-menu");
const list = document.getElementById("labs-notices");
const part = (name, root = inbox) => root.querySelector(`[data-${name}]`);
const pathOf = (id) => `api/lab-notices/${id}?merged=true`;

let notices;
let rows = new Map();
let forward;
let latestPoll = 0;
let timer;

async function refresh() {
  const poll = ++latestPoll;
  const { ok, body } = document.hidden ? {} : await call("GET", "api/lab-notices?merged=true");
  // An answer that was overtaken would bring back what has just been closed.
  if (poll !== latestPoll) return;
  if (ok) show(body);
  // A hub that is lost has a banner, and an old list is still worth reading.
  else if (body && !notices) part("trouble").textContent = body.message;
  clearTimeout(timer);
  timer = setTimeout(refresh, CALM_MS);
}

function show({ items, total }) {
  if (!notices) part("trouble").textContent = "";
  const known = notices?.map(({ id }) => id);
  const news = items.find(({ id, needs_answer }) => (known ? !known.includes(id) : needs_answer));
  if (news) part("news").textContent = news.summary;
  notices = items;

  const count = part("count");
  count.hidden = !total;
  count.textContent = total > MOST_COUNTED ? `${MOST_COUNTED}+` : total;
  count.toggleAttribute("data-urgent", items.some(({ answers }) => answers.length));
  bell.ariaLabel = total ? `${bell.title} (${total})` : bell.title;

  const hadFocus = menu.contains(document.activeElement);
  showList();
  part("close-all").hidden = !total;
  part("empty").hidden = total > 0;
  part("older").hidden = total <= items.length;
  if (hadFocus && (!menu.contains(document.activeElement) || document.activeElement.hidden)) menu.focus();
  showQuestion();
}

// A row that has not changed stays as it is, with its focus and its open details.
function showList() {
  const earlier = rows;
  const urgentFirst = notices.toSorted((a, b) => b.needs_answer - a.needs_answer || b.answers.length - a.answers.length);
  rows = new Map(
    urgentFirst.map((notice) => {
      const key = JSON.stringify(notice);
      return [key, earlier.get(key) ?? row(notice)];
    }),
  );
  for (const [key, item] of earlier) if (!rows.has(key)) item.remove();
  [...rows.values()].forEach((item, index) => {
    if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  });
}

function row(notice) {
  const item = document.getElementById("labs-inbox-item").content.firstElementChild.cloneNode(true);
  const [tone, icon] = LOOKS.find((look) => look[2].includes(notice.kind)) ?? ["plain", "fa-circle-info"];
  item.dataset.tone = tone;
  part("icon", item).classList.add(icon);
  part("summary", item).id = `labs-notice-${notice.id}`;
  fill(item, notice, part("trouble"));

  const details = item.querySelector("details");
  // A question's summary has named everyone already.
  details.hidden = !notice.particulars.length || (notice.needs_answer && notice.count <= 5);
  details.lastElementChild.append(...notice.particulars.map((each) => particular(each, notice)));

  const close = item.querySelector(".btn-close");
  close.setAttribute("aria-describedby", part("summary", item).id);
  close.addEventListener("click", () => change("DELETE", pathOf(notice.id), part("trouble")));
  return item;
}

function particular({ message, when, url }, notice) {
  const item = document.createElement("li");
  const hasOwnPage = url && url !== notice.url;
  const text = item.appendChild(document.createElement(hasOwnPage ? "a" : "span"));
  if (hasOwnPage) text.href = url;
  text.textContent = message;
  const time = item.appendChild(document.createElement("div"));
  time.className = "labs-inbox-about";
  time.textContent = when;
  return item;
}

// What a row and the card have in common.
function fill(root, { id, summary, time, when, lab, job, url, answers, needs_answer }, trouble) {
  part("summary", root).textContent = summary;
  Object.assign(root.querySelector("time"), { dateTime: time, textContent: when });
  const link = part("link", root);
  link.textContent = job ? `${lab} / ${job}` : lab;
  if (url) link.href = url;
  else link.removeAttribute("href");
  part("answers", root).replaceChildren(
    ...answers.map(({ answer, label }) => {
      const control = button(label, () => change("POST", pathOf(id), trouble, { answer }));
      control.setAttribute("aria-describedby", part("summary", root).id);
      return control;
    }),
  );
  if (needs_answer && job && url) {
    // A job is cancelled on its own page.
    const open = document.getElementById("labs-inbox-job").content.firstElementChild.cloneNode(true);
    open.href = url;
    open.setAttribute("aria-describedby", part("summary", root).id);
    part("answers", root).prepend(open);
  }
}

function showQuestion() {
  const question = foremost(notices);
  if (JSON.stringify(question) === JSON.stringify(forward)) return;
  // A second press of the same key must not answer the next question.
  if (card.contains(document.activeElement)) bell.focus({ preventScroll: true });
  forward = question;
  card.hidden = !question;
  part("trouble", card).textContent = "";
  if (question) fill(card, question, part("trouble", card));
  place();
}

const underWay = new Set();

async function change(method, path, trouble, body) {
  if (underWay.has(path)) return;
  underWay.add(path);
  const holders = [card, menu];
  for (const each of holders) each.ariaBusy = "true";
  const answer = await call(method, path, body);
  // One that was withdrawn meanwhile just goes.
  trouble.textContent = answer.ok || answer.body.status === 404 ? "" : answer.body.message;
  await refresh();
  underWay.delete(path);
  for (const each of holders) each.ariaBusy = underWay.size ? "true" : null;
}

function putQuestionBack() {
  putBack(forward.id);
  showQuestion();
}

part("close-all").addEventListener("click", () => change("DELETE", "api/lab-notices", part("trouble")));
part("put-back", card).addEventListener("click", putQuestionBack);
card.addEventListener("keydown", ({ key }) => key === "Escape" && putQuestionBack());
bell.addEventListener("show.bs.dropdown", refresh);
bell.addEventListener("hidden.bs.dropdown", () => notices && (part("trouble").textContent = ""));
document.addEventListener("visibilitychange", refresh);
refresh();

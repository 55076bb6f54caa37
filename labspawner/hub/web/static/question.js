// The card on which one notice comes forward, and where on the screen it sits.

const PUT_BACK = "labspawner-put-back";
const MOST_REMEMBERED = 50;
const KEPT_CLEAR = ".labs-panel, form [type=submit]";
const FOCUSED = ":is(a, button, input, select, summary):focus-visible:not(#labs-question *)";
const GAP = 8;

export const card = document.getElementById("labs-question");

const putBackHere = [];

// The ids of the questions that the reader has put back behind the bell, on any page.
function putBackIds() {
  try {
    return [...(localStorage.getItem(PUT_BACK) ?? "").split(" "), ...putBackHere];
  } catch {
    return putBackHere;
  }
}

export function putBack(id) {
  putBackHere.push(id);
  try {
    localStorage.setItem(PUT_BACK, [...new Set(putBackIds())].slice(-MOST_REMEMBERED).join(" "));
  } catch {
    // Without storage, it comes forward again on the next page.
  }
}

// The oldest question that the reader can release with one press, or else the oldest.
export function foremost(notices) {
  const ids = putBackIds();
  const open = notices.filter(({ id, needs_answer }) => needs_answer && !ids.includes(id));
  return open.findLast(({ answers }) => answers.some(({ answer }) => answer === "release")) ?? open.at(-1);
}

// Bottom right, or else bottom left, or else just above what it would cover, if that leaves enough in view.
export function place() {
  if (card.hidden) return;
  const boxes = [...document.querySelectorAll(`${KEPT_CLEAR}, ${FOCUSED}`)].map((each) => each.getBoundingClientRect());
  const covered = () => boxes.filter((box) => overlap(box, card.getBoundingClientRect()));
  card.style.removeProperty("--lift");
  card.removeAttribute("data-crowded");
  for (const isLeft of [false, true]) {
    card.toggleAttribute("data-left", isLeft);
    if (!covered().length) return;
  }
  const { top, bottom } = card.getBoundingClientRect();
  const lift = bottom - Math.min(...covered().map((box) => box.top)) + GAP;
  card.style.setProperty("--lift", `${Math.min(lift, top - GAP)}px`);
  card.toggleAttribute("data-crowded", top - lift < window.innerHeight / 3);
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

window.addEventListener("scroll", place, { passive: true });
window.addEventListener("resize", place);
// Not on `focusin`, which a press brings too: the card must not move from under the pointer.
window.addEventListener("keyup", place);
const sizes = new ResizeObserver(place);
for (const each of [document.body, ...document.querySelectorAll(KEPT_CLEAR)]) sizes.observe(each);

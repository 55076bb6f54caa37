// Picking a period on a timeline: its first hour and then its last, by pointer or by keys.
// timelines.html writes what is read here. An hour's `data-key` is its end.

const ACROSS = { ArrowLeft: -1, ArrowRight: 1 };
const DOWN = { ArrowUp: -1, ArrowDown: 1 };

const hourAt = (event) => event.target.closest?.("button[data-hour]");
const hoursOf = (element) => [...element.closest("[data-timeline]").querySelectorAll("[data-hour]")];

// Both, and all between them, in the order of time. Nothing if they are of two models.
function between(one, other) {
  const hours = hoursOf(one).filter((each) => each.matches("button"));
  const [from, to] = [hours.indexOf(one), hours.indexOf(other)].sort((a, b) => a - b);
  return from < 0 ? [] : hours.slice(from, to + 1);
}

// `act(button, { values, opener })` opens a button's dialog.
export function handleTimelines(live, act) {
  let first;
  let latest;

  // Also after each refresh, which takes off what the hub did not draw.
  function draw() {
    if (!first?.isConnected) first = undefined;
    const picked = new Set(first && [first, ...between(first, latest)]);
    for (const timeline of live.querySelectorAll("[data-timeline]")) {
      const hours = [...timeline.querySelectorAll("button[data-hour]")];
      const tabStop = [document.activeElement, first, hours[0]].find((each) => hours.includes(each));
      for (const hour of hours) {
        hour.tabIndex = hour === tabStop ? 0 : -1;
        hour.ariaPressed = hour === first ? "true" : null;
        hour.toggleAttribute("data-picked", picked.has(hour));
      }
    }
  }

  function pick(hour) {
    const period = first ? between(first, hour) : [];
    [first, latest] = [period.length ? undefined : hour, hour];
    draw();
    if (!period.length) return;
    const timeline = hour.closest("[data-timeline]");
    const values = { gpu_model: timeline.dataset.timeline, start: period[0].dataset.start, end: period.at(-1).dataset.key };
    act(timeline.querySelector("[data-dialog]"), { values, opener: hour });
  }

  function move(hour, key) {
    // On a narrow screen the days are columns.
    const isUpright = getComputedStyle(hour.parentElement).gridAutoFlow === "column";
    const [inDay, ofDays] = isUpright ? [DOWN, ACROSS] : [ACROSS, DOWN];
    const [hours, step] = [hoursOf(hour), inDay[key] ?? 24 * ofDays[key]];
    let at = hours.indexOf(hour) + step;
    while (hours[at]?.matches("span")) at += step;
    hours[at]?.focus();
  }

  live.addEventListener("click", (event) => hourAt(event) && pick(hourAt(event)));
  live.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      first = undefined;
      draw();
    } else if (hourAt(event) && (event.key in ACROSS || event.key in DOWN)) {
      event.preventDefault();
      move(hourAt(event), event.key);
    }
  });
  for (const type of ["focusin", "pointerover"]) {
    live.addEventListener(type, (event) => {
      if (!hourAt(event)) return;
      latest = hourAt(event);
      draw();
    });
  }
  live.addEventListener("labs:updated", draw);
  draw();
}

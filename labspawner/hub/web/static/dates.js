// Between the API's times and the inputs for a day or a time, which are in the reader's zone.

// A time as such an input has it.
export function forInput(type, time) {
  const date = new Date(time);
  const local = new Date(date - date.getTimezoneOffset() * 60000).toISOString();
  return local.slice(0, type === "date" ? "2030-01-31".length : "2030-01-31T10:00".length);
}

// A day is a last day, and lasts to its end. What is no time is left for the hub to name.
export function fromInput(type, text) {
  return new Date(type === "date" ? `${text}T23:59:59` : text).toJSON() ?? text;
}

// Making elements. A string is always a text node, and the CSP forbids markup from strings.

export const byId = (id) => document.getElementById(id);

/** `h("p.soft", {title: "…"}, "text", child)`. The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function styled(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(`--${name}`, value);
  return element;
}

export const empty = (text) => h("p.state", { role: "status" }, text);

const latest = new WeakMap();

/** Show what `make` gives, or its error. A later call for the same box overrules this one. */
export async function load(box, make, waiting = "Loading…") {
  const turn = {};
  latest.set(box, turn);
  box.ariaBusy = "true";
  if (waiting) fill(box, h("p.state.loading", { role: "status" }, waiting));
  let made;
  try {
    made = await make();
  } catch (error) {
    const again = h("button", { type: "button", onclick: () => load(box, make) }, "Try again");
    made = h(".state", h("p.error", { role: "alert" }, error.message), again);
  }
  if (latest.get(box) !== turn) return;
  box.ariaBusy = "false";
  // The control that had the focus is replaced by one with the same `data-focus`.
  const focus = box.contains(document.activeElement) && document.activeElement.dataset.focus;
  fill(box, made);
  if (!focus) return;
  const controls = [...box.querySelectorAll("[data-focus]:enabled")];
  (controls.find((each) => each.dataset.focus === focus) ?? controls[0])?.focus();
}

export const reset = (box, ...children) => load(box, () => children, null);

export const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

/** The speaker's own day and clock, whatever the browser's zone. */
export function written(time, month = "short") {
  const style = { day: "numeric", month, year: "numeric", timeZone: "UTC" };
  return new Date(time.slice(0, 10)).toLocaleDateString("en-GB", style);
}

export const withClock = (time) => `${written(time)}, ${time.slice(11, 16)}`;

export function announce(name, detail) {
  document.dispatchEvent(new CustomEvent(name, { detail }));
}

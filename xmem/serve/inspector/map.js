// The themes by size and nearness, with the path of the last question lit up.

import { amend } from "./address.js";
import { call, MOST_IDS } from "./api.js";
import { counted, empty, h, styled } from "./dom.js";
import { link, opening } from "./rows.js";

const CELL_PIXELS = 88;
const THEMES_PER_COLUMN = 14;
// In cells. A longer line would cross many labels.
const LONGEST_LINE = 4;
const LIT = { admit: "used for the answer", selected: "selected only" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const columnsIn = (box) =>
  Math.min(Math.max(Math.round(box.clientWidth / CELL_PIXELS), 3), 10);

/** `near` is an item to map the surroundings of, and `path` that of an answer. Both may be null. */
export async function map(columns, near, path) {
  const around = [near, path?.context, path?.selected].flat().filter(Boolean).slice(0, MOST_IDS);
  let page;
  try {
    page = await call("theme_map", { ids: around, columns, limit: columns * THEMES_PER_COLUMN });
  } catch (error) {
    if (error.status !== 404 || !near) throw error;
    amend({ near: null }); // it has been erased, or was a theme that joined another
    return map(columns, null, path);
  }
  const { items: themes, total } = page;
  if (!total) return empty("No themes.");
  const rows = themes.at(-1).y + 1;
  const largest = Math.max(...themes.map(({ size }) => size), 12);
  const buttons = themes.map((theme) => bubble(theme, largest, near, path));
  const joins = lines(themes, columns, rows);
  const field = h(".field", { role: "group", ariaLabel: "Themes" }, joins, buttons);
  steer(field, themes, buttons);
  requestAnimationFrame(() => field.querySelector(".near")?.scrollIntoView({ block: "center" }));
  const chosen = around.length ? "nearest" : "largest";
  const shown = `The ${themes.length} ${chosen} of ${counted(total, "theme")}`;
  const key = [
    h("span", "Area: semantics"),
    h("span", h("i.line"), "most similar"),
    path && Object.entries(LIT).map(([state, text]) => h(`span.${state}`, h("i.dot"), text)),
  ];
  const title = h("span.title", themes.length < total ? shown : counted(total, "theme"));
  // A long map may have its lit themes out of sight.
  const lit = path ? themes.filter((theme) => lighting(theme, path) === "admit") : [];
  return h(
    "figure.card",
    h("figcaption", title, h("span.key", key)),
    lit.length > 0 && h("p.links", lit.map(({ id, label }) => link(id, label))),
    styled(field, { columns, rows }),
  );
}

function lighting({ id, holds }, path) {
  if (holds.some((each) => path.context.includes(each))) return "admit";
  return path.selected.includes(id) ? "selected" : "unlit";
}

function bubble(theme, largest, near, path) {
  const { id, label, size, x, y, holds } = theme;
  const state = path && lighting(theme, path);
  const told = LIT[state] ? `, ${LIT[state]}` : "";
  const button = h(
    "button.bubble",
    { title: label, ariaLabel: `${label}, ${counted(size, "semantic")}${told}`, tabIndex: -1 },
    h("span.disc", h("i", String(size))),
    h("span.name", { dir: "auto" }, label),
  );
  button.classList.add(...[state, holds.includes(near) && "near"].filter(Boolean));
  return styled(opening(id, button), { x, y, radius: Math.sqrt(size / largest) });
}

function lines(themes, columns, rows) {
  const svg = (name, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const each of Object.entries(attributes)) element.setAttribute(...each);
    return element;
  };
  const box = { viewBox: `-0.5 0 ${columns} ${rows}`, preserveAspectRatio: "none" };
  const drawing = svg("svg", { ...box, "aria-hidden": true });
  for (const { x, y, nearest } of themes) {
    const to = themes.find(({ id }) => id === nearest);
    if (!to || Math.hypot(to.x - x, to.y - y) > LONGEST_LINE) continue;
    drawing.append(svg("line", { x1: x, y1: y, x2: to.x, y2: to.y }));
  }
  return drawing;
}

/** The map is one stop for Tab. Left and right go in reading order, so they reach every theme. */
function steer(field, themes, buttons) {
  const first = ["[aria-current=true]", ".near", ".admit", ".bubble"];
  first.map((each) => field.querySelector(each)).find(Boolean).tabIndex = 0;
  field.addEventListener("focusin", ({ target }) => {
    for (const each of buttons) each.tabIndex = each === target ? 0 : -1;
  });
  field.onkeydown = (event) => {
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [[across, down], at] = [ARROWS[event.key], buttons.indexOf(event.target)];
    const gap = ({ x }) => Math.abs(x - themes[at].x);
    const nextRow = themes.filter(({ y }) => y === themes[at].y + down);
    const to = across ? at + across : themes.indexOf(nextRow.sort((a, b) => gap(a) - gap(b))[0]);
    buttons[to]?.focus();
  };
}

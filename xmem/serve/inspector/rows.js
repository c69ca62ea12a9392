// Items as rows. In a tree, each opens into the level below it.

import { list } from "./api.js";
import { announce, counted, empty, fill, h, load, withClock, written } from "./dom.js";

const BELOW = { theme: "semantic", semantic: "episode", episode: "message" };
/** The short way down, from a theme to the words that were said. */
export const TO_MESSAGES = { theme: "semantic", semantic: "message" };
export const PAGE = 50;
const ROW_CHARS = 600;

/** The paths of the open branches, so that they stay open when a list is loaded again. */
export const expanded = new Set();

let current = null;
let lit = null;

export function markCurrent(id) {
  current = id;
  for (const row of document.querySelectorAll("[data-id]")) row.ariaCurrent = row.dataset.id === id;
}

/** The last answer's path, or null: the ids in its `context`, and the messages that `said` it. */
export function light(path) {
  lit = path;
}

const isUsed = ({ id }) => lit?.context.includes(id) || lit?.said.includes(id);
const leadsToUsed = (item) => [item.id, ...item.sources].some((id) => lit?.context.includes(id));

/** Makes a button open an item. */
export function opening(id, button) {
  button.dataset.id = button.dataset.focus = id;
  button.ariaCurrent = id === current;
  button.onclick = () => announce("chosen", { id, from: button });
  return button;
}

export const link = (id, text) => opening(id, h("button.link", h("bdi", text)));

export const badge = (level) => h(`span.level.${level}`, level);

export function tags(item) {
  const isPast = item.status && item.status !== "current";
  const ended = item.valid_to && item.status !== "archived" ? ` ${written(item.valid_to)}` : "";
  return [
    isPast && h("span.tag.past", item.status + ended),
    item.pinned && h("span.tag.pinned", "pinned"),
    item.kind && item.kind !== "fact" && h("span.tag", item.kind),
    item.category && h("bdi.tag", item.category),
    item.support > 1 && h("span.tag", `said ${item.support} times`),
    item.tool_calls.length > 0 && h("span.tag", counted(item.tool_calls.length, "tool call")),
  ];
}

export function row(item) {
  const text = item.text.length > ROW_CHARS ? `${item.text.slice(0, ROW_CHARS)}…` : item.text;
  const isGroup = item.level === "theme" || item.level === "episode";
  const meta = [
    badge(item.level),
    item.level === "message" && h("bdi.speaker", item.speaker),
    h("span", item.level === "message" ? withClock(item.time) : written(item.time)),
    isGroup && h("span", counted(item.children.length, BELOW[item.level])),
    item.score !== null && h("span", `score ${item.score.toFixed(1)}`),
    tags(item),
    isUsed(item) && h("span.tag.admit", "used for the answer"),
  ];
  const button = h("button.item", h("span.text", { dir: "auto" }, text), h("span.meta", meta));
  return opening(item.id, button);
}

export const rows = (items) => h("ul.rows", items.map((item) => h("li", row(item))));

export const tree = (items, path = [], below = BELOW) =>
  h("ul.rows", items.map((item) => branch(item, path, below)));

function branch(item, above, below) {
  const level = below[item.level];
  if (!level) return h("li", row(item));
  const path = [...above, item.id];
  const key = JSON.stringify(path);
  const inside = h(".inner");
  const twist = h("button.twist", { ariaLabel: `Show the ${level}s` });
  const draw = (items) => tree(items, path, below);
  const show = (isOpen) => {
    twist.ariaExpanded = String(isOpen);
    inside.hidden = !isOpen;
    if (isOpen) load(inside, () => paged(level, { of: item.id }, draw));
  };
  twist.onclick = () => {
    expanded[inside.hidden ? "add" : "delete"](key);
    show(inside.hidden);
  };
  show(expanded.has(key) || (below === TO_MESSAGES && leadsToUsed(item)));
  return h("li", h(".branch", twist, row(item)), inside);
}

/** `turn` takes the number of items to move by. */
export function pager(range, hasPrevious, hasNext, turn) {
  const button = (label, step, isUsable) => {
    const made = h("button", { disabled: !isUsable, onclick: () => turn(step) }, label);
    made.dataset.focus = label;
    return made;
  };
  const turns = [button("Previous", -PAGE, hasPrevious), button("Next", PAGE, hasNext)];
  return h(".pager", h("span.soft", range), turns);
}

/** A listing, a page at a time. With `onTurn`, the caller turns to the offset that it is given. */
export async function paged(level, filter, draw, offset = 0, onTurn = null) {
  const box = h(".paged");
  const page = async () => {
    const { items, total } = await list(level, { ...filter, offset, limit: PAGE });
    if (!total) return empty(`No ${level}s.`);
    if (!items.length) {
      offset = Math.floor((total - 1) / PAGE) * PAGE; // the last page was erased
      return page();
    }
    const last = offset + items.length;
    const range = `${offset + 1}–${last} of ${counted(total, level)}`;
    return [items.length < total && pager(range, offset > 0, last < total, turn), draw(items)];
  };
  const turn = (step) => {
    offset = Math.max(offset + step, 0);
    return onTurn ? onTurn(offset) : load(box, page, null);
  };
  return fill(box, await page());
}

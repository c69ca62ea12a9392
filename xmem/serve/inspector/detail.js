// One item with its sources and history, and the buttons that change it.

import { call, get, list } from "./api.js";
import { announce, byId, counted, h, load, reset, withClock } from "./dom.js";
import { correct, forget, marking, restore } from "./edits.js";
import { badge, markCurrent, paged, rows, tags, TO_MESSAGES, tree } from "./rows.js";

const LEVELS = {
  theme: "A group of related semantics.",
  semantic: "A fact that stands alone, with its sources and history.",
  episode: "A stretch of talk on one topic.",
  message: "What was said, word for word.",
};
const LINKS = {
  exceptions: "Exceptions",
  exception_to: "Exception to",
  may_supersede: "May replace",
  maybe_superseded_by: "May be replaced by",
  summary: "Summarised in",
};

const panel = byId("detail");
let opener = null;

/** The button that opened the item gets the focus back. */
export function openedBy(button) {
  if (!panel.contains(button)) opener = button;
}

export function open(id, waiting) {
  markCurrent(id);
  document.body.classList.add("has-item");
  if (waiting) panel.focus();
  load(byId("story"), () => story(id), waiting);
}

export function close() {
  const hadFocus = [panel, opener].some((each) => each?.contains(document.activeElement));
  document.body.classList.remove("has-item");
  const key = Object.entries(LEVELS).map(([level, text]) => [h("dt", badge(level)), h("dd", text)]);
  const hint = h("p", "Choose any item to see what it stands on.");
  reset(byId("story"), h(".legend", hint, h("dl", key)));
  markCurrent(null);
  // A change draws the lists anew, and then the same item's new row takes the focus.
  const shown = [...document.querySelectorAll("main > :not([hidden]) [data-id]")];
  const same = shown.filter((row) => row.dataset.id === opener?.dataset.id);
  if (hadFocus) (same.includes(opener) ? opener : same[0])?.focus();
  opener = null;
}

const section = (title, content) => content && h("section", h("h3", title), content);

async function story(id) {
  const { item, sources, wordings, history } = await call("show", { id });
  const related = (level, filter, draw = rows) => paged(level, { of: item.id, ...filter }, draw);
  const opening = item.level === "theme" ? (items) => tree(items, [id], TO_MESSAGES) : rows;
  const holding = async (level) => {
    const { items } = await list(level, { of: item.id, limit: 1 });
    return items.length > 0 && rows(items);
  };
  const linked = async (ids) => ids && rows(await get(ids));
  const isFact = item.level === "semantic";
  const said = wordings.map((text) => h("li", { dir: "auto" }, text));
  const sections = [
    ["History", history.length > 1 && h(".timeline", rows(history))],
    ["Wordings", wordings.length > 1 && h("ul.wordings", said)],
    ["Sources", isFact && rows(sources)],
    ...Object.entries(LINKS).map(([name, title]) => [title, linked(item.links[name])]),
    ["Semantics", !isFact && related("semantic", { history: true }, opening)],
    ["Messages", item.level === "episode" && related("message")],
    ["Episode", item.level === "message" && holding("episode")],
    ["Theme", isFact && holding("theme")],
  ];
  return [
    h(".head", badge(item.level), h("code.soft", item.id)),
    h("p.whole", { dir: "auto" }, item.text),
    h(".meta", tags(item)),
    facts(item),
    h(".bar", actions(item)),
    await Promise.all(sections.map(async ([title, part]) => section(title, await part))),
  ];
}

function facts(item) {
  const json = (value) => Object.keys(value).length > 0 && h("pre", JSON.stringify(value, null, 1));
  const fields = {
    Said: withClock(item.time),
    Speaker: item.speaker,
    Session: item.session,
    Branch: item.branch,
    Importance: item.importance?.toFixed(2),
    Weight: item.weight !== 1 && String(item.weight),
    Used: item.uses > 0 && counted(item.uses, "time"),
    "Tool calls": json(item.tool_calls),
    Metadata: json(item.metadata),
  };
  const given = Object.entries(fields).filter(([, value]) => value);
  return h("dl.facts", given.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

function actions(item) {
  const button = (label, onclick, selector = "button") => h(selector, { onclick }, label);
  const ofFact = item.level === "semantic" && [
    item.pinned
      ? marking("Unpin", "unpin", item, "Unpinned.")
      : marking("Pin", "pin", item, "Pinned."),
    ["superseded", "archived"].includes(item.status) && button("Restore…", () => restore([item])),
    button("Correct…", () => correct(item)),
  ];
  const isMapped = item.level === "theme" || item.status === "current";
  const buttons = [
    ofFact,
    button("Forget…", () => forget(item), "button.danger"),
    isMapped && button("Show on the map", () => announce("located", item.id)),
  ];
  return buttons.flat().filter(Boolean).map((each, at) => {
    each.dataset.focus = `action ${at}`;
    return each;
  });
}

// One item with its sources and history, and the edits to it.

import { call, list } from "./api.js";
import { announce, byId, counted, fill, h, load, reset, written } from "./dom.js";
import { badge, markCurrent, paged, rows, tags } from "./rows.js";

const LEVELS = {
  theme: "A group of related semantics.",
  semantic: "A fact that stands alone, with its sources and history.",
  episode: "A stretch of talk on one topic.",
  message: "What was said, word for word.",
};
const ERASES = {
  theme: "This erases all of the theme's semantics, and blanks their words in the messages.",
  semantic: "This erases the semantic, and blanks its words and their echoes in the messages.",
  episode: "This erases all of the episode's messages, and the facts drawn from them.",
  message: "This erases the message, and the facts drawn from it.",
};
const LINKS = {
  exceptions: "Exceptions",
  exception_to: "Exception to",
  may_supersede: "May replace",
  maybe_superseded_by: "May be replaced by",
  summary: "Summarised in",
};

const panel = byId("detail");
const dialog = byId("edit");
let opener = null;

export function open({ id, from }, waiting) {
  if (from && !panel.contains(from)) opener = from;
  markCurrent(id);
  document.body.classList.add("has-item");
  panel.focus();
  load(byId("story"), () => story(id), waiting);
}

export function close() {
  document.body.classList.remove("has-item");
  const key = Object.entries(LEVELS).map(([level, text]) => [h("dt", badge(level)), h("dd", text)]);
  const hint = h("p", "Choose any item to see what it stands on.");
  reset(byId("story"), h(".legend", hint, h("dl", key)));
  markCurrent(null);
  // A change draws the lists anew, and then the same item's new row takes the focus.
  const shown = [...document.querySelectorAll("main > :not([hidden]) .item")];
  const same = shown.filter((row) => row.dataset.id === opener?.dataset.id);
  (same.includes(opener) ? opener : same[0])?.focus();
  opener = null;
}

const section = (title, content) => content && h("section", h("h3", title), content);

async function story(id) {
  const { item, sources, wordings, history } = await call("show", { id });
  const related = (level, filter) => paged(level, { of: item.id, ...filter }, rows);
  const holding = async (level) => {
    const { items } = await list(level, { of: item.id, limit: 1 });
    return items.length > 0 && rows(items);
  };
  const linked = async (ids) => ids && rows((await call("get", { ids })).items);
  const isFact = item.level === "semantic";
  const said = wordings.map((text) => h("li", { dir: "auto" }, text));
  const sections = [
    ["History", history.length > 1 && h(".timeline", rows(history))],
    ["Wordings", wordings.length > 1 && h("ul.wordings", said)],
    ["Sources", isFact && rows(sources)],
    ...Object.entries(LINKS).map(([name, title]) => [title, linked(item.links[name])]),
    ["Semantics", !isFact && related("semantic", { history: true })],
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
    Said: written(item.time, true),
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
  const marking = (label, verb, done) => {
    const onclick = async () => {
      try {
        await call(verb, { ids: [item.id] });
      } catch (error) {
        return announce("notice", error.message);
      }
      announce("changed", { done });
      open(item, null);
    };
    return h("button", { onclick }, label);
  };
  const ofFact = [
    item.pinned ? marking("Unpin", "unpin", "Unpinned.") : marking("Pin", "pin", "Pinned."),
    ["superseded", "archived"].includes(item.status) && marking("Restore", "restore", "Restored."),
    h("button", { onclick: () => correct(item) }, "Correct…"),
  ];
  return [
    item.level === "semantic" && ofFact,
    h("button.danger", { onclick: () => forget(item) }, "Forget…"),
  ];
}

function correct(item) {
  const text = h("textarea", { value: item.text, required: true, rows: 4, ariaLabel: "New text" });
  const warning = h("p.soft", "The old words are erased from their messages, for good.");
  confirmed("Correct this semantic", [text, warning], h("button.primary", "Correct"), async () => {
    const { id } = await call("correct", { id: item.id, text: text.value });
    dialog.close();
    announce("changed", { done: "Corrected.", erased: true });
    open({ id });
  });
}

async function forget(item) {
  let plan;
  try {
    plan = await call("forget", { ids: [item.id], dry_run: true });
  } catch (error) {
    return announce("notice", error.message);
  }
  const quote = h("blockquote", { dir: "auto" }, item.text.slice(0, 300));
  const listed = (title, lines) =>
    lines.length > 0 && [h("p", title), h("ul.wordings", lines.map((line) => h("li", line)))];
  const others = plan.items.filter(({ id, level }) => level === "semantic" && id !== item.id);
  const places = plan.remaining.slice(0, 10).map(({ id, field }) => `The ${field} of ${id}`);
  const reach = [
    listed("These facts go with it:", others.map(({ text }) => text.slice(0, 300))),
    listed(`Some of its words stay in ${counted(plan.remaining.length, "place")}:`, places),
  ];
  const warning = h("p.soft", `${ERASES[item.level]} It can't be undone.`);
  const button = h("button.primary.danger", "Forget for good");
  confirmed(`Forget this ${item.level}?`, [quote, reach, warning], button, async () => {
    await call("forget", { ids: [item.id] });
    dialog.close();
    close();
    announce("changed", { done: "Forgotten.", erased: true });
  });
}

/** If `change` fails, the dialog stays and shows why. */
function confirmed(title, content, button, change) {
  const problem = h("p.error", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      await change();
    } catch (error) {
      fill(problem, error.message);
      button.disabled = false;
    }
  };
  // Cancel comes first, so that it has the focus and a stray Enter erases nothing.
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const heading = h("h2", { id: "edit-title" }, title);
  fill(dialog, h("form", { onsubmit }, heading, content, problem, h(".bar", cancel, button)));
  dialog.showModal();
}

byId("close").onclick = close;
dialog.onclose = () => dialog.open || fill(dialog);

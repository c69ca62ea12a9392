// Changes to a memory. Whatever erases, or may leave a contradiction, is shown first.

import { bound, get } from "./api.js";
import { confirmed } from "./dialog.js";
import { announce, counted, h, written } from "./dom.js";

const LEVELS = ["theme", "semantic", "episode", "message"];
const ERASES = {
  theme: "This erases all of the theme's semantics, and blanks their words in the messages.",
  semantic: "This erases the semantic, and blanks its words and their echoes in the messages.",
  episode: "This erases all of the episode's messages, and the facts drawn from them.",
  message: "This erases the message, and the facts drawn from it.",
};
const CHARS = 600;
const PLACES = 10;

export const idsOf = (items) => items.map(({ id }) => id);

/** A button for a change that needs no question. `change` gives what it has to announce. */
export function action(label, change) {
  const button = h("button", label);
  button.onclick = async () => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true"; // `disabled` would drop the focus
    try {
      const outcome = await change(bound());
      if (outcome) announce("changed", outcome);
    } catch (error) {
      announce("changed", { done: error.message });
    }
    button.ariaDisabled = null;
  };
  return button;
}

export const marking = (label, verb, item, done) =>
  action(label, (send) => send(verb, { ids: [item.id] }).then(() => ({ done })));

function line({ level, speaker, text, time }) {
  const said = text.length > CHARS ? `${text.slice(0, CHARS)}…` : text;
  const words = h("bdi", level === "message" ? `${speaker}: ${said}` : said);
  return h("li", words, " ", h("span.soft", written(time)));
}

const listed = (title, items, draw = line) =>
  items.length > 0 && h("section", h("h3", title), h("ul.wordings", items.map(draw)));

/** "2 semantics and 1 message" */
function tally(levels) {
  const parts = [...LEVELS, "item"]
    .map((level) => [levels.filter((each) => each === level).length, level])
    .filter(([number]) => number);
  return new Intl.ListFormat("en-GB").format(parts.map((part) => counted(...part)));
}

const planned = (send, item) => send("forget", { ids: [item.id], dry_run: true });
const reachOf = (plan) => JSON.stringify([idsOf(plan.items), plan.blanked]);

export function forget(item) {
  const send = bound();
  confirmed(`Forget this ${item.level}?`, async () => {
    const plan = await planned(send, item);
    const going = (level) => plan.items.filter((each) => each.level === level);
    const levels = new Map(plan.items.map(({ id, level }) => [id, level]));
    const retired = going("semantic").flatMap(({ links }) => links.supersedes ?? []);
    const place = ({ id, field }) => h("li", `The ${field} of `, h("bdi", id));
    const blanked = await get(plan.blanked, send);
    const content = [
      h("p", `${ERASES[item.level]} It can't be undone.`),
      LEVELS.map((level) => listed(`${counted(going(level).length, level)} will go`, going(level))),
      listed(`${counted(blanked.length, "message")} will lose words`, blanked),
      listed("May become current again", await get(retired.filter((id) => !levels.has(id)), send)),
      listed(
        `Some of the words stay in ${counted(plan.remaining.length, "place")}`,
        plan.remaining.slice(0, PLACES),
        place,
      ),
    ];
    const change = async () => {
      // An agent may have written while the user read the list.
      if (reachOf(await planned(send, item)) !== reachOf(plan)) {
        const message = "The memory has changed, so nothing was erased. This is what would go now.";
        throw Object.assign(new Error(message), { isStale: true });
      }
      const { erased, blanked: cut } = await send("forget", { ids: [item.id] });
      const went = tally(erased.map((id) => levels.get(id) ?? "item"));
      const lost = cut.length ? ` ${counted(cut.length, "message")} lost words.` : "";
      return { done: `Erased ${went}.${lost}`, erased: [item.id, ...erased], scope: send.scope };
    };
    return { content, choices: [[h("button.primary.danger", "Forget for good"), change]] };
  });
}

export function correct(item) {
  const send = bound();
  confirmed("Correct this semantic", async () => {
    // A correction erases as a forget does, but spares the echoes that the new text repeats.
    const plan = await planned(send, item);
    const others = plan.items.filter(({ id, level }) => level === "semantic" && id !== item.id);
    const whole = plan.items.filter(({ level }) => level === "message");
    const said = [...whole, ...(await get(plan.blanked, send))];
    const text = h("textarea", { required: true, rows: 4, ariaLabel: "New text" }, item.text);
    const content = [
      text,
      h("p", "The old words are erased from their messages, for good."),
      listed(`They stand in ${counted(said.length, "message")}`, said),
      listed("May go with them", others),
    ];
    const change = async () => {
      await send("correct", { id: item.id, text: text.value });
      return { done: "Corrected.", erased: [] };
    };
    return { content, choices: [[h("button.primary", "Correct"), change]] };
  });
}

/** What will be current in the items' lines of updates, once they are restored. */
export const currentAfter = async (send, items) =>
  (await send("preview_restore", { ids: idsOf(items) })).items;

/** Restore some semantics, and archive the `others`. */
export async function swap(send, items, others) {
  if (items.length) await send("restore", { ids: idsOf(items) });
  if (others.length) await send("archive", { ids: idsOf(others) });
  const done = [
    items.length && `Restored ${counted(items.length, "semantic")}.`,
    others.length && `Archived ${counted(others.length, "semantic")}. Nothing was erased.`,
  ];
  return { done: done.filter(Boolean).join(" ") };
}

/** `undone` are semantics that are archived in any case. */
export function restore(items, undone = [], send = bound()) {
  const outside = (some) => (item) => !idsOf(some).includes(item.id);
  confirmed(`Restore ${items.length > 1 ? "these semantics" : "this semantic"}?`, async () => {
    const current = (await currentAfter(send, items)).filter(outside(undone));
    const rivals = current.filter(outside(items));
    const content = [
      listed("Will then be current", current),
      listed("Will be archived", undone),
      listed("Will not be current by itself", items.filter(outside(current))),
      rivals.length > 0 && h("p", "They may contradict each other. Archiving erases nothing."),
    ];
    const choice = (label, more = []) => [
      h("button.primary", label),
      () => swap(send, items, [...undone, ...more]),
    ];
    const only = `Restore, and archive the other${rivals.length > 1 ? "s" : ""}`;
    const choices = rivals.length
      ? [choice(current.length === 2 ? "Keep both" : "Keep all"), choice(only, rivals)]
      : [choice("Restore")];
    return { content, choices };
  });
}

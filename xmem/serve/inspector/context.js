// Text as the reader got it: what an answer stands on, and what each step offered.

import { counted, h, written } from "./dom.js";
import { link } from "./rows.js";

const HEAD = /^\[(\d\d? [A-Z][a-z]+ \d{4})\] (.*)/s;
// Fewer words than this may be the same by chance.
const LEAST_WORDS = 3;

const dated = (text) => text.split("\n").map((line) => HEAD.exec(line)?.slice(1) ?? ["", line]);

const line = (day, said) => h("p.said", h("span.soft", day), " ", h("bdi", said));

/** A fact that was said once leads to its message. Any other item lists its own. */
export const sourceOf = (item) => (item.support === 1 ? item.sources.at(-1) : item.id);

function named({ level, speaker, time, support }) {
  if (level === "message") return `${speaker}, ${time.slice(11, 16)}`;
  return level === "semantic" ? `Said ${counted(support, "time")}` : `The ${level}`;
}

/** The final context by day, each with the way to its messages. `found` has those by their ids. */
export function evidence({ text, items }, found) {
  if (!text) return null;
  const days = new Map(dated(text).map(([day]) => [day, []]));
  for (const item of new Set(items.map((each) => found.get(sourceOf(each))))) {
    const day = written(item.time, "long");
    days.set(day, [...(days.get(day) ?? []), item]);
  }
  const parts = [...days].map(([day, sources]) => {
    const said = dated(text).filter(([its]) => its === day);
    const links = sources.map((item) => link(item.id, named(item)));
    return h("li", said.map((each) => line(...each)), links.length > 0 && h("p.links", links));
  });
  return h("section.evidence", h("h3", "What it stands on"), h("ul", parts));
}

/** A step's text. If it was turned down, any sentence that the `context` has even so is marked. */
export function offered(text, context = "") {
  const sentence = (words) => {
    const core = words.replace(/^[^:.!?]{1,40}: /, "").replace(/[;\s]+$/, "");
    const stands = core.split(" ").length >= LEAST_WORDS && context.includes(core);
    return stands ? h("mark", words) : words;
  };
  const marked = ([day, said]) => line(day, said.split(/(?<=[.!?;] )/).map(sentence));
  const box = h(".offered", dated(text).map(marked));
  const note = "The marked words are in the final context, as they also came by another way.";
  if (box.querySelector("mark")) box.append(h("p.soft", note));
  return box;
}

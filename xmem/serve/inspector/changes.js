// What changed lately. Each line has the one press that undoes it, which erases nothing.

import { go } from "./address.js";
import { call } from "./api.js";
import { empty, h } from "./dom.js";
import { action, currentAfter, idsOf, marking, restore, swap } from "./edits.js";
import { PAGE, pager, row } from "./rows.js";

const KINDS = { fact: "New fact", rule: "New rule", retirement: "Retired" };

export async function changes({ kind, offset }) {
  const body = { kind: kind === "all" ? null : kind, offset, limit: PAGE + 1 };
  const { items } = await call("recent_changes", body);
  const shown = items.slice(0, PAGE);
  const range = shown.length > 0 && `${offset + 1}–${offset + shown.length}, latest first`;
  const turn = (step) => go({ offset: Math.max(offset + step, 0) });
  return [
    (offset > 0 || items.length > PAGE) && pager(range, offset > 0, items.length > PAGE, turn),
    shown.length ? h("ul.rows", shown.map(change)) : empty("No changes."),
  ];
}

function change({ kind, item, others }) {
  const [button, effect] = kind === "retirement" ? ofRetired(item, others) : ofNew(item, others);
  if (button) button.dataset.focus = `${kind} ${item.id}`;
  const what = h("strong.what", KINDS[kind]);
  return h(`li.change.${kind}`, what, row(item), effect && h("p.effect", effect), button);
}

const quoted = (items) => items.map(({ text }) => [" ", h("q", h("bdi", text))]);

function ofRetired(item, others) {
  const isHeld = others.every(({ status }) => status === "current");
  const label = isHeld ? "Keep both" : "Restore…";
  return [action(label, (send) => undo(send, [item], [], others)), ["Replaced by", quoted(others)]];
}

function ofNew(item, retired) {
  if (item.status === "superseded") return [];
  if (item.status === "lapsed") return [marking("Keep", "pin", item, "Pinned, so it won't lapse.")];
  if (item.status === "archived") return [action("Restore", (send) => undo(send, [item], [], []))];
  const button = action("Undo", (send) => undo(send, retired, [item], []));
  return [button, retired.length > 0 && ["Undo brings back", quoted(retired)]];
}

/** It asks only if the outcome is not the one that the line shows. */
async function undo(send, restored, archived, staying) {
  const current = restored.length ? idsOf(await currentAfter(send, restored)) : [];
  const outcome = current.filter((id) => !idsOf(archived).includes(id)).sort();
  const shown = idsOf([...restored, ...staying]).sort();
  if (JSON.stringify(outcome) === JSON.stringify(shown)) return swap(send, restored, archived);
  restore(restored, archived, send);
}

// The place: a memory, a view and an item. It lies in the address's fragment, which no server gets.

import { announce } from "./dom.js";

export const SCOPE = ["actor", "agent", "session", "pool"];
const CHOICES = {
  view: ["browse", "map", "search", "ask", "changes"],
  level: ["theme", "semantic", "episode", "message"],
  among: ["semantic", "message", "episode", "theme"],
  kind: ["all", "fact", "rule", "retirement"],
};
const KEYS = [...SCOPE, ...Object.keys(CHOICES), "history", "offset", "near", "item"];

const fragment = () => new URLSearchParams(location.hash.slice(1));

/** Where the user is. What the address lacks, or gets wrong, has its default. */
export function place() {
  const given = fragment();
  const found = Object.fromEntries(KEYS.map((key) => [key, given.get(key) || null]));
  for (const [key, values] of Object.entries(CHOICES)) {
    if (!values.includes(found[key])) found[key] = values[0];
  }
  return { ...found, offset: /^\d{1,9}$/.test(found.offset) ? Number(found.offset) : 0 };
}

function written(changes) {
  const to = { ...place(), ...changes };
  const kept = KEYS.filter((key) => to[key] && to[key] !== CHOICES[key]?.[0]);
  const text = String(new URLSearchParams(kept.map((key) => [key, to[key]])));
  return location.pathname + (text && `#${text.replaceAll("%3A", ":")}`);
}

/** Change the address, with no step for Back to undo and nothing drawn. */
export const amend = (changes) => history.replaceState(null, "", written(changes));

export function go(changes) {
  if (written(changes) !== written({})) history.pushState(null, "", written(changes));
  announce("moved");
}

export const linkedToken = () => fragment().get("token");

export const scopeOf = (where) =>
  Object.fromEntries(SCOPE.filter((key) => where[key]).map((key) => [key, where[key]]));

/** Queries are the user's words, so they last through a reload but stay out of the address. */
export const typed = {
  key: (name) => JSON.stringify([name, scopeOf(place())]),
  get: (name) => sessionStorage.getItem(typed.key(name)) ?? "",
  set: (name, text) => sessionStorage.setItem(typed.key(name), text),
};

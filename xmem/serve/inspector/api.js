// Calls to the server, with the token and the memory that the address names.

import { place, scopeOf } from "./address.js";
import { announce } from "./dom.js";

/** The most ids that the server takes in one call. */
export const MOST_IDS = 1000;

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

export async function post(verb, body = {}) {
  const headers = { "Content-Type": "application/json" };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  const reply = await fetch(`v1/${verb}`, request).catch(() => {
    throw new Error("The server can't be reached.");
  });
  if (reply.ok) return reply.status === 204 ? null : reply.json();
  // A proxy's error is not our JSON.
  const told = await reply.json().catch(() => ({}));
  const message = told.error ?? `The server answered with the status ${reply.status}.`;
  if (reply.status === 401) announce("refused", message);
  throw Object.assign(new Error(message), { status: reply.status });
}

/** Calls that stay with the present memory, wherever the user goes. Others have the same ids. */
export function bound() {
  const scope = scopeOf(place());
  return Object.assign((verb, body) => post(verb, { scope, ...body }), { scope });
}

export const call = (verb, body) => bound()(verb, body);

export const list = (level, body) => call(`${level}s`, body);

/** The items with these ids, each once, however many there are. */
export async function get(ids, send = bound()) {
  const [wanted, found] = [[...new Set(ids)], []];
  for (let at = 0; at < wanted.length; at += MOST_IDS) {
    found.push(...(await send("get", { ids: wanted.slice(at, at + MOST_IDS) })).items);
  }
  return found;
}

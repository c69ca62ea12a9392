// The five views. Each is drawn from the place, and again only when what it depends on changes.

import { go, scopeOf, typed } from "./address.js";
import { call } from "./api.js";
import { changes } from "./changes.js";
import { announce, byId, empty, h, load, reset } from "./dom.js";
import { columnsIn, map } from "./map.js";
import { light, paged, tree } from "./rows.js";
import { answered, ask, summary } from "./trace.js";

const READING = "Reading… The first question also loads the reader.";

/** The answer to the last question, which Ask and Map share. */
let answer = null;

export function dropAnswer() {
  answer = null;
  light(null);
}

function asked() {
  if (answer) return answer;
  const own = (answer = ask(typed.get("question")));
  const lightUp = ({ path }) => {
    if (answer !== own) return;
    light(path);
    announce("lit");
  };
  own.then(lightUp, () => answer === own && dropAnswer()); // the view that waits shows the error
  return own;
}

function browse({ level, history, offset }) {
  const filter = level === "semantic" ? { history: Boolean(history) } : {};
  const turn = (to) => go({ offset: to });
  return paged(level, { ...filter, reverse: level !== "theme" }, tree, offset, turn);
}

async function search({ among, query }) {
  if (!query) return empty("Search finds the best matches, with no reader.");
  const { items } = await call("search", { query, level: among });
  return items.length ? tree(items, ["search"]) : empty("Nothing found.");
}

async function trace({ question }) {
  const hint = "Ask a question, and see the reader's entropy fall as evidence is admitted.";
  return question ? answered(await asked()) : empty(hint);
}

async function themes({ question, near, columns }) {
  if (!question) return map(columns, near, null);
  const { answer, path } = await asked();
  const clear = h("button.link", { onclick: () => announce("asked", "") }, "Clear the path");
  const why = h("button.link", { onclick: () => go({ view: "ask" }) }, "See what it stands on");
  const lit = await map(columns, near, path).catch((error) => {
    dropAnswer(); // its items may be gone, and then only asking again can help
    throw error;
  });
  return [h(".card", summary(answer), h("p.links", why, clear)), lit];
}

const VIEWS = {
  browse: { box: "listing", draw: browse, needs: ["level", "history", "offset"] },
  map: { box: "themes", draw: themes, needs: ["question", "near", "columns"] },
  search: { box: "found", draw: search, needs: ["among", "query"] },
  ask: { box: "answer", draw: trace, needs: ["question"] },
  changes: { box: "recent", draw: changes, needs: ["kind", "offset"] },
};
const drawn = new Map();

/** Draw the views anew when they are next shown. Erased words must leave the page at once. */
export function expire(erases, names = Object.keys(VIEWS)) {
  for (const name of names) {
    if (erases) reset(byId(VIEWS[name].box));
    drawn.set(name, erases ? null : { ...drawn.get(name), isStale: true });
  }
}

export function show(place) {
  for (const name of Object.keys(VIEWS)) byId(name).hidden = name !== place.view;
  const { box, draw, needs } = VIEWS[place.view];
  const [query, question] = [typed.get("query"), typed.get("question")];
  const given = { ...place, query, question, columns: columnsIn(byId(place.view)) };
  const keyOf = (names) => JSON.stringify([scopeOf(place), names.map((name) => given[name])]);
  const [key, page] = [keyOf(needs.filter((name) => name !== "offset")), keyOf(needs)];
  const last = drawn.get(place.view);
  if (last?.page === page && !last.isStale) return;
  drawn.set(place.view, { key, page });
  // Another page of the same list keeps the old one in sight, and so the focus on its pager.
  const waiting = needs.includes("question") && question && !answer ? READING : "Loading…";
  load(byId(box), () => draw(given), last?.key === key ? null : waiting);
}

// Signing in, and keeping the page in step with the address.

import { amend, go, linkedToken, place, SCOPE, scopeOf, typed } from "./address.js";
import { post, token } from "./api.js";
import * as detail from "./detail.js";
import { dismiss } from "./dialog.js";
import { byId, fill, h, load, reset } from "./dom.js";
import { expanded } from "./rows.js";
import * as views from "./views.js";

const on = (name, act) => document.addEventListener(name, (event) => act(event.detail));
const radio = (name, value) => document.querySelector(`[name=${name}][value=${value}]`);
const keyOf = (scope) => JSON.stringify(scopeOf(scope));
const isEntered = () => document.body.classList.contains("entered");
/** As in the style sheet: a narrow window shows the view or the item. */
const narrow = matchMedia("(max-width: 56rem)");

let spaces = [];
let shown = {};

async function enter() {
  if (linkedToken()) token.set(encodeURIComponent(linkedToken()));
  amend({}); // which takes the token out of the address bar and the history
  byId("sign-in").hidden = true;
  document.body.classList.remove("entered");
  await load(byId("start"), async () => {
    spaces = await allSpaces();
    byId("sign-out").hidden = !token.get();
    if (!spaces.length) {
      const text = "There is no memory here yet. Store something with xmem add or POST /v1/add.";
      return h(".state", h("p", text), h("button", { onclick: enter }, "Look again"));
    }
    if (!SCOPE.some((key) => place()[key])) amend(scopeOf(spaces[0]));
    // Another memory has other items under the same ids, so it can't stand in.
    if (spaceIndex() < 0) {
      const text = `There is no memory of ${named(place())} here, or the token doesn't reach it.`;
      const another = h("button", { onclick: () => switchTo(spaces[0]) }, "Open another");
      return h(".state", h("p", text), another);
    }
    fill(byId("space"), spaces.map((space) => h("option", named(space))));
    document.body.classList.add("entered");
    shown = {};
    draw();
  });
}

async function allSpaces() {
  const found = [];
  for (;;) {
    const { items, total } = await post("spaces", { offset: found.length, limit: 1000 });
    found.push(...items);
    if (found.length >= total) return found.sort((a, b) => !a.actor - !b.actor);
  }
}

const spaceIndex = () => spaces.map(keyOf).indexOf(keyOf(place()));

function named({ actor, agent, session, pool }) {
  const parts = [actor, agent && `agent ${agent}`, session && `session ${session}`];
  return pool ? `pool ${pool}` : parts.filter(Boolean).join(" · ");
}

function switchTo(space) {
  const scope = Object.fromEntries(SCOPE.map((key) => [key, space[key]]));
  go({ ...scope, item: null, near: null, offset: 0 });
}

function refused(message) {
  fill(byId("refusal"), token.get() && message);
  sessionStorage.clear();
  document.body.classList.remove("entered");
  byId("edit").close();
  byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
  reset(byId("start"));
}

function draw() {
  const now = place();
  const isElsewhere = keyOf(now) !== keyOf(shown);
  if (isElsewhere) {
    views.dropAnswer();
    views.expire(true);
    byId("query").value = typed.get("query");
    byId("question").value = byId("map-question").value = typed.get("question");
  }
  if (isElsewhere || now.level !== shown.level) expanded.clear();
  byId("space").selectedIndex = spaceIndex();
  for (const name of ["view", "level", "kind"]) radio(name, now[name]).checked = true;
  byId("history").checked = Boolean(now.history);
  byId("history").parentElement.hidden = now.level !== "semantic";
  byId("search-level").value = now.among;
  views.show(now);
  if (isElsewhere || now.item !== shown.item) {
    if (now.item) detail.open(now.item, "Loading…");
    else detail.close();
  }
  shown = now;
}

const moved = () => (isEntered() && spaceIndex() >= 0 ? draw() : enter());

/** In a narrow window, an open item would cover the view. */
const toView = (changes) => go(narrow.matches ? { ...changes, item: null } : changes);

function changed({ done, erased, scope = {} }) {
  if (done) fill(byId("notice"), h("span", done));
  if (!isEntered()) return;
  // An answer may quote what was erased, and stands on what was current.
  if (done) views.dropAnswer();
  if (erased) setQuestion("");
  if (keyOf(scope) === keyOf(place()) && erased.includes(place().item)) amend({ item: null });
  views.expire(Boolean(erased));
  if (place().item) detail.open(place().item, erased ? "Loading…" : null);
  draw();
}

function setQuestion(text) {
  typed.set("question", (byId("question").value = byId("map-question").value = text));
  views.dropAnswer();
  views.expire(true, ["ask", "map"]);
}

function ask(text) {
  setQuestion(text);
  amend({ near: null });
  draw();
}

function onSubmit(input, act) {
  input.form.onsubmit = (event) => {
    event.preventDefault();
    act(input.value.trim());
  };
}

onSubmit(byId("token"), (value) => {
  token.set(value);
  byId("token").value = "";
  enter();
});
onSubmit(byId("query"), (value) => {
  typed.set("query", value);
  views.expire(true, ["search"]);
  draw();
});
onSubmit(byId("question"), ask);
onSubmit(byId("map-question"), ask);

// A click, as the tab that is marked already gives no change.
byId("views").onclick = ({ target: { value: view } }) => {
  if (!view) return;
  views.expire(false, [view]); // an agent may have written since it was drawn
  toView(view === place().view ? {} : { view, offset: 0, near: null });
};
byId("space").onchange = ({ target }) => switchTo(spaces[target.selectedIndex]);
byId("levels").onchange = ({ target }) => go({ level: target.value, offset: 0 });
byId("history").onchange = ({ target }) => go({ history: target.checked && "1", offset: 0 });
byId("kinds").onchange = ({ target }) => go({ kind: target.value, offset: 0 });
byId("search-level").onchange = ({ target }) => go({ among: target.value });
byId("close").onclick = () => go({ item: null });
byId("sign-out").onclick = () => {
  sessionStorage.clear();
  location.replace(location.pathname);
};
document.onkeydown = (event) => {
  if (event.key === "Escape" && isEntered() && !byId("edit").open) go({ item: null });
};
window.onpopstate = () => {
  dismiss();
  if (linkedToken()) enter();
  else moved();
};
window.onresize = () => isEntered() && views.show(place());

on("moved", moved);
on("refused", refused);
on("changed", changed);
on("chosen", ({ id, from }) => {
  detail.openedBy(from);
  go({ item: id });
});
on("located", (id) => toView({ view: "map", near: id, offset: 0 }));
on("asked", ask);
on("lit", () => place().item && detail.open(place().item, null));

enter();

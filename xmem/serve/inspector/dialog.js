// The dialog that shows what a change will do, and asks.

import { announce, byId, fill, h, load } from "./dom.js";

const dialog = byId("edit");
let isBusy = false;

/** Close it, unless its change is under way. That can't be called back. */
export function dismiss() {
  if (!isBusy) dialog.close();
}

/**
 * `prepare` gives the `content` and the `choices`, each a button with its `change`. A change gives
 * what it has to announce. If it fails, the dialog stays and shows why.
 */
export function confirmed(title, prepare) {
  const [body, buttons, problem] = [h(".body"), h("span.bar"), h("p.error", { role: "alert" })];
  // Cancel has the focus, so that a stray Enter changes nothing.
  const cancel = h("button", { type: "button", autofocus: true, onclick: dismiss }, "Cancel");
  const controls = h("fieldset", body, problem, h(".bar", cancel, buttons));
  const working = h("p.soft", { role: "status" });
  const changes = new Map();

  const draw = async () => {
    fill(buttons);
    const { content, choices } = await prepare();
    for (const [button, change] of choices) changes.set(button, change);
    fill(buttons, choices.map(([button]) => button));
    return content;
  };
  const setBusy = (busy) => {
    isBusy = controls.disabled = busy;
    dialog.closedBy = busy ? "none" : "closerequest";
    fill(working, busy && "This is under way, and can't be cancelled.");
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    fill(problem);
    setBusy(true);
    try {
      const outcome = await changes.get(event.submitter)();
      dialog.close();
      announce("changed", outcome);
    } catch (error) {
      fill(problem, error.message);
      if (error.isStale) load(body, draw);
      announce("changed", {}); // it may have been made in part, or with its reply lost
    }
    setBusy(false);
    if (dialog.open) cancel.focus();
  };
  fill(dialog, h("form", { onsubmit }, h("h2", { id: "edit-title" }, title), controls, working));
  dialog.showModal();
  load(body, draw).then(() => body.querySelector("textarea")?.focus());
}

dialog.onclose = () => dialog.open || fill(dialog);
// For browsers without `closedBy`. A disabled form has no focus, so the key goes to the document.
document.addEventListener("keydown", (event) => {
  if (isBusy && event.key === "Escape") event.preventDefault();
});
dialog.oncancel = (event) => {
  if (isBusy) event.preventDefault();
};

// An answer, and how the gate came to it: a chart of the probes, then each decision.

import { bound, get, post } from "./api.js";
import { evidence, offered, sourceOf } from "./context.js";
import { counted, h, sentence, styled } from "./dom.js";
import { link, rows } from "./rows.js";

const VERDICTS = {
  select: "Selected",
  start: "Start",
  admit: "Admitted",
  refuse: "Refused",
  skip: "Skipped",
  stop: "Stopped",
  check: "Checked",
};
const nats = (entropy) => entropy.toFixed(2);

/** The answer, the gate's thresholds, and the items that the views show with them. */
export async function ask(question) {
  const send = bound();
  const [answer, gate] = await Promise.all([send("ask", { question }), post("gate")]);
  const { trace, items } = answer.recall;
  const selected = trace.filter(({ action }) => action === "select").flatMap(({ ids }) => ids);
  const named = await get([...selected, ...items.map(sourceOf)], send);
  const found = new Map(named.map((item) => [item.id, item]));
  const context = items.map(({ id }) => id);
  return { answer, gate, found, path: { selected, context, said: items.map(sourceOf) } };
}

export function answered(asked) {
  const { trace, text } = asked.answer.recall;
  const probes = trace.filter((step) => step.after !== null && step.action !== "stop");
  const selected = trace.filter((step) => step.action === "select");
  const decided = trace.filter((step) => step.action !== "select");
  const stop = trace.findLast((step) => step.action !== "check");
  return [
    h(".card", summary(asked.answer), evidence(asked.answer.recall, asked.found)),
    probes.length > 0 && chart(probes, stop, asked.gate),
    selected.length > 0 && selection(selected, asked.found),
    h("ol.steps", { ariaLabel: "Decisions" }, decided.map((step) => decision(step, probes, text))),
  ];
}

export function summary({ text, guess, cut, confidence, recall }) {
  const said = cut ? `${text}…` : text || h("span.soft", "The reader said nothing.");
  const figure = (name, value) => h("", h("dt", name), h("dd", value));
  return h(
    ".answer",
    h("", { role: "status" }, h("h3", "Answer"), h("p", { dir: "auto" }, said)),
    h(
      "dl",
      Boolean(guess) && guess !== text && figure("Best guess", guess),
      confidence !== null && figure("Confidence", `${Math.round(confidence * 100)}%`),
      figure("Context", counted(recall.tokens, "token")),
      figure("Probes", counted(recall.probe_tokens, "token")),
    ),
  );
}

/** The line is the entropy that a probe is compared with, and each dot is what it gave. */
function chart(probes, stop, gate) {
  const highest = Math.max(gate.confident, 0.5, ...probes.map((step) => step.after)) * 1.12;
  const tick = [0.25, 0.5, 1, 2].find((each) => highest / each <= 5) ?? 5;
  const ticks = Array.from({ length: Math.floor(highest / tick) + 1 }, (_, n) => n * tick);
  const between = (element, low, high = low) =>
    styled(element, { low: low / highest, high: high / highest });

  const columns = probes.map((step, at) => {
    const before = step.before ?? step.after;
    const kept = probes[at + 1]?.before ?? (stop.after === step.after ? step.after : before);
    const isBelow = step.after < before && step.after > highest * 0.16;
    const column = h(
      `.probe.${step.action}`,
      step.before !== null && between(h(".held.left"), 0, before),
      between(h(".held.right"), 0, kept),
      between(h(".stem"), Math.min(before, step.after), Math.max(before, step.after)),
      between(h(".dot", h(isBelow ? "span.below" : "span", nats(step.after))), step.after),
      h(".number", String(at + 1)),
    );
    return styled(column, { at });
  });
  const told = probes.map((step) => `${VERDICTS[step.action]} at ${nats(step.after)}`).join(", ");
  const plot = h(
    ".plot",
    { role: "img", ariaLabel: `The entropy of each probe, in nats: ${told}.` },
    ticks.map((value) => between(h(".grid", h("span", String(value))), value)),
    between(h(".confident"), gate.confident),
    columns,
  );
  const key = [
    h("span.admit", h("i.dot"), "admitted"),
    h("span.refuse", h("i.dot"), "refused"),
    h("span", h("i.line"), "baseline"),
    h("span", h("i.line.dashed"), `confident, under ${gate.confident}`),
  ];
  const title = h("span.title", "The reader's entropy at each probe, in nats");
  return h("figure.card", h("figcaption", title, h("span.key", key)), plot);
}

function selection(steps, found) {
  const counts = steps.map((step) => counted(step.ids.length, step.level)).join(", ");
  const parts = steps.map(({ reason, ids }) => [
    h("p.soft", `${sentence(reason)}:`),
    rows(ids.map((id) => found.get(id))),
  ]);
  return h("details", h("summary", `Selected before the gate: ${counts}`), parts);
}

function decision(step, probes, context) {
  const at = probes.indexOf(step);
  const entropies = [step.before, step.after].filter((each) => each !== null).map(nats);
  const line = h(
    "p",
    h("strong", VERDICTS[step.action]),
    entropies.length > 0 && h("span.entropy", entropies.join(" → ")),
    h("span.soft", step.reason),
    step.answer !== null && h("span.reply", "The reader says ", h("q", h("bdi", step.answer))),
  );
  const marker = h(".number", { ariaHidden: "true" }, at >= 0 && String(at + 1));
  const isTurnedDown = step.action === "refuse" || step.action === "skip";
  const text = step.text && offered(step.text, isTurnedDown ? context : "");
  const folded = { start: "Its text", skip: "What it would have added" }[step.action];
  const shown = text && folded ? h("details", h("summary", folded), text) : text;
  const links = step.ids.length > 0 && h("p.links", step.ids.map((id) => link(id, id)));
  return h(`li.${step.action}`, marker, h("", line, shown, links));
}

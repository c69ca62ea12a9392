// The view of each question. Users' text reaches the page only as text nodes.
"use strict";
const PAGE = 10;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

// `columns` are pairs of a heading and a class. A narrow screen shows the heading in each cell.
function row(columns, cells) {
  return make("tr", "", ...cells.map((cell, at) => {
    cell.classList.add(...columns[at][1].split(" "));
    cell.dataset.heading = columns[at][0];
    return cell;
  }));
}

function table(columns, rows) {
  const head = row(columns, columns.map(([heading]) => make("th", "", heading)));
  return make("table", "", make("thead", "", head), make("tbody", "", ...rows));
}

const TRACE = [["Step", "step"], ["Evidence", "evidence"], ["Entropy", "number"],
  ["Tokens", "number"], ["Answer", "answer"], ["Why", "why"]];

function traceTable(trace, texts) {
  const rows = trace.map(([action, ids, answer, reason, before, after, tokens, offered]) => [
    make("td", texts[action], texts[action]),
    make("td", "", ...offered.map((line) => make("blockquote", "", texts[line])),
      ...(texts[ids] ? [make("small", "", texts[ids])] : [])),
    make("td", "", [before, after].filter((h) => h !== null).map((h) => h.toFixed(2)).join(" → ")),
    make("td", "", tokens || ""),
    make("td", "", texts[answer]),
    make("td", "", texts[reason])]);
  const filled = (_, at) => rows.some((cells) => cells[at].textContent);
  const columns = TRACE.filter(filled);
  return table(columns, rows.map((cells) => row(columns, cells.filter(filled))));
}

function opener(result, texts) {
  const button = make("button", "", result.trace.length ? "Context and trace" : "Context");
  button.ariaExpanded = "false";
  button.onclick = () => {
    const open = button.ariaExpanded === "true";
    const above = button.closest("tr");
    button.ariaExpanded = String(!open);
    if (open) return above.nextSibling.remove();
    const cell = make("td", "", ...result.context.map((line) => make("p", "", texts[line])));
    if (result.trace.length) cell.append(traceTable(result.trace, texts));
    cell.colSpan = above.cells.length;
    above.after(make("tr", "detail", cell));
  };
  return button;
}

function marksOf(result, marks) {
  if (!result) return [make("mark", "", "not asked")];
  return result.faults.map((fault) => {
    if (fault === "failed") return make("span", "failed", `Failed: ${result.error}`);
    const more = fault === "truncated" ? `: ${result.dropped} left out` : "";
    return make("mark", "", marks[fault] + more);
  });
}

function scoreCell(value, { scale, decimals, most }) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const cell = make("td", "", value === null ? "-" : (scale * value).toLocaleString("en", digits));
  cell.style.setProperty("--score", most ? value / most : 0);
  return cell;
}

// With no answers, the marks stand beside the system's name.
function resultCells(system, result, { answers, marks, metrics, texts }) {
  const words = [make("th", "", system), ...(answers ? [make("td", "", result?.answer ?? "")] : [])];
  for (const mark of marksOf(result, marks)) words.at(-1).append(" ", mark);
  const scores = metrics.map((metric, at) => scoreCell(result?.scores[at] ?? null, metric));
  const hasMore = result && (result.context.length || result.trace.length);
  return [...words, ...scores, make("td", "", hasMore ? opener(result, texts) : "")];
}

function setUp(view) {
  const data = JSON.parse(view.querySelector("script").textContent);
  const form = view.querySelector("form");
  const { text, category, conversation, only, loser, winner, toggle } = form.elements;
  const boxes = [...form.querySelectorAll("[type=checkbox]")];
  const pair = form.querySelector(".pair");
  const [previous, next] = [-1, 1].map((turn) => view.querySelectorAll(`[data-turn="${turn}"]`));
  const categories = new Map(data.categories);
  const columns = [["System", "system"], ...(data.answers ? [["Answer", "answer"]] : []),
    ...data.metrics.map(({ heading }) => [heading, "number score"]), ["", "more"]];
  let found = [];
  let page = 0;

  const ticked = (all) => all.filter((_, at) => boxes[at].checked);
  const score = (result) => result?.scores[0] ?? null;
  // An option's text is made printable, so its place tells what it stands for.
  const allows = (select, all, value) => !select.selectedIndex || all[select.selectedIndex - 1] === value;

  function isShown({ results }) {
    if (only.value === "below") {
      const [a, b] = [loser, winner].map((select) => score(results[select.selectedIndex]));
      return a !== null && b !== null && (data.metrics[0].better === "higher" ? a < b : a > b);
    }
    const own = ticked(results);
    if (only.value === "differ") return new Set(own.map(score).filter((s) => s !== null)).size > 1;
    if (only.value === "unasked") return own.includes(null);
    return !only.value || own.some((result) => result?.faults.includes(only.value));
  }

  function matches(question) {
    const wanted = text.value.trim().toLowerCase();
    const answers = ticked(question.results).map((result) => result?.answer ?? "");
    return allows(category, [...categories.keys()], question.category)
      && allows(conversation, data.conversations, question.conversation)
      && isShown(question)
      && [question.id, question.text, question.gold, ...answers].some((each) => each.toLowerCase().includes(wanted));
  }

  // Paper has no form, so it gets the choices in words.
  function choices() {
    const name = (select) => select.selectedOptions[0].text;
    const shown = only.value === "below"
      ? `${name(loser)} ${pair.querySelector("span").textContent} ${name(winner)}`
      : only.selectedIndex && name(only);
    const within = [category, conversation].map((select) => select.selectedIndex && name(select));
    return [text.value.trim() && `“${text.value.trim()}”`, ...within, shown].filter(Boolean);
  }

  function card(question) {
    const results = ticked(question.results);
    const rows = ticked(data.systems).map((system, at) =>
      row(columns, resultCells(system, results[at], data)));
    const about = [question.conversation, question.id, categories.get(question.category)];
    return make("article", data.answers ? "answered" : "",
      make("small", "", about.join(" · ")),
      make("h4", "", question.text),
      make("p", "", make("small", "", "Gold "), question.gold),
      table(columns, rows));
  }

  function show(number) {
    page = number;
    const start = page * PAGE;
    const shown = found.slice(start, start + PAGE);
    view.querySelector(".list").replaceChildren(...shown.map(card));
    view.querySelector("output").value = shown.length
      ? `${start + 1} to ${start + shown.length} of ${found.length}`
      : "No question matches.";
    for (const button of previous) button.disabled = page === 0;
    for (const button of next) button.disabled = start + PAGE >= found.length;
  }

  function filter() {
    if (pair) pair.hidden = only.value !== "below";
    view.querySelector(".filters").textContent = choices().join(" · ");
    found = data.questions.filter(matches);
    show(0);
  }

  form.oninput = filter;
  form.onsubmit = (event) => event.preventDefault();
  toggle.onclick = () => {
    const all = boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = !all;
    filter();
  };
  for (const button of [...previous, ...next]) {
    button.onclick = () => {
      show(page + Number(button.dataset.turn));
      if (form.getBoundingClientRect().bottom < 0) view.previousElementSibling.scrollIntoView();
    };
  }
  // After Back, a browser that loads the page anew fills in the form later, and with no input event.
  addEventListener("pageshow", (event) => event.persisted || filter());
  filter();
}

document.querySelectorAll(".questions").forEach(setUp);

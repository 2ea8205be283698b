"use strict";
const PAGE_SIZE = 5;
const TURNS_SHOWN = 4;
const byId = (id) => document.getElementById(id);

// Text goes in only as text nodes, so no output can become markup.
function element(tag, children = [], className = "") {
  const node = document.createElement(tag);
  node.append(...[children].flat());
  node.className = className;
  return node;
}

function showChosenMetric() {
  for (const panel of document.querySelectorAll(".metric")) {
    panel.hidden = panel.dataset.metric !== byId("metric").value;
  }
}

const { systems, documents, conversations, texts } = JSON.parse(byId("data").textContent);
const examples = conversations.flatMap((talk) =>
  talk.examples.map(([id, history, section, labels, references, outputs]) => ({
    id: typeof id === "number" ? talk.id + texts[id] : id,
    talk, history, section, labels, references, outputs,
  })));
let matching = examples;
let first = 0;

function line(name, text, className) {
  return [element("dt", name), element("dd", text.trim() ? text : element("small", "(empty)"), className)];
}

function card({ id, talk, history, section, labels, references, outputs }) {
  const turns = talk.turns.slice(Math.max(0, history - TURNS_SHOWN), history);
  const context = [element("dl", turns.flatMap(([speaker, text]) => line(texts[speaker], texts[text])))];
  if (section !== null) {
    const [topic, text] = documents[section];
    context.push(element("details", [element("summary", `Document: ${topic}`), text]));
  }
  const responses = element("dl", [
    ...references.flatMap((text) => line("reference", texts[text], "reference")),
    ...outputs.flatMap((text, system) => line(systems[system], texts[text])),
  ]);
  const heading = element("small", [id, texts[labels]].filter(Boolean).join(" · "));
  return element("article", [heading, ...(turns.length ? [element("div", context)] : []), responses]);
}

function showExamples() {
  const page = matching.slice(first, first + PAGE_SIZE);
  byId("examples").replaceChildren(...page.map(card));
  byId("position").textContent = page.length
    ? `${first + 1} to ${first + page.length} of ${matching.length.toLocaleString("en")}`
    : "No example matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= matching.length;
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const found = texts.map((text) => text.toLowerCase().includes(wanted));
  matching = examples.filter(({ id, labels, references, outputs }) =>
    id.toLowerCase().includes(wanted) || [labels, ...references, ...outputs].some((text) => found[text]));
  first = 0;
  showExamples();
}

byId("search").addEventListener("input", search);
byId("previous").addEventListener("click", () => { first -= PAGE_SIZE; showExamples(); });
byId("next").addEventListener("click", () => { first += PAGE_SIZE; showExamples(); });
byId("metric")?.addEventListener("change", showChosenMetric);
showChosenMetric();
showExamples();

"use strict";
{% include "dom.js" %}

const PAGE_SIZE = 5;
const TURNS_SHOWN = 4;
const WORD = /([\p{L}\p{M}\p{N}]+)/u;
const COMMON = new Set(`a about all also am an and any are as at be been but by can could d did do
does for from had has have he her him his how i if in is it its ll m me my no not of on one or our out re s
she so t than that the their them then there they this to too up us ve was we were what when which who
will with would you your`.split(/\s/));

const contentWords = (text) =>
  new Set(text.toLowerCase().split(WORD).filter((part, place) => place % 2 && !COMMON.has(part)));

function underlined(text, words) {
  return text.split(WORD).map((part) => (words.has(part.toLowerCase()) ? element("span", part, "used") : part));
}

const isFault = ({ verdict }) => verdict === "unsupported" || verdict === "contradicted";
const isBySentence = (explanation) => Array.isArray(explanation) && explanation.every((each) => each?.verdict && each.text);

function judged(sentences) {
  const said = sentences.map((each) => [element(isFault(each) ? "mark" : "span", each.text, isFault(each) ? "fault" : ""), " "]);
  const beside = ({ text, verdict, evidence }) => element("div", [
    element("p", [element("span", verdict, "tag"), " ", text]),
    element("p", element("small", evidence ? underlined(evidence, contentWords(text)) : "It read nothing.")),
  ], "claim");
  const held = sentences.filter(({ verdict }) => verdict === "supported");
  const rest = element("details", [element("summary", `Evidence for the ${held.length} supported`), held.map(beside)]);
  return [said, sentences.filter(isFault).map(beside), held.length ? rest : ""];
}

function browse({ systems, documents, conversations, texts, filters, scores, explanations, gold, hits, passages }) {
  const examples = conversations.flatMap((talk) =>
    talk.examples.map(([id, history, section, references, outputs]) => ({
      id: typeof id === "number" ? talk.id + texts[id] : id, section, references, outputs,
      turns: Array.isArray(history) ? history : talk.turns.slice(Math.max(0, history - TURNS_SHOWN), history),
    })));
  examples.forEach((example, place) => { example.place = place; });
  let matching = examples;
  let first = 0;
  let lowered;

  const contest = () => {
    const [winner, loser] = ["winner", "loser"].map((id) => byId(id).selectedIndex - 1);
    return { winner, loser, found: scores[byId("measure").value] ?? [] };
  };
  const sentencesOf = (system, place) => Object.values(explanations[system]).map((own) => own[place]).find(isBySentence);
  const wordsOf = (found) => contentWords(found.map(([id]) => passages[id][1]).join(" "));

  function passage([id, start = 0, end = 0], words, place) {
    // Offsets count code points, as Python does.
    const [title, characters] = [passages[id][0], [...passages[id][1]]];
    const [before, span, after] = [[0, start], [start, end], [end]].map((ends) =>
      underlined(characters.slice(...ends).join(""), words));
    const isGold = gold[place].some(([each]) => each === id);
    const source = element("small", [`${title}, passage ${id} `, isGold ? element("span", "gold", "tag") : ""]);
    return element("p", [source, element("br"), before, end ? element("mark", span) : "", after]);
  }

  function retrieved(found, words, place) {
    const rank = found.findIndex(([id]) => gold[place].some(([each]) => each === id));
    const outcome = rank < 0 ? "gold missed" : `gold at rank ${rank + 1}`;
    const summary = element("summary", `${found.length > 1 ? `Top ${found.length} passages` : "Top passage"}: ${outcome}`);
    return element("details", [summary, found.map((hit) => passage(hit, words, place))]);
  }

  function response(system, { place, outputs }, known) {
    const { winner, loser, found } = contest();
    const own = hits?.[system][place] ?? [];
    const text = outputs[system] === null ? null : texts[outputs[system]];
    if (text === null && !own.length) return [];
    const sentences = sentencesOf(system, place);
    const said = sentences ? judged(sentences) : text === null ? [] : text.trim() ? underlined(text, own.length ? wordsOf(own) : known) : element("small", "(empty)");
    const value = found[system]?.[place] ?? null;
    const score = value === null ? "" : element("span", `${value}`, "tag");
    const reasons = Object.entries(explanations[system]).filter(([, own]) => place in own && own[place] !== sentences).map(([metric, own]) =>
      element("p", element("small", `${metric}: ${typeof own[place] === "string" ? own[place] : JSON.stringify(own[place])}`)));
    return [
      element("dt", [systems[system], score], system === winner || system === loser ? "chosen" : ""),
      element("dd", [said, reasons, own.length ? retrieved(own, contentWords(text ?? ""), place) : ""]),
    ];
  }

  function card(example) {
    const { id, turns, section, references, outputs, place } = example;
    const { winner } = contest();
    const context = [element("dl", turns.map(([who, text]) => [element("dt", texts[who]), element("dd", texts[text])]))];
    const responses = (winner < 0 ? outputs : [outputs[winner]]).map((each) => texts[each] ?? "");
    const used = contentWords(responses.join(" "));
    let known = new Set();
    if (section !== null) {
      const [topic, text] = documents[section];
      known = contentWords(text);
      context.push(element("details", [element("summary", `Document: ${topic}`), underlined(text, used)]));
    } else if (gold?.[place].length) {
      known = wordsOf(gold[place]);
      context.push(element("details", [element("summary", "Gold passage"), gold[place].map((hit) => passage(hit, used, place))]));
    }
    const said = element("dl", [
      references.map((text) => [element("dt", "reference"), element("dd", underlined(texts[text], known), "reference")]),
      systems.map((_, system) => response(system, example, known)),
    ]);
    const labels = filters.filter(({ of }) => of[place] >= 0).map(({ label, values, of }) => `${label}: ${values[of[place]]}`);
    return element("article", [element("small", [id, ...labels].join(" · ")), turns.length ? element("div", context) : [], said]);
  }

  function show() {
    const page = matching.slice(first, first + PAGE_SIZE);
    byId("examples").replaceChildren(...page.map(card));
    byId("position").textContent = page.length
      ? `${first + 1} to ${first + page.length} of ${matching.length.toLocaleString("en")}`
      : "No example matches";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + PAGE_SIZE >= matching.length;
  }

  function searched(candidates) {
    const wanted = byId("search").value.trim().toLowerCase();
    if (!wanted) return candidates;
    lowered ??= texts.map((text) => text.toLowerCase());
    const found = lowered.map((text) => text.includes(wanted));
    return candidates.filter(({ id, turns, references, outputs }) =>
      id.toLowerCase().includes(wanted) || [turns.at(-1)?.[1], ...references, ...outputs].some((text) => found[text]));
  }

  function choose() {
    const chosen = filters.filter(({ menu }) => menu.selectedIndex > 0);
    matching = searched(examples.filter(({ place }) => chosen.every(({ menu, of }) => of[place] === menu.selectedIndex - 1)));
    if (faulty.selectedIndex > 0) matching = matching.filter(({ place }) => hasFault(faulted[faulty.selectedIndex - 1], place));
    const { winner, loser, found } = contest();
    if (winner >= 0 && loser >= 0) {
      const lead = ({ place }) => (found[winner]?.[place] ?? NaN) - (found[loser]?.[place] ?? NaN);
      matching = matching.filter((each) => lead(each) > 0).sort((a, b) => lead(b) - lead(a));
    }
    first = 0;
    show();
  }

  const fill = (menu, options) => menu.append(...options.map((text) => element("option", text)));
  for (const filter of filters) {
    filter.menu = element("select");
    filter.menu.ariaLabel = filter.label;
    fill(filter.menu, [`any ${filter.label}`, ...filter.values]);
    byId("filters").append(filter.menu);
  }
  const hasFault = (system, place) => sentencesOf(system, place)?.some(isFault);
  const faulted = [...systems.keys()].filter((system) => examples.some(({ place }) => hasFault(system, place)));
  const faulty = element("select");
  faulty.ariaLabel = "support";
  fill(faulty, ["any support", ...faulted.map((system) => `unsupported in ${systems[system]}`)]);
  if (faulted.length) byId("filters").append(faulty);
  for (const id of ["winner", "loser"]) fill(byId(id), ["(choose)", ...systems]);
  fill(byId("measure"), Object.keys(scores));
  byId("contest").hidden = systems.length < 2 || !Object.keys(scores).length;
  for (const id of ["filters", "contest"]) byId(id).addEventListener("input", choose);
  byId("previous").addEventListener("click", () => { first -= PAGE_SIZE; show(); });
  byId("next").addEventListener("click", () => { first += PAGE_SIZE; show(); });
  choose();
}

function unpacked(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const data = JSON.parse(byId("data").textContent);
if (typeof data === "string") unpacked(data).then(browse);
else browse(data);

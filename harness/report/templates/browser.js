"use strict";
{% include "dom.js" %}

{% include "cards.js" %}

const PAGE_SIZE = 5;

// The menus that narrow the examples. Each choice is its text, and a test of an example's place.
function menusOf({ systems, filters, explanations, rankings }, examples) {
  const menus = filters.map(({ label, values, of }) => [label, values.map((value, number) => [value, (place) => of[place] === number])]);
  const ofSystems = (choicesOf) => systems.flatMap(choicesOf).filter(([, keeps]) => examples.some(({ place }) => keeps(place)));
  menus.push(["support", ofSystems((name, system) => [
    [`unsupported in ${name}`, (place) => sentencesOf(explanations[system], place)?.some(isFault)],
  ])]);
  menus.push(["gold passage", ofSystems((name, system) => (rankings?.[system] ? ["found", "missed"] : []).map((outcome) =>
    [`${outcome} by ${name}`, (place) => goldOutcome(rankings[system][place]) === outcome]))]);
  return menus.filter(([, choices]) => choices.length);
}

// Why two systems cannot be set against each other, example by example, if they cannot.
function obstacle(systems, [winner, loser], { name, additive, values, signatures }) {
  if (winner === loser) return "Choose two different systems";
  if (!additive) return `${name} is defined only on the whole split, so no example has its own`;
  const lacking = [winner, loser].filter((system) => !values[system]?.some((value) => value !== null));
  if (lacking.length) return `${lacking.map((system) => systems[system]).join(" and ")} ${lacking.length > 1 ? "have" : "has"} no ${name}`;
  if (signatures[winner] !== signatures[loser]) return `Their ${name} was measured in different ways, so it does not compare`;
  return null;
}

function browse(data) {
  const { systems, conversations, texts, metrics } = data;
  // An example's history is the first `depth` of its `turns`.
  const examples = conversations.flatMap((talk) =>
    talk.examples.map(([id, history, section, references, outputs]) => ({
      id: typeof id === "number" ? talk.id + texts[id] : id, section, references, outputs,
      ...(Array.isArray(history) ? { turns: history, depth: history.length } : { turns: talk.turns, depth: history }),
    })));
  examples.forEach((example, place) => { example.place = place; });
  const card = cardMaker(data);
  let matching, whyNone, pattern;
  let first = 0;

  function contest() {
    const chosen = ["winner", "loser"].map((id) => byId(id).selectedIndex - 1).filter((system) => system >= 0);
    return { chosen, metric: metrics[byId("measure").selectedIndex] };
  }

  // Those with a match in view come before those with one only among their folded turns.
  function searched(candidates) {
    const wanted = byId("search").value.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
    pattern = wanted && new RegExp(wanted, "giu");
    if (!pattern) return candidates;
    const found = texts.map((text) => text.search(pattern) >= 0);
    const inTurns = ({ turns, depth }, from) => turns.slice(Math.max(from, 0), depth).some(([, text]) => found[text]);
    const inView = (each) => each.id.search(pattern) >= 0 || inTurns(each, each.depth - TURNS_SHOWN)
      || [...each.references, ...each.outputs].some((text) => found[text]);
    return [...candidates.filter(inView), ...candidates.filter((each) => inTurns(each, 0) && !inView(each))];
  }

  function won(candidates, { chosen, metric }) {
    if (chosen.length < 2) return candidates;
    whyNone = obstacle(systems, chosen, metric);
    if (whyNone) return [];
    const [ours, theirs] = chosen.map((system) => metric.values[system]);
    const sign = metric.better === "lower" ? -1 : 1;
    const lead = ({ place }) => sign * ((ours[place] ?? NaN) - (theirs[place] ?? NaN));
    return candidates.filter((each) => lead(each) > 0).sort((a, b) => lead(b) - lead(a));
  }

  function choose(from = 0) {
    const tests = menus.map(({ select, choices }) => choices[select.selectedIndex - 1]?.[1]).filter(Boolean);
    whyNone = null;
    matching = won(searched(examples.filter(({ place }) => tests.every((keeps) => keeps(place)))), contest());
    byId("verb").textContent = contest().metric?.better ? "beats" : "is higher than";
    show(from < matching.length ? from : 0);
  }

  function show(from) {
    first = from;
    const page = matching.slice(first, first + PAGE_SIZE);
    byId("examples").replaceChildren(...page.map((each) => card(each, contest())));
    if (pattern) markMatches(byId("examples"), pattern);
    const position = page.length
      ? `${first + 1} to ${first + page.length} of ${matching.length.toLocaleString("en")}`
      : whyNone ?? "No example matches";
    for (const pager of pagers) {
      const [previous, next, status] = pager.children;
      previous.disabled = first === 0;
      next.disabled = first + PAGE_SIZE >= matching.length;
      status.textContent = position;
    }
    pagers[1].hidden = matching.length <= PAGE_SIZE;
    remember();
  }

  // The choices are kept with the browser's history, so that Back returns to the same list.
  function remember() {
    try {
      history.replaceState({ first, values: controls.map((control) => control.value) }, "");
    } catch {
      // A browser limits how often this may be called, and the list is right without it.
    }
  }

  function recall() {
    const { first = 0, values = [] } = history.state ?? {};
    if (values.length === controls.length) {
      controls.forEach((control, place) => {
        control.value = values[place];
        if (control.selectedIndex < 0) control.selectedIndex = 0;
      });
    }
    choose(first);
  }

  const fill = (select, options) => select.append(...options.map((text) => element("option", text)));
  const menus = menusOf(data, examples).map(([label, choices]) => {
    const select = element("select");
    select.setAttribute("autocomplete", "off");
    fill(select, ["any", ...choices.map(([text]) => text)]);
    byId("filters").append(element("label", [`${label} `, select]));
    return { select, choices };
  });
  for (const id of ["winner", "loser"]) fill(byId(id), ["(choose)", ...systems]);
  fill(byId("measure"), metrics.map(({ name }) => name));
  byId("contest").hidden = !metrics.length;
  byId("rivals").hidden = systems.length < 2;
  const controls = [...byId("outputs").querySelectorAll("input, select")];
  for (const control of controls) control.addEventListener("input", () => choose());
  const pagers = [...document.querySelectorAll(".pager")];
  for (const pager of pagers) {
    [-PAGE_SIZE, PAGE_SIZE].forEach((step, place) => pager.children[place].addEventListener("click", () => {
      show(first + step);
      if (pager !== pagers[0]) pagers[0].scrollIntoView();
    }));
  }
  addEventListener("hashchange", remember);
  recall();
}

const data = JSON.parse(byId("data").textContent);
if (typeof data === "string") unpacked(data).then(JSON.parse).then(browse);
else browse(data);

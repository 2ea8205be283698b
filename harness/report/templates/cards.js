// One example as a card: its conversation, its source, and each system's response.
const TURNS_SHOWN = 4;
const WORD = /([\p{L}\p{M}\p{N}]+)/u;
const COMMON = new Set(`a about all also am an and any are as at be been but by can could d did do
does for from had has have he her him his how i if in is it its ll m me my no not of on one or our out re s
she so t than that the their them then there they this to too up us ve was we were what when which who
will with would you your`.split(/\s/));

const contentWords = (text) =>
  new Set(text.toLowerCase().split(WORD).filter((part, place) => place % 2 && !COMMON.has(part)));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const tag = (text) => [" ", element("span", text, "tag")];
// What a search looks in, and marks.
const searchable = (children) => element("span", children, "said");

function underlined(text, words) {
  return text.split(WORD).map((part) => (words.has(part.toLowerCase()) ? element("span", part, "used") : part));
}

const isFault = ({ verdict }) => verdict === "unsupported" || verdict === "contradicted";
const isBySentence = (explanation) => Array.isArray(explanation) && explanation.every((each) => each?.verdict && each.text);
const sentencesOf = (explanations, place) => Object.values(explanations).map((own) => own[place]).find(isBySentence);

function judged(sentences) {
  const said = sentences.map((each) => [element(isFault(each) ? "mark" : "span", each.text, isFault(each) ? "fault" : ""), " "]);
  const beside = ({ text, verdict, evidence }) => element("div", [
    element("p", [element("span", verdict, "tag"), " ", text]),
    element("p", element("small", evidence ? underlined(evidence, contentWords(text)) : "It read nothing.")),
  ], "claim");
  const held = sentences.filter(({ verdict }) => verdict === "supported");
  const rest = element("details", [element("summary", `Evidence for the ${held.length} supported`), held.map(beside)]);
  return [searchable(said), sentences.filter(isFault).map(beside), held.length ? rest : ""];
}

// "found" or "missed" among the passages that the system read, or null without a gold passage.
function goldOutcome([rank, , read]) {
  if (rank === null) return null;
  return rank > 0 && rank <= read ? "found" : "missed";
}

function aboutRanking(ranking) {
  const [rank, ranked, read] = ranking;
  const size = read === 1 ? "Top passage" : `Top ${read} passages`;
  if (rank === null) return size;
  if (goldOutcome(ranking) === "found") return `${size}: gold found, at rank ${rank}`;
  if (rank) return `${size}: gold missed, at rank ${rank}`;
  return `${size}: gold missed${ranked > read ? `, and not in its top ${ranked}` : ""}`;
}

// Returns a function of an example and the contest: the chosen systems, and the metric to show.
function cardMaker({ systems, floors, documents, texts, filters, explanations, gold, rankings, passages }) {
  const wordsOf = (hits) => contentWords(hits.map(([id]) => passages[id][1]).join(" "));

  function passage([id, start = 0, end = 0], words, tags) {
    // Offsets count code points, as Python does.
    const [title, characters] = [passages[id][0], [...passages[id][1]]];
    const [before, span, after] = [[0, start], [start, end], [end]].map((ends) =>
      underlined(characters.slice(...ends).join(""), words));
    const source = element("small", [`${title}, passage ${id}`, tags.map(tag)]);
    return element("p", [source, element("br"), before, end ? element("mark", span, "span") : "", after]);
  }

  function retrieved(ranking, words) {
    const [goldRank, , , hits] = ranking;
    const shown = hits.map((hit, place) => {
      const rank = place === hits.length - 1 && goldRank > place ? goldRank : place + 1;
      return passage(hit, words, rank === goldRank ? [`rank ${rank}`, "gold"] : [`rank ${rank}`]);
    });
    return element("details", [element("summary", aboutRanking(ranking)), shown]);
  }

  function response(system, { place, outputs }, known, { chosen, metric }) {
    const ranking = rankings?.[system]?.[place];
    const read = ranking ? ranking[3].slice(0, ranking[2]) : [];
    const text = outputs[system] === null ? null : texts[outputs[system]];
    if (text === null && !read.length) return [];
    const sentences = sentencesOf(explanations[system], place);
    let said = [];
    if (sentences?.length) said = judged(sentences);
    else if (text?.trim()) said = searchable(underlined(text, read.length ? wordsOf(read) : known));
    else if (text !== null) said = element("small", "(empty)");
    const value = metric?.values[system]?.[place] ?? null;
    const score = value === null ? "" : tag(`${metric.name} ${Number(value.toPrecision(5))}`);
    const reasons = Object.entries(explanations[system]).filter(([, own]) => place in own && own[place] !== sentences).map(([name, own]) =>
      element("p", element("small", `${name}: ${typeof own[place] === "string" ? own[place] : JSON.stringify(own[place])}`)));
    return [
      element("dt", [systems[system], floors[system] ? tag("floor") : "", score], chosen.includes(system) ? "chosen" : ""),
      element("dd", [said, reasons, read.length ? retrieved(ranking, contentWords(text ?? "")) : ""]),
    ];
  }

  function conversation(turns) {
    const list = (some) => element("dl", some.map(([who, text]) => [element("dt", texts[who]), element("dd", searchable(texts[text]))]));
    const earlier = turns.slice(0, -TURNS_SHOWN);
    const folded = element("details", [element("summary", counted(earlier.length, "earlier turn")), list(earlier)], "earlier");
    return [earlier.length ? folded : "", list(turns.slice(-TURNS_SHOWN))];
  }

  return (example, contest) => {
    const { id, section, references, outputs, place } = example;
    const turns = example.turns.slice(0, example.depth);
    const context = conversation(turns);
    const responses = (contest.chosen.length ? [outputs[contest.chosen[0]]] : outputs).map((each) => texts[each] ?? "");
    const used = contentWords(responses.join(" "));
    let known = new Set();
    if (section !== null) {
      const [topic, text] = documents[section];
      known = contentWords(text);
      context.push(element("details", [element("summary", `Document: ${topic}`), underlined(text, used)]));
    } else if (gold?.[place].length) {
      known = wordsOf(gold[place]);
      context.push(element("details", [element("summary", "Gold passage"), gold[place].map((hit) => passage(hit, used, []))]));
    }
    const said = element("dl", [
      references.map((text) => [element("dt", "reference"), element("dd", searchable(underlined(texts[text], known)), "reference")]),
      [...new Set([...contest.chosen, ...systems.keys()])].map((system) => response(system, example, known, contest)),
    ]);
    const labels = filters.filter(({ of }) => of[place] >= 0).map(({ label, values, of }) => ` · ${label}: ${values[of[place]]}`);
    return element("article", [element("small", [searchable(id), labels]), turns.length ? element("div", context) : [], said]);
  };
}

// A match may run over several text nodes, as words are underlined one by one.
function markMatches(root, pattern) {
  for (const said of root.querySelectorAll(".said")) {
    const matches = [...said.textContent.matchAll(pattern)].map((match) => [match.index, match.index + match[0].length]);
    if (!matches.length) continue;
    const folded = said.closest("details");
    if (folded) folded.open = true;
    const walker = document.createTreeWalker(said, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    let offset = 0;
    for (const node of nodes) {
      const length = node.length;
      for (const [start, end] of matches.toReversed()) {
        const range = new Range();
        const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, length)];
        if (from >= to) continue;
        range.setStart(node, from);
        range.setEnd(node, to);
        range.surroundContents(element("mark", [], "match"));
      }
      offset += length;
    }
  }
}

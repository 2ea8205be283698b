// Showing an item: its document, conversation and responses.
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
let shown;

function paragraphs(text) {
  return text.split(/\r?\n/).filter((line) => line.trim()).map((line) => {
    const heading = line.match(/^#{1,6} +(.+)/);
    return heading ? element("h3", heading[1]) : element("p", line);
  });
}

function showPanels(item) {
  byId("document").replaceChildren(...item.panels.map(([title, cited, numbers]) => element("div", [
    element("h2", title),
    numbers.map((number, place) => (cited
      ? element("div", [element("h3", `[${place + 1}]`), paragraphs(texts[number])], "context")
      : paragraphs(texts[number]))),
  ])));
  byId("document").hidden = !item.panels.length;
  byId("document").scrollTop = 0;
}

// A wide screen shows the context where it is, and a narrow one a copy under the response.
function showCited(context, response) {
  for (const each of document.querySelectorAll("#responses .context")) each.remove();
  for (const each of document.querySelectorAll(".cited")) each.classList.remove("cited");
  context.classList.add("cited");
  const copy = context.cloneNode(true);
  response.after(copy);
  (copy.offsetHeight ? copy : context).scrollIntoView({ block: "nearest" });
}

function responseOf(item, side) {
  const panels = [...byId("document").children].filter((panel) => panel.firstChild.textContent.startsWith("Document"));
  const contexts = (panels[side] ?? panels[0])?.querySelectorAll(".context") ?? [];
  const response = element("p", [], "response");
  response.append(...texts[item.responses[side]].split(/(```.*?```|`[^`\n]*`|\[\d+\])/s).map((part) => {
    const context = /^\[\d+\]$/.test(part) && contexts[part.slice(1, -1) - 1];
    return context ? Object.assign(element("button", part), { onclick: () => showCited(context, response) }) : part;
  }));
  const title = item.responses.length > 1 ? `Response ${"AB"[side]}` : "Response to rate";
  return [element("h2", item.responder === null ? title : `${title}, by ${texts[item.responder]}`), response];
}

function showItem(place) {
  const item = items[place];
  const hasNewPanels = !same(shown?.panels, item.panels);
  const news = [hasNewPanels && item.panels.length && "document", !same(shown?.turns, item.turns) && "conversation"].filter(Boolean);
  const change = news.length ? `the ${news.join(" and ")} changed` : "only the response changed";
  byId("position").textContent = `Item ${place + 1} of ${items.length.toLocaleString("en")}${shown && shown !== item ? ` · ${change}` : ""}`;
  if (hasNewPanels) showPanels(item);
  byId("history").replaceChildren(
    element("h2", "Conversation"),
    item.earlier ? element("p", `(${item.earlier} earlier)`, "hint") : "",
    ...item.turns.map(([speaker, text]) => element("p", [element("b", `${texts[speaker]} `), texts[text]])),
  );
  byId("history").hidden = !item.turns.length;
  byId("responses").replaceChildren(...item.responses.flatMap((_, side) => responseOf(item, side)));
  shown = item;
}

// The part of the screen in which a node can show, within the panes that scroll it.
function roomOf(node) {
  let [top, bottom] = [0, innerHeight];
  for (let pane = node.parentElement; pane !== document.body; pane = pane.parentElement) {
    const { overflowY, display } = getComputedStyle(pane);
    if (overflowY !== "auto" || display === "contents") continue;
    const box = pane.getBoundingClientRect();
    [top, bottom] = [Math.max(top, box.top), Math.min(bottom, box.bottom)];
  }
  return { top, bottom };
}

const LINE = 28;

// Whether the rater has scrolled as far as the node's first line.
const isReached = (node) => node.offsetHeight > 0 && node.getBoundingClientRect().top + LINE <= roomOf(node).bottom;

// Whether all of the node shows, or as much as fits.
function isInView(node) {
  const [box, room] = [node.getBoundingClientRect(), roomOf(node)];
  const showing = Math.min(box.bottom, room.bottom) - Math.max(box.top, room.top);
  return showing + LINE >= Math.min(box.height, room.bottom - room.top);
}

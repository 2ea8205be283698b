"use strict";
{% include "dom.js" %}

const { study, annotator, header, items, texts, guarded } = JSON.parse(byId("data").textContent);
const criteria = [...document.querySelectorAll("fieldset")];
const prefix = `harness/${study}/${annotator}/`;
const remembered = new Map();

// One key an item, read afresh each time, so that two open tabs never undo each other's work.
function recall(key) {
  try {
    return remembered.get(key) ?? localStorage.getItem(prefix + key);
  } catch {
    return null;
  }
}

function keep(key, value) {
  try {
    localStorage.setItem(prefix + key, value);
    remembered.delete(key);
  } catch {
    remembered.set(key, value);
    byId("unkept").hidden = false;
  }
}

const ratingsOf = ([id]) => recall(id)?.split(",") ?? criteria.map(() => "");
const isRated = (item) => !ratingsOf(item).includes("");
let place = 0;
let criterion = 0;

function turn(line) {
  const [, speaker, text] = line.match(/^([^(][^:]*): (.*)$/s) ?? [];
  return speaker ? element("p", [element("b", `${speaker} `), text]) : element("p", line, "aside");
}

function goTo(wanted) {
  place = Math.min(Math.max(wanted, 0), items.length - 1);
  criterion = Math.max(ratingsOf(items[place]).indexOf(""), 0);
  keep("place", `${place}`);
  const [about, history, ...responses] = items[place].slice(1).map((number) => texts[number]);
  const isNewContext = items[place - 1]?.[2] !== items[place][2];
  byId("position").textContent = `Item ${place + 1} of ${items.length.toLocaleString("en")} · ${isNewContext ? "the conversation has changed" : "same conversation as before"}`;
  if (byId("document").textContent !== about) byId("document").textContent = about;
  byId("about").hidden = !about;
  byId("history").replaceChildren(...history.split("\n").map(turn));
  byId("history").scrollTop = byId("history").scrollHeight;
  byId("responses").replaceChildren(...responses.map((text, side) =>
    element("p", [responses.length > 1 ? element("b", "AB"[side]) : "", text])));
  byId("previous").disabled = place === 0;
  byId("next").disabled = place === items.length - 1;
  showRatings();
}

function showRatings() {
  const given = ratingsOf(items[place]);
  criteria.forEach((box, number) => {
    box.classList.toggle("current", number === criterion);
    for (const button of box.elements) button.ariaPressed = button.value === given[number];
  });
  const done = items.filter(isRated).length;
  Object.assign(byId("bar"), { max: items.length, value: done });
  byId("done").textContent = `${done.toLocaleString("en")} of ${items.length.toLocaleString("en")} rated`;
  byId("finished").hidden = done < items.length;
}

function setRating(value) {
  keep(items[place][0], ratingsOf(items[place]).with(criterion, value).join(","));
}

function rate(value) {
  setRating(value);
  const blank = ratingsOf(items[place]).indexOf("");
  const isLast = criterion === criteria.length - 1;
  if (isLast && blank < 0 && place < items.length - 1) return goTo(place + 1);
  criterion = isLast ? (blank < 0 ? criterion : blank) : criterion + 1;
  showRatings();
}

// Clears this rating or, if there is none, the one before it.
function clear() {
  if (!ratingsOf(items[place])[criterion]) {
    if (criterion === 0 && place === 0) return;
    if (criterion === 0) goTo(place - 1), (criterion = criteria.length);
    criterion -= 1;
  }
  setRating("");
  showRatings();
}

function moveTo(wanted) {
  criterion = Math.min(Math.max(wanted, 0), criteria.length - 1);
  showRatings();
}

function save() {
  const needsGuard = new Set(guarded);
  const cell = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const rows = items.map((item) => [
    item[0], ...item.slice(1).map((number) => (needsGuard.has(number) ? "'" : "") + texts[number]), ...ratingsOf(item),
  ]);
  const content = [header, ...rows].map((row) => `${row.map(cell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", content], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: `${annotator}.csv` }).click();
}

const ACTIONS = {
  ArrowLeft: () => goTo(place - 1),
  ArrowRight: () => goTo(place + 1),
  ArrowUp: () => moveTo(criterion - 1),
  ArrowDown: () => moveTo(criterion + 1),
  Backspace: clear,
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const choice = [...criteria[criterion].elements].find((button) => button.dataset.key === key);
  const command = event.ctrlKey || event.metaKey || event.altKey;
  const action = command ? key === "s" && save : ACTIONS[event.key] ?? (choice && (() => rate(choice.value)));
  if (!action) return;
  event.preventDefault();
  // A held key must not rate or clear item after item.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
criteria.forEach((box, number) => {
  for (const button of box.elements) button.addEventListener("click", () => { criterion = number; rate(button.value); button.blur(); });
});
byId("previous").addEventListener("click", ACTIONS.ArrowLeft);
byId("next").addEventListener("click", ACTIONS.ArrowRight);
byId("unrated").addEventListener("click", () => goTo(Math.max(items.findIndex((item) => !isRated(item)), 0)));
byId("save").addEventListener("click", save);
addEventListener("beforeunload", (event) => { if (remembered.size > 1) event.preventDefault(); });
goTo(Number(recall("place")) || 0);

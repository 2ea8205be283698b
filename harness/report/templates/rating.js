// Rating by keys, mouse and touch.
const DOUBLE_CLICK = { milliseconds: 500, pixels: 24 };
const choicesOf = (box) => [...box.querySelectorAll(".choices button")];
const lastResponse = () => [...document.querySelectorAll(".response")].at(-1);
let place = 0;
let criterion = 0;
let isSeen = false;
let lastClick;
// The changes since the rater last moved by hand, for Backspace.
let changes = [];

const firstBlank = () => Math.max(ratingsOf(items[place]).indexOf(""), 0);

function warn(text) {
  Object.assign(byId("warning"), { textContent: text, hidden: !text });
}

function showResponse() {
  byId("task").open = false;
  keep("started", "yes");
  const tallest = Math.max(...criteria.map((box) => box.offsetHeight));
  byId("criteria").style.setProperty("--tallest", `${tallest}px`);
  byId("position").scrollIntoView({ block: "start" });
}

function showRatings() {
  const given = ratingsOf(items[place]);
  criteria.forEach((box, number) => {
    box.classList.toggle("current", number === criterion);
    for (const button of choicesOf(box)) button.setAttribute("aria-pressed", button.value === given[number]);
    box.querySelector(".clear").hidden = !given[number];
  });
  const done = items.filter(isRated).length;
  Object.assign(byId("bar"), { max: items.length, value: done });
  byId("done").textContent = `${done.toLocaleString("en")} of ${items.length.toLocaleString("en")} rated`;
  byId("finished").hidden = done < items.length || !byId("saved").hidden;
}

function moveTo(wanted) {
  criterion = Math.min(Math.max(wanted, 0), criteria.length - 1);
  warn("");
  showRatings();
  criteria[criterion].scrollIntoView({ block: "nearest" });
}

function load(wanted) {
  place = Math.min(Math.max(wanted, 0), items.length - 1);
  keep("place", `${place}`);
  showItem(place);
  isSeen = false;
  byId("previous").disabled = place === 0;
  byId("next").disabled = place === items.length - 1;
  byId("criteria").scrollTop = 0;
  moveTo(firstBlank());
}

function goTo(wanted) {
  load(wanted);
  showResponse();
  moveTo(criterion);
  look();
}

function look() {
  isSeen ||= isReached(lastResponse());
}

function change(value) {
  changes.push({ place, criterion, before: ratingsOf(items[place])[criterion] });
  keepRating(items[place], criterion, value);
}

function rate(value) {
  look();
  if (!isSeen) {
    warn(`Not rated: read ${items[place].responses.length > 1 ? "both responses" : "the response"} first.`);
    showResponse();
    return lastResponse().previousSibling.scrollIntoView({ block: "start" });
  }
  const isCorrection = isRated(items[place]);
  change(value);
  const isLast = criterion === criteria.length - 1;
  if (isCorrection) return moveTo(criterion + 1);
  if (!isRated(items[place])) return moveTo(isLast ? firstBlank() : criterion + 1);
  // After the last item, those that were skipped come up.
  const next = place < items.length - 1 ? place + 1 : items.findIndex((item) => !isRated(item));
  if (next < 0) return moveTo(criterion);
  goTo(next);
  // Or a second Enter would give the next response the same rating.
  byId("criteria").focus({ preventScroll: true });
}

function clear() {
  if (ratingsOf(items[place])[criterion]) change("");
  moveTo(criterion);
}

// With nothing to undo it clears the current criterion, and so never touches another item.
function undo() {
  const last = changes.pop();
  if (last && last.place !== place) goTo(last.place);
  criterion = last?.criterion ?? criterion;
  keepRating(items[place], criterion, last?.before ?? "");
  moveTo(criterion);
}

function rateByKey(key) {
  const box = criteria[criterion];
  const choice = choicesOf(box).find((button) => button.dataset.key === key);
  if (!choice) return warn(`Not rated: ${key} is not a key of ${box.querySelector("b").textContent}.`);
  if (isInView(box)) return rate(choice.value);
  moveTo(criterion);
  warn("Not rated: this criterion was out of view.");
}

const byHand = (move) => () => { changes = []; move(); };
const ACTIONS = {
  ArrowLeft: byHand(() => goTo(place - 1)),
  ArrowRight: byHand(() => goTo(place + 1)),
  ArrowUp: byHand(() => moveTo(criterion - 1)),
  ArrowDown: byHand(() => moveTo(criterion + 1)),
  Backspace: undo,
  Delete: clear,
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const command = event.ctrlKey || event.metaKey || event.altKey;
  const action = command ? key === "s" && save : ACTIONS[event.key] ?? (/^[a-z\d]$/.test(key) && (() => rateByKey(key)));
  if (action || (event.repeat && key === "enter")) event.preventDefault();
  // A held key must not rate or clear item after item.
  if (action && (!event.repeat || event.key.startsWith("Arrow"))) action();
});

// The first half of a double click moves on, so the second would land on something unread.
function isSecondClick({ detail, pointerType, timeStamp, clientX: x, clientY: y }) {
  if (!detail) return false; // Enter or Space
  const before = lastClick;
  lastClick = { timeStamp, x, y };
  const isNear = before && Math.hypot(x - before.x, y - before.y) < DOUBLE_CLICK.pixels;
  return isNear && ((pointerType === "mouse" && detail > 1) || timeStamp - before.timeStamp < DOUBLE_CLICK.milliseconds);
}

byId("criteria").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button || isSecondClick(event)) return;
  criterion = criteria.indexOf(button.closest("fieldset"));
  if (event.detail) button.blur();
  if (button.matches(".clear")) clear();
  else rate(button.value);
});

function refresh() {
  const marked = criteria.map((box) => box.querySelector("[aria-pressed=true]")?.value ?? "");
  if (same(marked, ratingsOf(items[place]))) return showRatings();
  changes = [];
  moveTo(firstBlank());
}

addEventListener("storage", ({ key }) => {
  if (changes.some((each) => key === prefix + items[each.place].id)) changes = [];
  refresh();
});
addEventListener("focus", refresh);
addEventListener("scroll", look, true);
byId("previous").addEventListener("click", ACTIONS.ArrowLeft);
byId("next").addEventListener("click", ACTIONS.ArrowRight);
byId("unrated").addEventListener("click", byHand(() => goTo(items.findIndex((item) => !isRated(item)))));
byId("task").firstElementChild.addEventListener("click", (event) => {
  if (!byId("task").open) return;
  event.preventDefault();
  showResponse();
});
byId("start").addEventListener("click", showResponse);
byId("save").addEventListener("click", save);

if (recall("started")) goTo(Number(recall("place")) || 0);
else {
  load(Number(recall("place")) || 0);
  // Where the panes stand side by side, the response can be in view together with the task.
  byId("talk").scrollTop = byId("position").offsetTop - byId("talk").offsetTop - byId("talk").clientHeight / 3;
}

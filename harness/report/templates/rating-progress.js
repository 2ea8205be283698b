// Keeping the ratings in the browser, and saving them as a sheet.
const prefix = `harness/${study}/${annotator}/`;
const unkept = new Map();
const newName = () => [...crypto.getRandomValues(new Uint8Array(8))].map((n) => String.fromCharCode(97 + (n % 26))).join("");
const tabName = newName();
let isUnsaved = false;

// One key an item, read afresh each time, so that two open tabs never undo each other's work.
function recall(key) {
  try {
    return unkept.get(key) ?? localStorage.getItem(prefix + key);
  } catch {
    return null;
  }
}

function keep(key, value) {
  try {
    localStorage.setItem(prefix + key, value);
    unkept.delete(key);
  } catch {
    unkept.set(key, value);
    byId("unkept").hidden = false;
  }
}

const ratingsOf = ({ id }) => recall(id)?.split(",") ?? criteria.map(() => "");
const isRated = (item) => !ratingsOf(item).includes("");

function keepRating(item, criterion, value) {
  const given = ratingsOf(item);
  given[criterion] = value;
  keep(item.id, given.join(","));
  isUnsaved = true;
  byId("saved").hidden = true;
}

// On import, a save replaces the earlier ones of the same browser, as it has all that they had.
// That does not hold where ratings could not be kept, so such a tab has a name of its own.
function stamp() {
  const time = Math.max(Date.now(), Number(recall("saved")) + 1);
  keep("saved", `${time}`);
  keep("browser", recall("browser") ?? newName());
  const name = unkept.size ? tabName : recall("browser");
  return `${new Date(time).toISOString().replace("T", " ").replace("Z", "")} in browser ${name}`;
}

function save() {
  const when = stamp();
  const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const whole = (pieces) => pieces.map((number) => texts[number]).join("");
  const rows = items.map((item) => [item.id, ...item.cells.map(whole), ...ratingsOf(item), ...signature, when]);
  const lines = [header, ...rows].map((row) => `${row.map(quoted).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: file }).click();
  isUnsaved = false;
  byId("finished").hidden = true;
  Object.assign(byId("saved"), { hidden: false, textContent: `Look for ${file} in your downloads, and send the newest one back.` });
}

addEventListener("beforeunload", (event) => { if (isUnsaved && unkept.size) event.preventDefault(); });

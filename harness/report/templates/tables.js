"use strict";

function sortKey(cell) {
  const text = cell.dataset.value ?? cell.textContent.trim().replaceAll(",", "");
  if (cell.classList.contains("absent") || !text) return null;
  return cell.matches("th, .name") || Number.isNaN(parseFloat(text)) ? text : parseFloat(text);
}

// Absent values go last in either direction.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const first = heading.matches(".name") ? "ascending" : "descending";
  const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? first;
  for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
  const keyed = [...body.rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    const gap = typeof a === "number" && typeof b === "number"
      ? a - b : `${a}`.localeCompare(`${b}`, "en", { numeric: true });
    return order === "ascending" ? gap : -gap;
  });
  body.append(...keyed.map(([, row]) => row));
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => sortBy(heading));
}

function showMetric(metric) {
  for (const chooser of document.querySelectorAll(".chooser")) chooser.value = metric;
  for (const part of document.querySelectorAll("[data-metric]")) part.hidden = part.dataset.metric !== metric;
}

for (const chooser of document.querySelectorAll(".chooser")) {
  chooser.addEventListener("change", () => showMetric(chooser.value));
  addEventListener("pageshow", () => showMetric(chooser.value));
}

// Paper cannot be clicked open.
let openedToPrint = [];
addEventListener("beforeprint", () => {
  openedToPrint = [...document.querySelectorAll("section > details:not([open])")];
  for (const each of openedToPrint) each.open = true;
});
addEventListener("afterprint", () => { for (const each of openedToPrint) each.open = false; });

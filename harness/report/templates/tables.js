"use strict";
{% include "unpack.js" %}

function sortKey(cell) {
  const text = cell.dataset.value ?? cell.textContent.trim().replaceAll(",", "");
  if (cell.classList.contains("absent") || !text) return null;
  return cell.matches("th, .name") || Number.isNaN(parseFloat(text)) ? text : parseFloat(text);
}

// The first click puts the best first. Absent values go last in either direction.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const first = heading.matches('.name, [data-better="lower"]') ? "ascending" : "descending";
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

function makeSortable(table) {
  [...table.tBodies[0].rows].forEach((row, place) => { row.dataset.place = place; });
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(heading.firstChild ?? "");
    heading.prepend(button);
    heading.addEventListener("click", () => sortBy(heading));
  }
}

// A table that is wider than the screen says how many columns it hides, and scrolls to them.
function signHiddenColumns(scroller) {
  const sign = document.createElement("button");
  sign.className = "more";
  sign.hidden = true;
  scroller.before(sign);
  const headings = [...scroller.querySelectorAll("thead th")];
  const hidden = () => {
    const edge = scroller.getBoundingClientRect().right + 1;
    return headings.filter((heading) => heading.getBoundingClientRect().right > edge);
  };
  const update = () => {
    const count = hidden().length;
    sign.hidden = scroller.scrollWidth <= scroller.clientWidth + 1;
    sign.textContent = count ? `${count} more column${count > 1 ? "s" : ""} →` : "← First columns";
    scroller.classList.toggle("cut", count > 0);
  };
  sign.addEventListener("click", () => {
    const [next] = hidden();
    const step = next && next.getBoundingClientRect().left - headings[0].getBoundingClientRect().right;
    scroller.scrollLeft = next ? scroller.scrollLeft + Math.max(step, 40) : 0;
  });
  scroller.addEventListener("scroll", update);
  new ResizeObserver(update).observe(scroller);
}

function prepareTables(root) {
  root.querySelectorAll("table.sortable").forEach(makeSortable);
  root.querySelectorAll(".scroll").forEach(signHiddenColumns);
}

// Python wrote each row's text in each form, so this only puts them in the order on screen.
function inOrder({ blocks, parts }, table) {
  const shown = table ? [...table.tBodies[0].rows].map((row) => Number(row.dataset.place)) : [];
  const order = Array.from(blocks[0] ?? [], (_, place) => shown[place] ?? place);
  const isSorted = order.some((row, place) => row !== place);
  return parts.map((part) => {
    if ("block" in part) return order.slice(part.start, part.stop).map((row) => blocks[part.block][row]).join("");
    return part.unsorted && isSorted ? "" : part.text;
  }).join("");
}

async function download(button) {
  const line = button.closest(".downloads");
  const forms = JSON.parse(await unpacked(JSON.parse(line.querySelector("script").textContent)));
  const table = line.previousElementSibling?.querySelector(":scope > table.sortable");
  const link = document.createElement("a");
  link.download = line.dataset.name + button.value;
  link.href = URL.createObjectURL(new Blob([inOrder(forms[button.value], table)], { type: "application/octet-stream" }));
  link.click();
}

// Packed markup is the report's own, escaped like the rest of the page.
function unpackShown() {
  for (const part of document.querySelectorAll("[data-packed]")) {
    if (part.closest("[hidden]")) continue;
    const { packed } = part.dataset;
    delete part.dataset.packed;
    part.textContent = "";
    unpacked(packed).then((markup) => {
      part.innerHTML = markup;
      prepareTables(part);
    });
  }
}

function showMetric(metric) {
  for (const chooser of document.querySelectorAll(".chooser")) chooser.value = metric;
  for (const part of document.querySelectorAll("[data-metric]")) part.hidden = part.dataset.metric !== metric;
  unpackShown();
}

// A link may lead to something folded.
function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}

prepareTables(document);
for (const button of document.querySelectorAll(".downloads button")) button.addEventListener("click", () => download(button));
for (const chooser of document.querySelectorAll(".chooser")) {
  chooser.addEventListener("change", () => showMetric(chooser.value));
  addEventListener("pageshow", () => showMetric(chooser.value));
}
addEventListener("hashchange", openTarget);
openTarget();

// Paper cannot be clicked open.
let openedToPrint = [];
addEventListener("beforeprint", () => {
  openedToPrint = [...document.querySelectorAll("section > details:not([open])")];
  for (const each of openedToPrint) each.open = true;
});
addEventListener("afterprint", () => { for (const each of openedToPrint) each.open = false; });

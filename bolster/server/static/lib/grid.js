// A result's table. Only the rows in view are in the page.

import { firstTerms } from "./answers.js";
import { debounced, fill, h, newId } from "./dom.js";
import { collator, number } from "./format.js";
import { href } from "./routes.js";
import { isNumeric, magnitude, shorten, termText, termView } from "./terms.js";
import { copyButton, dialog, searchBox } from "./ui.js";

const ROW = 32; // pixels, as in the style sheet
const SPARE_ROWS = 6;

/** Unbound first, then numbers and times by value, then text. */
function compare(a, b) {
  if (a.kind !== b.kind) return a.kind - b.kind;
  return (a.kind === 1 && a.value - b.value) || collator.compare(a.text, b.text);
}

function sortKey(term) {
  const value = magnitude(term);
  return { kind: !term ? 0 : Number.isNaN(value) ? 2 : 1, value, text: term?.value ?? "" };
}

function showValue(name, term, prefixes) {
  const kind = term.datatype ? shorten(term.datatype, prefixes) : { uri: "IRI", bnode: "blank node" }[term.type];
  const close = (event) => event.target.closest("dialog").close();
  const about = href("query", "", { text: `SELECT ?property ?value WHERE {\n  <${term.value}> ?property ?value\n}`, run: "" });
  dialog({
    title: `?${name}`,
    body: [
      h("p.value", null, termView(term, {}, { longest: 1e6 })),
      h("div.row", null, h("span.muted.small", null, kind ?? "text"), copyButton("Copy the value", () => term.value),
        term.type === "uri" && h("a", { href: about, onclick: close }, "Ask what is known of it")),
    ],
  });
}

export function grid(result, prefixes) {
  const id = newId();
  const all = Array.from({ length: result.length }, (_, index) => index);
  const columns = result.columns.map((name, index) => {
    const terms = firstTerms(result, index);
    const longest = Math.max(name.length + 2, ...terms.map((term) => termText(term, prefixes).length));
    const kind = terms.length > 0 && terms.every(isNumeric) && "numeric";
    return { name, kind, width: Math.min(440, Math.max(90, 28 + longest * 7.8)) };
  });
  let [sorted, shown, sorting, active] = [all, all, null, [0, 0]];

  function draw() {
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW) - SPARE_ROWS);
    const last = Math.min(shown.length, first + Math.ceil(scroller.clientHeight / ROW) + 2 * SPARE_ROWS);
    const gap = (rows) => rows > 0 && h("tr", { "aria-hidden": "true", style: { height: `${rows * ROW}px` } });
    fill(body, gap(first), shown.slice(first, last).map((index, n) => row(index, first + n)), gap(shown.length - last));
    if (body.querySelector(".active")) scroller.setAttribute("aria-activedescendant", id);
    else scroller.removeAttribute("aria-activedescendant");
  }

  function row(index, at) {
    const terms = result.row(index);
    const cell = ({ kind }, column) => {
      const isActive = at === active[0] && column === active[1];
      return h(isActive ? "td.active" : "td", { role: "gridcell", class: kind, id: isActive && id, "data-at": `${at} ${column}` },
        termView(terms[column], prefixes, { tabindex: -1 }));
    };
    return h("tr", { role: "row", "aria-rowindex": at + 2 },
      h("th.numeric", { role: "rowheader" }, number(at + 1)), columns.map(cell), h("td"));
  }

  function sortBy(column) {
    const direction = sorting?.column !== column ? 1 : sorting.direction === 1 ? -1 : 0;
    sorting = direction ? { column, direction } : null;
    headings.forEach((each, index) =>
      (each.ariaSort = index === sorting?.column ? (direction > 0 ? "ascending" : "descending") : null));
    const keys = sorting && all.map((index) => sortKey(result.term(index, column)));
    sorted = sorting ? all.toSorted((a, b) => direction * compare(keys[a], keys[b])) : all;
    narrow();
  }

  function narrow() {
    const sought = filter.value.toLowerCase();
    const has = (term) => termText(term, prefixes).toLowerCase().includes(sought);
    shown = sought ? sorted.filter((index) => result.row(index).some(has)) : sorted;
    matches.textContent = sought ? `${number(shown.length)} of ${number(result.length)} match` : "";
    scroller.ariaRowCount = shown.length + 1;
    active = [0, active[1]];
    scroller.scrollTop = 0;
    draw();
  }

  function openActive() {
    const term = shown.length && result.term(shown[active[0]], active[1]);
    if (term) showValue(columns[active[1]].name, term, prefixes);
  }

  function onkeydown(event) {
    if (event.target !== scroller) return;
    const page = Math.floor(scroller.clientHeight / ROW) - 1;
    const step = {
      ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
      PageUp: [-page, 0], PageDown: [page, 0], Home: [-Infinity, 0], End: [Infinity, 0],
    }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (!step) return openActive();
    active = [shown.length, columns.length].map((size, n) => Math.max(0, Math.min(size - 1, active[n] + step[n])));
    const top = active[0] * ROW;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + 2 * ROW - scroller.clientHeight));
    draw();
    document.getElementById(id)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** The rows are not drawn anew, which would lose a selection, a double click or a link. */
  function onmousedown(event) {
    const cell = event.target.closest("[data-at]");
    if (!cell) return;
    active = cell.dataset.at.split(" ").map(Number);
    body.querySelector(".active")?.removeAttribute("id");
    body.querySelector(".active")?.classList.remove("active");
    cell.id = id;
    cell.classList.add("active");
  }

  const headings = columns.map(({ name, kind, width }, index) =>
    h("th", { role: "columnheader", class: kind, style: { width: `${width}px` } },
      h("button", { type: "button", title: `Sort by ${name}`, onclick: () => sortBy(index) }, name)));
  const body = h("tbody", { onmousedown, ondblclick: openActive });
  const numbers = h("th", { role: "columnheader", "aria-label": "Row", style: { width: `${30 + 8 * number(result.length).length}px` } });
  const scroller = h("div.grid",
    { role: "grid", tabindex: 0, "aria-label": "Results", "aria-rowcount": result.length + 1, onscroll: draw, onkeydown },
    h("table", { role: "presentation" }, h("thead", null, h("tr", { role: "row" }, numbers, headings, h("td"))), body));
  const filter = searchBox("Filter rows", debounced(narrow, 150));
  const matches = h("span.muted.small", { role: "status" });
  new ResizeObserver(draw).observe(scroller);
  return h("div.fills", null, scroller, h("div.bar.foot", null, filter, matches));
}

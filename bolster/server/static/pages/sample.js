// A wrapper's first rows and their triples, for a source's page and for previews.

import { h } from "../lib/dom.js";
import { fromJson, termView } from "../lib/terms.js";
import * as ui from "../lib/ui.js";

const TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";

export function sampleView({ columns, rows, triples, problems }, prefixes, tab) {
  const cell = (index) => (row) =>
    row[index]?.type === "uri" && row[index].value === TYPE ? "a" : termView(fromJson(row[index]), prefixes);
  const table = (label, names, items) => () => items.length
    ? ui.table(label, names.map((name, index) => [name, cell(index), "tight"]), items)
    : ui.empty("search", `No ${label.toLowerCase()}`, "The wrapper reads no data that gives any.");
  const panels = {
    ...(columns.length && { Rows: table("Rows", columns, rows) }),
    Triples: table("Triples", ["Subject", "Property", "Object"], triples),
  };
  const tabs = ui.tabs("Sample", panels, h("span.muted.small", null, "Up to 20 rows"));
  if (tab in panels) tabs.show(tab);
  const notices = problems.length > 0 && h("div.notices.stack", { tabindex: 0 }, problems.map((text) => ui.notice("warn", text)));
  return Object.assign(h("div.fills.sample", null, notices, tabs), { tabs });
}

// A query's answer: its table, its chart, and downloads.

import { ask } from "../lib/answers.js";
import { chart } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { counted, duration } from "../lib/format.js";
import { grid } from "../lib/grid.js";
import * as ui from "../lib/ui.js";

// The server's name for each format, its label, and its file's suffix.
const TABLES = [
  ["sheet", "CSV for spreadsheets", "csv"], ["csv", "CSV, as the standard has it"], ["tsv", "TSV"],
  ["json", "JSON"], ["xml", "XML"], ["parquet", "Parquet"], ["arrow", "Arrow", "arrows"],
];
const GRAPHS = [["ttl", "Turtle"], ["nt", "N-Triples"], ["jsonld", "JSON-LD"], ["rdf", "RDF/XML"]];

/** The query runs again, so that the file is whole however large the answer is. */
async function download(question, format, suffix) {
  const response = await ask(question, "*/*", { "bolster-format": format });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `${question.name || "results"}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function downloads({ question, isGraph }) {
  const item = ([format, label, suffix = format]) => ui.button(label, async () => {
    await download(question, format, suffix);
    menu.hidePopover();
  }, { kind: "quiet" });
  const menu = h("div.menu", { popover: true, role: "group", "aria-label": "Formats" }, (isGraph ? GRAPHS : TABLES).map(item));
  const opener = ui.button("Download", () => {
    const { bottom, right } = opener.getBoundingClientRect();
    const top = Math.min(bottom + 4, innerHeight - 34 * menu.children.length - 16);
    Object.assign(menu.style, { top: `${top}px`, right: `${Math.max(8, innerWidth - right)}px` });
  }, { symbol: "download" });
  opener.popoverTargetElement = menu;
  return [opener, menu];
}

export function results(result, prefixes) {
  const size = counted(result.length, result.isGraph ? "triple" : "row");
  const notices = [
    result.leftOut.length > 0 && ui.notice("warn", h("strong", null, "This answer is partial"),
      result.leftOut.map((text) => h("p", null, text))),
    !result.isWhole && ui.notice("info", `Only the first ${size} are shown, sorted and charted. A download has them all.`),
  ];
  const summary = h("span.muted.small", { role: "status" }, !result.isWhole && "Over ", !result.boolean && `${size} in `, duration(result.seconds));
  const table = () => {
    if (result.boolean) return h("div.empty", null, h("strong.verdict", null, result.boolean));
    if (result.length) return grid(result, prefixes);
    return ui.empty("search", "No rows", "Nothing matches. Explain shows which wrappers the query can use.");
  };
  const panels = { Table: table, ...(result.length && !result.isGraph && { Chart: () => chart(result, prefixes) }) };
  return [
    notices.some(Boolean) && h("div.notices.stack", { tabindex: 0 }, notices),
    ui.tabs("Answer", panels, summary, downloads(result)),
  ];
}

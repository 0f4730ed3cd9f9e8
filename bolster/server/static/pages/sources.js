// Sources: the list of them. One source's own page is in source.js.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, collator, counted, number } from "../lib/format.js";
import { href } from "../lib/routes.js";
import * as ui from "../lib/ui.js";
import { health, sourcePage } from "./source.js";

export async function page({ name }, signal) {
  if (name) return sourcePage(name, signal);
  const [sources, alerts] = await Promise.all([get("api/sources", { signal }), get("api/alerts", { signal })]);
  const add = () => ui.linkButton("Add a source", href("add"), { kind: "primary", symbol: "plus" });
  if (!sources.length) {
    return h("div.page", null, ui.header("Sources"), h("section.card", null,
      ui.empty("sources", "No sources yet", "Upload a file or point at data, and Bolster suggests a mapping.", add())));
  }
  sources.sort((a, b) => collator.compare(a.name, b.name));
  const open = Map.groupBy(alerts, (each) => each.source);
  const places = (source) => [...new Set(source.versions.map((each) => each.location))].join(", ");
  const columns = [
    ["Source", (each) => h("a.strong", { href: href("sources", each.name) }, each.name)],
    ["State", (each) => health(each, open.get(each.name) ?? [])],
    ["Format", (each) => [...new Set(each.versions.map((version) => version.format))].join(", ")],
    ["Location", (each) => h("span.mono.muted", { title: places(each) }, places(each)), "tight"],
    ["Versions", (each) => number(each.versions.length), "numeric"],
    ["Last arrival", (each) => ago(each.last_arrival), "tight"],
  ];
  const listing = h("div");
  const showMatches = () => {
    const sought = search.value.toLowerCase();
    const text = (each) => [each.name, places(each), ...each.versions.map((version) => version.name)].join(" ");
    const found = sources.filter((each) => text(each).toLowerCase().includes(sought));
    fill(listing, found.length ? ui.table("Sources", columns, found) : ui.empty("search", "No source matches", "Try a part of its name, wrapper or location."));
  };
  const search = ui.searchBox("Find a source", showMatches);
  showMatches();
  const wrappers = sources.reduce((sum, each) => sum + each.versions.length, 0);
  return h("div.page", null,
    ui.header("Sources", `${counted(sources.length, "source")}, read by ${counted(wrappers, "wrapper")}`, search, add()),
    h("section.card", null, listing));
}

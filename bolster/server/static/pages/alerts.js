// Alerts: what changed in the sources, what that affects, and the fix.

import { get, latest, path, post } from "../lib/api.js";
import { debounced, fill, h } from "../lib/dom.js";
import { code, diffView } from "../lib/editor.js";
import { ago, counted, sentence } from "../lib/format.js";
import { currentOntology } from "../lib/ontology.js";
import { href, remember } from "../lib/routes.js";
import { shorten } from "../lib/terms.js";
import * as ui from "../lib/ui.js";
import { columnChanges } from "./source.js";

const isOpen = (alert) => ["open", "acknowledged"].includes(alert.state);

function badges(alert) {
  const tone = ["accepted", "resolved"].includes(alert.state) ? "good" : "";
  return [
    isOpen(alert) && (alert.breaking ? ui.badge("Breaking", "bad") : ui.badge("Notice", "warn")),
    alert.state !== "open" && ui.badge(sentence(alert.state), tone),
  ];
}

export async function page({ name }, signal) {
  const { prefixes } = await currentOntology({ signal });
  const restart = latest();
  const filter = ui.select([["open", "Open"], ["all", "All"]], "open", { onchange: () => choose("") });
  const body = h("div");
  const listing = h("div.card.alert-list", { role: "group", "aria-label": "Alerts" });
  const details = h("section.card.alert", { "aria-label": "The chosen alert", tabindex: -1 });
  const both = h("div.alerts", null, listing, details);
  let [alerts, chosen, drawn] = [[], name, null];

  /** The chosen alert stays in view once it is closed, so that the outcome can be read. */
  async function reload() {
    const options = { signal: AbortSignal.any([signal, restart()]) };
    alerts = await get("api/alerts?state=all", options);
    choose(chosen);
  }

  function choose(id) {
    const shown = alerts.filter((each) => filter.value === "all" || isOpen(each) || each.id === id);
    const current = shown.find((each) => each.id === id) ?? shown.find((each) => each.breaking) ?? shown[0];
    chosen = current?.id ?? "";
    remember("alerts", chosen);
    if (!current) {
      return fill(body, h("section.card", null, ui.empty("check", "No open alerts",
        "Bolster watches the sources. When one changes shape, the alert and its fix appear here at once.")));
    }
    const focused = listing.contains(document.activeElement) && document.activeElement.dataset.id;
    const item = (each) => h("button.item", { type: "button", "data-id": each.id, "aria-current": each === current && "true", onclick: () => choose(each.id) },
      h("span.row.apart", null, h("strong", null, sentence(each.kind)), h("span.row", null, badges(each))),
      h("span.muted.small.clipped", null, [each.wrapper ?? each.source, each.column].filter(Boolean).join(" · "), " · ", ago(each.raised_at)));
    fill(listing, ui.list("div", shown, item, Math.max(50, shown.indexOf(current) + 1)));
    [...listing.querySelectorAll(".item")].find((each) => each.dataset.id === focused)?.focus();
    if (JSON.stringify(current) !== drawn) {
      if (details.contains(document.activeElement)) details.focus();
      fill(details, alertView(current, prefixes, act));
    }
    drawn = JSON.stringify(current);
    if (body.firstChild !== both) fill(body, both);
  }

  const reloadSoon = debounced(() => reload().catch((error) => error.name === "AbortError" || ui.toast(ui.problem(error))), 50);

  /** A refusal may mean that the alert has changed, so that the list is loaded in either case. */
  async function act(url) {
    try {
      return await post(url);
    } finally {
      reloadSoon();
      dispatchEvent(new Event("bolster:changed"));
    }
  }

  await reload();
  addEventListener("bolster:alert", reloadSoon, { signal });
  addEventListener("bolster:connection", ({ detail: isLive }) => isLive && reloadSoon(), { signal });
  const check = async () => ui.toast(`Checked: ${counted((await act("api/check")).length, "open alert")}.`, "info");
  return h("div.page", null,
    ui.header("Alerts", "Changes in the sources, as they happen", ui.inlineField("Show", filter), ui.button("Check now", check, { symbol: "refresh" })),
    body);
}

function alertView(alert, prefixes, act) {
  const action = (label, verb, options) => ui.button(label, () => act(path`api/alerts/${alert.id}/${verb}`), options);
  const section = (title, ...content) => h("div", null, h("h3.eyebrow", null, title), h("div.stack", null, content));
  const chips = (title, items, render) => items.length > 0 && section(title, ui.list("div.row", items, render));
  const { fix } = alert;
  return ui.padded(
    h("div.row", null, h("h2", null, sentence(alert.kind)), badges(alert), h("span.spacer"),
      h("span.muted.small", null, h("a", { href: href("sources", alert.source) }, alert.source), " · ", ago(alert.raised_at))),
    h("p", null, alert.message),
    alert.state === "accepted" && ui.notice("good", `The fix was accepted, as release ${alert.release}.`),
    alert.columns_before.length + alert.columns_after.length > 0 &&
      section("Schema", columnChanges(alert.columns_before, alert.columns_after, true)),
    h("div.affected", null,
      chips("Queries affected", alert.queries, (query) => ui.chip(query, href("query", query))),
      chips("Features affected", alert.features, (iri) => ui.chip(shorten(iri, prefixes))),
      chips("Kept results affected", alert.materializations, (kept) => ui.chip(kept, href("tuning")))),
    alert.recent_queries.length > 0 && ui.disclosure(`${counted(alert.recent_queries.length, "recent query", "recent queries")} affected`,
      h("div.stack", null, alert.recent_queries.map((text) => code(text, "rq", "A recent query")))),
    fix && section(isOpen(alert) ? "Suggested fix" : "Fix", h("p", null, fix.summary),
      isOpen(alert) && !fix.sure && ui.notice("warn", "The data does not settle this. Check the fix before you accept it."),
      diffView(fix.diff)),
    h("div.row", null,
      isOpen(alert) && fix && action("Accept the fix", "accept", { kind: "primary", symbol: "check" }),
      alert.state === "open" && action("Acknowledge", "acknowledge", { title: "Keep it open, but stop counting it" }),
      isOpen(alert) && action("Dismiss", "dismiss", { title: "The data is right as it is" }),
      ["dismissed", "acknowledged"].includes(alert.state) && action("Reopen", "reopen")));
}

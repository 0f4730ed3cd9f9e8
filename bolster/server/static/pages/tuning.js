// Tuning: what is kept, why, and what it saves.

import { get, latest, post } from "../lib/api.js";
import { diagram, edge, legend, node } from "../lib/diagram.js";
import { fill, h } from "../lib/dom.js";
import { ago, bytes, counted, duration, number, percent, sentence } from "../lib/format.js";
import { href } from "../lib/routes.js";
import * as ui from "../lib/ui.js";

const ROW = 40; // pixels between the nodes of a column
const COLUMN = 280;
const MOST_OF_A_TYPE = 12;

export async function page(_, signal) {
  const restart = latest();
  const body = h("div.stack.roomy");
  const outcome = h("div.contents");
  const show = async () => {
    const drawing = AbortSignal.any([signal, restart()]);
    const tuning = await get("api/tuning", { signal: drawing });
    fill(body, overview(tuning, await flow(tuning.graph, drawing)));
  };
  const tune = (isTrial) => async () => {
    const cycle = await post(`api/tune?dry_run=${isTrial}`);
    const found = `${counted(cycle.materializations.length, "result")} in ${bytes(cycle.used_bytes)}`;
    fill(outcome, ui.notice(isTrial ? "info" : "good",
      h("strong", null, isTrial ? `Tuning would keep ${found}` : `Tuned: keeping ${found}`),
      h("p", null, `It weighed ${counted(cycle.candidates, "candidate")} for ${counted(cycle.queries, "query", "queries")}.`),
      isTrial && cycle.materializations.map((each) => h("p.mono", null, each.description))));
    await show();
  };
  await show();
  return h("div.page", null,
    ui.header("Tuning", "Results that Bolster keeps, to speed up what is asked often",
      ui.button("Dry run", tune(true)), ui.button("Tune now", tune(false), { kind: "primary", symbol: "tuning" })),
    outcome, body);
}

function overview(tuning, graph) {
  const { materializations, used_bytes: used, budget_bytes: budget } = tuning;
  const goal = ([name, weight]) => h("div.goal", null, h("span", null, sentence(name)), ui.meter(weight, percent(weight)), percent(weight));
  return [
    !tuning.enabled && ui.notice("info", "Tuning is off, so that queries use no kept results. It is set by tuning.enabled in bolster.toml, and by --no-tuning."),
    h("div.stats", null,
      ui.stat("Time saved", duration(tuning.saved_seconds)),
      ui.stat("Storage used", [bytes(used), h("small.muted", null, ` of ${bytes(budget)}`)], ui.meter(used / budget, "Share of the budget")),
      ui.stat("Kept results", number(materializations.length)),
      ui.stat("Last cycle", tuning.last_cycle ? ago(tuning.last_cycle) : "None yet")),
    h("div.columns.wide-first", null,
      ui.card("Flow graph", graph),
      ui.card("Design goals", ui.padded(Object.entries(tuning.goals).map(goal),
        h("p.muted.small", null, "The weight of each goal in choosing what to keep. Set them under [tuning.goals] in bolster.toml.")))),
    h("section.card", null, ui.tabs("Tuning", {
      "Kept results": () => kept(materializations),
      Workload: () => workload(tuning.workload),
      Decisions: () => decisions(tuning.decisions),
    })),
  ];
}

/** Each node stands one column after its last input, and near the rows of its inputs. */
function positions({ nodes, edges }) {
  const inputs = Map.groupBy(edges, (each) => each.to);
  const inputsOf = (id) => (inputs.get(id) ?? []).map((each) => each.from);
  const sources = new Set(nodes.filter((each) => each.type === "source").map((each) => each.id));
  const depths = new Map();
  const depth = (id) => {
    if (!depths.has(id)) depths.set(id, 0).set(id, Math.max(sources.has(id) ? 0 : 1, ...inputsOf(id).map((each) => depth(each) + 1)));
    return depths.get(id);
  };
  const last = 1 + Math.max(0, ...nodes.filter((each) => each.type !== "query").map((each) => depth(each.id)));
  const columns = Map.groupBy(nodes, (each) => (each.type === "query" ? last : depth(each.id)));
  const placed = new Map();
  for (const [column, members] of [...columns].sort(([a], [b]) => a - b)) {
    const pull = ({ id }) => inputsOf(id).reduce((sum, each, _, all) => sum + (placed.get(each)?.y ?? 0) / all.length, 0);
    members.toSorted((a, b) => pull(a) - pull(b))
      .forEach(({ id }, row) => placed.set(id, { x: column * COLUMN, y: (row - members.length / 2) * ROW }));
  }
  return placed;
}

/** What can be read at once: of each type of node, the kept, then their neighbours, then others. */
function chiefPart({ nodes, edges }, keptIds) {
  const near = new Set(edges.flatMap(({ from, to }) => (keptIds.has(from) || keptIds.has(to) ? [from, to] : [])));
  const rank = (each) => Number(each.kept) + Number(near.has(each.id));
  const chosen = [...Map.groupBy(nodes, (each) => each.type).values()].flatMap((group) =>
    group.toSorted((a, b) => rank(b) - rank(a)).filter((each, n) => each.kept || n < MOST_OF_A_TYPE));
  const ids = new Set(chosen.map((each) => each.id));
  return { nodes: chosen, edges: edges.filter(({ from, to }) => ids.has(from) && ids.has(to)) };
}

async function flow(graph, signal) {
  if (!graph.nodes.length) return ui.empty("graph", "No cycle has drawn a graph yet", "Run some queries, and then tune.");
  const view = await diagram("Sources flow through candidates to queries. The tables below list the same.", signal);
  const keptIds = new Set(graph.nodes.filter((each) => each.kept).map((each) => each.id));
  const kind = (each) => (each.kept ? "picked" : { source: "boxed", query: "asked" }[each.type] ?? "");
  const rows = (count) => count !== null && counted(Math.round(count), "row");
  const title = (each) => (each.kind && each.type === "candidate" ? [sentence(each.kind), rows(each.rows)].filter(Boolean).join(" · ") : each.label);
  const every = ui.checkbox("Everything", { onchange: draw });
  const chief = chiefPart(graph, keptIds);

  function draw() {
    const { nodes, edges } = every.control.checked ? graph : chief;
    const placed = positions({ nodes, edges });
    const tallest = Math.max(...[...placed.values()].map((each) => -2 * each.y));
    view.element.style.minHeight = `${Math.max(260, Math.min(tallest + 50, 640))}px`;
    view.draw([
      ...nodes.map((each) => ({ ...node(each.id, title(each), kind(each), { about: each }), position: placed.get(each.id) })),
      ...edges.map(({ from, to }) => edge(from, to, keptIds.has(from) || keptIds.has(to) ? "flow picked" : "flow")),
    ], { name: "preset" });
  }

  draw();
  const caption = h("span.muted.small.clipped.caption", null, "Point at a node to see what it holds.");
  view.cy.on("mouseover tap", "node", ({ target }) => {
    const { label, bytes: size } = target.data("about");
    caption.title = caption.textContent = [size !== null && bytes(size), label].filter(Boolean).join(" · ");
  });
  return [view.element, h("div.bar.foot", null,
    legend(["boxed", "Source"], ["minor", "Candidate"], ["picked", "Kept"], ["asked", "Query"]), caption,
    chief.nodes.length < graph.nodes.length && every)];
}

const described = (each) => [h("div.mono", null, each.description), h("div.muted.small", null, each.reason)];

function kept(all) {
  if (!all.length) return ui.empty("tuning", "Nothing is kept", "A result is kept once the time that it saves outweighs its storage and upkeep.");
  return ui.table("Kept results", [
    ["Result", described],
    ["State", (each) => (each.fresh ? ui.badge("Fresh", "good") : ui.badge("Out of date", "warn"))],
    ["Rows", (each) => number(each.rows), "numeric"],
    ["Size", (each) => bytes(each.bytes), "numeric"],
    ["Uses", (each) => number(each.uses), "numeric"],
    ["Saved", (each) => duration(each.saved_seconds), "numeric"],
    ["Built", (each) => ago(each.built), "tight"],
  ], all);
}

function workload(all) {
  if (!all.length) return ui.empty("query", "No queries yet", "Each shape of query that is asked appears here, with its times.");
  return ui.table("Workload", [
    ["Query", ({ id, text }) => text === null ? h("span.muted", { title: "An admin token shows its text" }, `Query ${id}`)
      : h("a.mono", { href: href("query", "", { text }), title: text.slice(0, 1000) }, text.slice(0, 200)), "tight"],
    ["Runs", (each) => number(each.count), "numeric"],
    ["Untuned", (each) => duration(each.untuned_seconds), "numeric"],
    ["Now", (each) => duration(each.seconds), "numeric"],
    ["Kept results used", (each) => number(each.materializations.length), "numeric"],
    ["Last asked", (each) => ago(each.last_seen), "tight"],
  ], all);
}

function decisions(all) {
  if (!all.length) return ui.empty("tuning", "No decisions yet", "Each cycle says here what it built, kept, dropped or rejected, and why.");
  const tones = { build: "good", keep: "good", refresh: "good", drop: "warn" };
  return ui.table("Decisions", [
    ["Decision", (each) => ui.badge(sentence(each.action), tones[each.action])],
    ["Result", described],
    ["Predicted gain", (each) => duration(each.predicted_gain), "numeric"],
    ["Measured gain", (each) => duration(each.measured_gain), "numeric"],
    ["When", (each) => ago(each.time), "tight"],
  ], all);
}

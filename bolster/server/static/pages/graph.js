// Graph: concepts, features and links; a wrapper's coverage; and building a query from them.

import { buildQuery } from "../lib/builder.js";
import { diagram, edge, legend, node } from "../lib/diagram.js";
import { fill, h } from "../lib/dom.js";
import { code } from "../lib/editor.js";
import { counted, number } from "../lib/format.js";
import { currentOntology } from "../lib/ontology.js";
import { href, remember } from "../lib/routes.js";
import { localName } from "../lib/terms.js";
import * as ui from "../lib/ui.js";

// More cannot be read, so that a larger ontology is shown around the concept in focus.
const MOST_NODES = 70;
const MOST_CONCEPTS = 25;
const MOST_FEATURES = 25;
const MOST_LINKS = 100;
const LAYOUT = {
  name: "cose", randomize: false, numIter: 1500, componentSpacing: 60, nodeOverlap: 20, gravity: 0.6,
  nodeRepulsion: (each) => (each.hasClass("major") ? 60_000 : 12_000),
  idealEdgeLength: (each) => (each.data("label") ? 40 + 5 * each.data("label").length : each.hasClass("dashed") ? 80 : 30),
};

let pickedIds = []; // kept while other pages are visited

/** The concepts nearest to `seeds`, with the features that are `covered`, or else those of the first. */
function visiblePart(ontology, seeds, covered) {
  const all = [...ontology.concepts.values()];
  const features = all.flatMap((each) => each.features);
  if (all.length + features.length <= MOST_NODES) return { concepts: all, features, isWhole: true };
  const near = new Set(seeds);
  for (const iri of near) {
    if (near.size >= MOST_CONCEPTS) break;
    const { links, parents, children } = ontology.concepts.get(iri);
    for (const other of [...links.flatMap((link) => [link.from, link.to]), ...parents, ...children]) near.add(other);
  }
  const concepts = all.length <= MOST_CONCEPTS ? all : [...near].slice(0, MOST_CONCEPTS).map((iri) => ontology.concepts.get(iri));
  const wanted = covered
    ? concepts.flatMap((each) => each.features).filter((each) => covered.has(each.id))
    : ontology.concepts.get(seeds[0]).features;
  return { concepts, features: wanted.slice(0, MOST_FEATURES), isWhole: false };
}

function elements(ontology, { concepts, features }) {
  const shown = new Set(concepts.map((each) => each.iri));
  const title = (term) => term.label ?? localName(term.iri);
  const isKey = (feature) => ontology.concepts.get(feature.concept).key.includes(feature.iri);
  const links = concepts.flatMap(({ iri, links }) => links.filter((link) => link.from === iri && shown.has(link.to)));
  // The layout starts from a circle, with each feature outside its concept, to have few crossings.
  const angles = new Map(concepts.map((each, n) => [each.iri, (2 * Math.PI * n) / concepts.length]));
  const at = (angle, radius) => ({ x: 1.5 * radius * Math.cos(angle), y: radius * Math.sin(angle) });
  return [
    ...concepts.map((each) => ({ ...node(each.iri, title(each), "major"), position: at(angles.get(each.iri), 200) })),
    ...features.flatMap((each, n) => [
      { ...node(each.id, title(each), isKey(each) ? "key" : ""), position: at(angles.get(each.concept) + n / 9, 320 + n) },
      edge(each.concept, each.id),
    ]),
    ...links.slice(0, MOST_LINKS).map((each) => edge(each.from, each.to, "arrow", { id: each.id, label: title(each) })),
    ...concepts.flatMap(({ iri, parents }) => parents.filter((up) => shown.has(up)).map((up) => edge(iri, up, "dashed"))),
  ];
}

export async function page({ parameters }, signal) {
  const ontology = await currentOntology({ signal });
  const { concepts, wrappers, givers } = ontology;
  if (!concepts.size) {
    return ui.empty("graph", "The ontology is empty", "Add a source, and Bolster drafts its concepts and features.",
      ui.linkButton("Add a source", href("add"), { kind: "primary", symbol: "plus" }));
  }
  const all = [...concepts.values()];
  const parts = new Map(all.flatMap((each) => [...each.features, ...each.links]).map((each) => [each.id, each]));
  const weight = (each) => each.links.length + (givers.has(each.iri) ? 1000 : 0);
  const hub = all.reduce((best, each) => (weight(each) > weight(best) ? each : best));
  const picked = new Set(pickedIds.filter((id) => parts.has(id)));
  const view = await diagram("The ontology. The panel beside it lists the same concepts.", signal);
  let focus = concepts.get(parameters.get("concept"));
  let drawn = null;

  const names = [["", "None"], ...[...wrappers.keys()].map((name) => [name, name])];
  const chooser = ui.select(names, parameters.get("wrapper"), { onchange: () => moveTo(null) });
  const search = ui.searchBox("Find a concept or feature", () => moveTo(null));
  const optional = ui.checkbox("Keep rows that lack a feature", { onchange: showQuery });
  const details = h("div.details.stack", { tabindex: -1 });
  const building = h("div.building.stack");
  const caption = h("span.muted.small", { role: "status" });

  function moveTo(concept) {
    const hadFocus = details.contains(document.activeElement);
    focus = concept;
    const wrapper = wrappers.get(chooser.value);
    remember("graph", "", { ...(wrapper && { wrapper: wrapper.name }), ...(focus && { concept: focus.iri }) });
    const seeds = [focus?.iri, ...(wrapper?.concepts ?? [])].filter(Boolean);
    const part = visiblePart(ontology, seeds.length ? seeds : [hub.iri], !focus && wrapper?.covers);
    const key = part.isWhole ? "" : [!focus && chooser.value, ...seeds].join(" ");
    if (key !== drawn) view.draw(elements(ontology, part), LAYOUT);
    drawn = key;
    caption.textContent = [
      wrapper?.rdf && "What an RDF file covers depends on its data.",
      wrapper && !wrapper.rdf && `${wrapper.name} covers ${counted(wrapper.concepts.length, "concept")}, ${counted(wrapper.features.length, "feature")} and ${counted(wrapper.links.length, "link")}.`,
      !part.isWhole && `Showing ${number(part.concepts.length)} of ${counted(concepts.size, "concept")}. Choose one to see more.`,
    ].filter(Boolean).join(" ");
    view.cy.batch(() => view.cy.elements().forEach((each) => {
      const isCovered = Boolean(wrapper?.covers.has(parts.has(each.id()) || each.isNode() ? each.id() : each.target().id()));
      each.toggleClass("lit", isCovered && !each.hasClass("dashed")).toggleClass("dim", Boolean(wrapper) && !isCovered)
        .toggleClass("focused", each.id() === focus?.iri);
    }));
    fill(details, focus ? conceptDetails() : conceptList(wrapper));
    if (hadFocus) details.focus();
    showQuery();
  }

  const conceptButton = (iri) => h("button.link", { type: "button", onclick: () => moveTo(concepts.get(iri)) }, concepts.get(iri).name);

  function conceptList(wrapper) {
    const sought = search.value.toLowerCase();
    const matches = (term) => `${term.name} ${term.label ?? ""}`.toLowerCase().includes(sought);
    const found = all.filter((each) => (!wrapper || wrapper.covers.has(each.iri)) && [each, ...each.features].some(matches));
    const item = (each) => h("button.item", { type: "button", onclick: () => moveTo(each) },
      h("span.clipped", null, each.name), h("span.muted.small", null, counted(each.features.length, "feature")));
    return [h("h2.eyebrow", null, counted(found.length, "concept")), ui.list("div", found, item)];
  }

  function conceptDetails() {
    const pick = (part, ...more) => h("div.pick", null,
      ui.checkbox(h("span.clipped", { title: part.comment ?? part.name }, part.name),
        { checked: picked.has(part.id), "data-id": part.id, onchange: () => toggle(part.id) }),
      more, !givers.has(part.id) && h("span.badge", { title: "No wrapper's view gives it" }, "no view"));
    const feature = (each) => pick(each, focus.key.includes(each.iri) && ui.badge("key", "good"),
      each.range && h("span.muted.small", null, localName(each.range)));
    const link = (each) => pick(each, h("span.muted.small.clipped", null,
      each.from === focus.iri ? ["to ", conceptButton(each.to)] : ["from ", conceptButton(each.from)]));
    const section = (title, items, render, selector = "div") =>
      items.length > 0 && h("div", null, h("h3.eyebrow", null, title), ui.list(selector, items, render));
    return [
      h("div.row.apart", null, h("h2", null, focus.name), ui.iconButton("close", "Back to all concepts", () => moveTo(null))),
      focus.comment && h("p.muted", null, focus.comment),
      section("Features", focus.features, feature),
      section("Links", focus.links, link),
      section("Is a", focus.parents, conceptButton, "div.row"),
      section("Kinds", focus.children, conceptButton, "div.row"),
      section("Wrappers", givers.get(focus.iri) ?? [], (name) => ui.chip(name, href("sources", wrappers.get(name).source)), "div.row"),
    ];
  }

  function toggle(id) {
    if (!picked.delete(id)) picked.add(id);
    showQuery();
  }

  function showQuery() {
    pickedIds = [...picked];
    const { text, links, unjoined } = buildQuery(ontology, pickedIds.map((id) => parts.get(id)), optional.control.checked);
    const used = new Set([...picked, ...links.map((each) => each.id)]);
    view.cy.batch(() => view.cy.elements().forEach((each) => void each.toggleClass("picked", used.has(each.id()))));
    for (const box of details.querySelectorAll("[data-id]")) box.checked = picked.has(box.dataset.id);
    const hadFocus = document.activeElement === optional.control;
    const clear = () => {
      picked.clear();
      showQuery();
      details.focus();
    };
    fill(building, h("h2.eyebrow", null, "Query"), !picked.size
      ? h("p.muted", null, "Choose features, in the graph or in a concept's list. The links between them are found for you.")
      : [
        code(text, "rq", "The query so far"),
        unjoined.length > 0 && ui.notice("warn", `No link leads to ${unjoined.map((iri) => concepts.get(iri).name).join(", ")}, so the query leaves that out.`),
        optional,
        h("div.row", null, ui.linkButton("Run", href("query", "", { text, run: "" }), { kind: "primary", symbol: "play" }), ui.button("Clear", clear)),
      ]);
    if (hadFocus) optional.control.focus();
  }

  view.cy.on("tap", "node, edge", ({ target }) => {
    if (parts.has(target.id())) toggle(target.id());
    else if (target.isNode()) moveTo(concepts.get(target.id()));
  });
  moveTo(focus);
  return h("div.page.full.graph", null,
    h("h1.unseen", null, "Graph"),
    h("section.card", { "aria-label": "Ontology" },
      h("div.bar", null, ui.inlineField("Light up a wrapper", chooser), caption),
      view.element,
      h("div.bar.foot", null, legend(["major", "Concept"], ["minor", "Feature"], ["line", "Link"], ["line dashed", "Is a"], ["lit", "Covered"], ["picked", "In the query"]))),
    h("aside.card", { "aria-label": "Concepts and query" }, h("div.bar", null, search), details, building));
}

// The ontology and its wrappers' coverage, fetched once for each release.

import { get } from "./api.js";
import { shorten } from "./terms.js";

export const THING = "http://www.w3.org/2002/07/owl#Thing";

/** Names a concept (one IRI), a concept's feature (two) or a link between concepts (three). */
export const idOf = (...iris) => iris.join(" ");

let known = null;

export async function currentOntology(options) {
  const { release } = await get("api/status", options);
  if (known?.release !== release) known = indexed(await get("api/ontology", options));
  return known;
}

/** For what cannot wait, such as completion. */
export const knownOntology = () => known;

function indexed(graph) {
  const named = (term) => ({ ...term, name: shorten(term.iri, graph.prefixes) });
  const properties = new Map(graph.properties.map((each) => [each.iri, named(each)]));
  const concepts = new Map(graph.concepts.map((each) =>
    [each.iri, { ...named(each), features: [], links: [], children: [] }]));
  for (const concept of concepts.values()) {
    for (const parent of concept.parents) concepts.get(parent)?.children.push(concept.iri);
  }
  for (const [concept, iri] of graph.features) {
    concepts.get(concept).features.push({ ...properties.get(iri), concept, id: idOf(concept, iri) });
  }
  for (const [from, iri, to] of graph.links) {
    const link = { ...properties.get(iri), from, to, id: idOf(from, iri, to) };
    for (const end of new Set([from, to])) concepts.get(end).links.push(link);
  }
  const givers = new Map(); // the names of the wrappers that cover each id
  const wrappers = new Map();
  for (const wrapper of graph.wrappers) {
    const parts = [...wrapper.features, ...wrapper.links].map((each) => idOf(...each));
    const covers = new Set([...wrapper.concepts, ...parts]);
    wrappers.set(wrapper.name, { ...wrapper, covers });
    for (const id of covers) {
      if (!givers.has(id)) givers.set(id, []);
      givers.get(id).push(wrapper.name);
    }
  }
  return { release: graph.release, prefixes: graph.prefixes, concepts, properties, wrappers, givers };
}

// From chosen features and links to a query.

import { THING } from "./ontology.js";
import { localName } from "./terms.js";

const LIMIT = 1000;

/** The links of a shortest way from any of `reached` to `goal`, or null. */
function way(ontology, reached, goal, usable) {
  const ways = new Map([...reached].map((iri) => [iri, []]));
  for (const [iri, links] of ways) {
    if (iri === goal) return links;
    for (const link of ontology.concepts.get(iri).links.filter(usable)) {
      const other = link.from === iri ? link.to : link.from;
      if (!ways.has(other)) ways.set(other, [...links, link]);
    }
  }
  return null;
}

function ancestors(ontology, iri) {
  const found = new Set(ontology.concepts.get(iri).parents);
  for (const each of found) ontology.concepts.get(each)?.parents.forEach((parent) => found.add(parent));
  return found;
}

/** A feature of a concept moves to a kind of that concept, if one is chosen too. */
function narrowed(ontology, picks) {
  const concepts = [...new Set(picks.flatMap((each) => each.concept ?? [each.from, each.to]))];
  const above = new Map(concepts.map((iri) => [iri, ancestors(ontology, iri)]));
  const narrowest = (start) => concepts.reduce((best, iri) => (above.get(iri).has(best) ? iri : best), start);
  return picks.map((each) => (each.concept ? { ...each, concept: narrowest(each.concept) } : each));
}

/**
 * Each concept is one variable. Concepts are joined by the chosen links, and else by the shortest
 * way that wrappers cover. One that cannot be joined is left out, to avoid a cross product.
 */
export function buildQuery(ontology, given, isOptional) {
  const picks = narrowed(ontology, given);
  const chosen = picks.filter((each) => each.from);
  const wanted = new Set(picks.flatMap((each) => each.concept ?? [each.from, each.to]));
  const reached = new Set([...wanted].slice(0, 1));
  const links = new Set();
  const isChosen = (link) => chosen.some((each) => each.id === link.id);
  for (const goal of wanted) {
    const found = [isChosen, (link) => isChosen(link) || ontology.givers.has(link.id), () => true]
      .reduce((known, usable) => known ?? way(ontology, reached, goal, usable), null);
    for (const link of found ?? []) {
      reached.add(link.from).add(link.to);
      if (!isChosen(link)) links.add(link);
    }
  }
  for (const link of chosen) if (reached.has(link.from)) links.add(link);

  const taken = new Set();
  const variable = (iri) => {
    const stem = localName(iri).replace(/[^\p{L}\d_]/gu, "_").replace(/^./u, (first) => first.toLowerCase());
    let name = stem;
    for (let n = 2; taken.has(name); n++) name = `${stem}${n}`;
    taken.add(name);
    return `?${name}`;
  };
  const features = picks.filter((each) => reached.has(each.concept)).map((each) => ({ ...each, variable: variable(each.iri) }));
  const nodes = new Map([...reached].map((iri) => [iri, variable(iri)]));
  const selected = features.length ? features.map((each) => each.variable) : [...nodes.values()];
  const lines = [];
  const optional = [];
  for (const [iri, subject] of nodes) {
    const own = features.filter((each) => each.concept === iri).map((each) => `${each.name} ${each.variable}`);
    const outgoing = [...links].filter((link) => link.from === iri).map((link) => {
      if (link.to !== iri) return `${link.name} ${nodes.get(link.to)}`;
      selected.push(variable(link.iri));
      return `${link.name} ${selected.at(-1)}`;
    });
    // A node with no class has only its features to be found by.
    const loose = isOptional && iri !== THING;
    const parts = [...(iri === THING ? [] : [`a ${ontology.concepts.get(iri).name}`]), ...(loose ? [] : own), ...outgoing];
    if (parts.length) lines.push(`  ${subject} ${parts.join(" ;\n    ")} .`);
    if (loose) optional.push(...own.map((part) => `  OPTIONAL { ${subject} ${part} }`));
  }
  return {
    text: [`SELECT ${selected.join(" ")} WHERE {`, ...lines, ...optional, "}", `LIMIT ${LIMIT}\n`].join("\n"),
    links: [...links],
    unjoined: [...wanted].filter((iri) => !reached.has(iri)),
  };
}

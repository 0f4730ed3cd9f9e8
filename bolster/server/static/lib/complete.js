// Completing the ontology's terms, a query's variables and SPARQL's keywords.

import { fill, h } from "./dom.js";
import { knownOntology, THING } from "./ontology.js";
import { localName } from "./terms.js";

const MOST = 50;
const WORD = /[?$]?[\p{L}\d_:-]*$/u;
const KEYWORDS = `SELECT DISTINCT WHERE OPTIONAL FILTER BIND VALUES UNION MINUS GRAPH EXISTS HAVING
  LIMIT OFFSET DESC ASK CONSTRUCT DESCRIBE PREFIX COUNT SUM AVG MIN MAX SAMPLE GROUP_CONCAT BOUND
  COALESCE CONCAT CONTAINS REGEX REPLACE STR STRSTARTS STRENDS STRLEN SUBSTR LCASE UCASE LANG
  DATATYPE ABS ROUND YEAR MONTH DAY`.split(/\s+/).concat("GROUP BY", "ORDER BY", "NOT EXISTS");

const option = (text, note, label = "") => ({ text, note, name: text.toLowerCase(), label: label.toLowerCase() });
const optionsOf = new WeakMap();

function terms(wantsConcept) {
  const ontology = knownOntology();
  if (!optionsOf.has(ontology)) {
    const concepts = [...ontology.concepts.values()].filter((each) => each.iri !== THING)
      .map(({ name, label }) => option(name, "concept", label));
    const properties = [...ontology.properties.values()]
      .map(({ name, label, range }) => option(name, range ? localName(range) : "property", label));
    optionsOf.set(ontology, { concepts, all: properties.concat(concepts) });
  }
  return optionsOf.get(ontology)[wantsConcept ? "concepts" : "all"];
}

function candidates(mirror, word, before) {
  if (/^[?$]/.test(word)) {
    const names = new Set(mirror.getValue().match(/[?$][\p{L}\d_]+/gu));
    return [...names].filter((name) => name !== word).map((text) => option(text, "variable"));
  }
  const keywords = word && !word.includes(":") ? KEYWORDS.map((text) => option(text, "")) : [];
  return [...keywords, ...terms(/(\sa|rdf:type)\s+$/.test(before))];
}

/** First those that start so, then those whose local part does, then any that hold it. */
function matching(options, word) {
  const typed = word.toLowerCase();
  const prefix = typed.slice(0, typed.indexOf(":") + 1);
  const local = typed.slice(prefix.length);
  const found = options.filter(({ name, label }) => name.startsWith(prefix) && (name.includes(local, prefix.length) || label.includes(local)));
  const ranks = Map.groupBy(found, ({ name }) => (name.startsWith(typed) ? 0 : name.includes(`:${local}`) ? 1 : 2));
  return [0, 1, 2].flatMap((rank) => ranks.get(rank)?.slice(0, MOST) ?? []).slice(0, MOST);
}

function hint(mirror) {
  const to = mirror.getCursor();
  const line = mirror.getLine(to.line).slice(Math.max(0, to.ch - 200), to.ch);
  const word = line.match(WORD)[0];
  const options = candidates(mirror, word, line.slice(0, line.length - word.length));
  // A finished name closes the list, so that Enter starts a new line.
  if (options.some((each) => each.text === word)) return null;
  const render = (item, _, { text, note }) => fill(item, h("span", null, text), h("small", null, note));
  const list = matching(options, word).map((each) => ({ ...each, render }));
  return { list, from: { line: to.line, ch: to.ch - word.length }, to };
}

/** The list opens by itself in a prefixed name, and anywhere on Ctrl+Space. */
export function addCompletion(mirror) {
  const show = () => mirror.showHint({ hint, completeSingle: false, closeCharacters: /[\s(){};,./]/ });
  mirror.addKeyMap({ "Ctrl-Space": show });
  mirror.on("inputRead", (_, change) => {
    if (mirror.state.completionActive || change.origin !== "+input") return;
    const { line, ch } = mirror.getCursor();
    const before = mirror.getLine(line).slice(Math.max(0, ch - 200), ch);
    const isText = /string|comment/.test(mirror.getTokenTypeAt({ line, ch }) ?? "");
    if (!isText && /(^|[\s(/|^;,{])[\p{L}\d_-]*:[\p{L}\d_-]*$/u.test(before)) show();
  });
}

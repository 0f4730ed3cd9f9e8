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

function terms(wantsConcept) {
  const { concepts, properties } = knownOntology() ?? { concepts: new Map(), properties: new Map() };
  const classes = [...concepts.values()].filter((each) => each.iri !== THING)
    .map(({ name, label }) => ({ text: name, label, note: "concept" }));
  const others = [...properties.values()].map(({ name, label, range }) =>
    ({ text: name, label, note: range ? localName(range) : "property" }));
  return wantsConcept ? classes : [...others, ...classes];
}

function candidates(mirror, word, before) {
  if (/^[?$]/.test(word)) {
    const names = new Set(mirror.getValue().match(/[?$][\p{L}\d_]+/gu));
    return [...names].filter((name) => name !== word).map((text) => ({ text, note: "variable" }));
  }
  const keywords = word && !word.includes(":") ? KEYWORDS.map((text) => ({ text, note: "" })) : [];
  return [...keywords, ...terms(/(\sa|rdf:type)\s+$/.test(before))];
}

/** Lower is better: the start of the name, then of its local part, then any part or its label. */
function rank({ text, label = "" }, word) {
  const [name, typed] = [text.toLowerCase(), word.toLowerCase()];
  const local = typed.slice(typed.indexOf(":") + 1);
  if (name.startsWith(typed)) return 0;
  if (typed.includes(":") && !name.startsWith(typed.slice(0, typed.indexOf(":") + 1))) return -1;
  if (name.includes(`:${local}`)) return 1;
  return `${name} ${label.toLowerCase()}`.includes(local) ? 2 : -1;
}

function hint(mirror) {
  const to = mirror.getCursor();
  const line = mirror.getLine(to.line).slice(Math.max(0, to.ch - 200), to.ch);
  const word = line.match(WORD)[0];
  const options = candidates(mirror, word, line.slice(0, line.length - word.length));
  // A finished name closes the list, so that Enter starts a new line.
  if (options.some((each) => each.text === word)) return null;
  const render = (item, _, { text, note }) => fill(item, h("span", null, text), h("small", null, note));
  const list = options.map((each) => ({ ...each, rank: rank(each, word), render }))
    .filter((each) => each.rank >= 0).sort((a, b) => a.rank - b.rank).slice(0, MOST);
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

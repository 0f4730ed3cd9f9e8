// RDF terms: read from results, and shown. A term is {type, value, datatype, language}.

import { h } from "./dom.js";

export const XSD = "http://www.w3.org/2001/XMLSchema#";
const NUMERIC = /^(integer|decimal|double|float|long|int|short|byte|(non)?(positive|negative)Integer|unsigned\w+)$/i;
const ESCAPES = { t: "\t", n: "\n", r: "\r", b: "\b", f: "\f" };
const LOCAL_NAME = /^[\p{L}\d_]([\p{L}\d_.-]*[\p{L}\d_-])?$/u;

function unescaped(text) {
  return text.replace(/\\(u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)/g, (_, code) =>
    code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code));
}

/** From its spelling in TSV or N-Triples. An unbound variable gives null. */
export function parseTerm(text) {
  if (!text) return null;
  if (text[0] === "<") return { type: "uri", value: unescaped(text.slice(1, -1)) };
  if (text[0] === "_") return { type: "bnode", value: text.slice(2) };
  if (text[0] !== '"') {
    const isBoolean = text === "true" || text === "false";
    const name = isBoolean ? "boolean" : /e/i.test(text) ? "double" : text.includes(".") ? "decimal" : "integer";
    return { type: "literal", value: text, datatype: XSD + name };
  }
  const end = text.lastIndexOf('"');
  const term = { type: "literal", value: unescaped(text.slice(1, end)) };
  if (text[end + 1] === "@") term.language = text.slice(end + 2);
  if (text[end + 1] === "^") term.datatype = text.slice(end + 4, -1);
  return term;
}

export const fromJson = (term) => term && { ...term, language: term["xml:lang"] };

const xsdName = (term) => (term?.datatype?.startsWith(XSD) ? term.datatype.slice(XSD.length) : "");
export const isNumeric = (term) => NUMERIC.test(xsdName(term));
export const isTemporal = (term) => ["date", "dateTime"].includes(xsdName(term));

/** A number's value, or a time's milliseconds; otherwise NaN. A time with no zone is taken as UTC. */
export function magnitude(term) {
  if (isNumeric(term)) return Number(term.value.replace("INF", "Infinity"));
  if (!isTemporal(term)) return NaN;
  const [, day, time = "T00:00:00", zone = "Z"] =
    term.value.match(/^(.+?-\d\d-\d\d)(T[\d:.]+)?(Z|[+-]\d\d:\d\d)?$/) ?? [];
  return Date.parse(day + time + zone);
}

/** As SPARQL spells it: a prefixed name where one is valid. */
export function shorten(iri, prefixes) {
  let best = `<${iri}>`;
  for (const [prefix, namespace] of Object.entries(prefixes)) {
    if (!iri.startsWith(namespace)) continue;
    const local = iri.slice(namespace.length);
    if (LOCAL_NAME.test(local) && prefix.length + local.length < best.length) best = `${prefix}:${local}`;
  }
  return best;
}

export const localName = (iri) => iri.match(/([^#/:]+)[#/:]*$/)?.[1] ?? iri;

export function termText(term, prefixes) {
  if (!term) return "";
  if (term.type === "uri") return shorten(term.value, prefixes).replace(/^<(.*)>$/, "$1");
  return term.type === "bnode" ? `_:${term.value}` : term.value;
}

/** An IRI is a link only if it is HTTP(S). */
export function termView(term, prefixes, { longest = 300, tabindex } = {}) {
  if (!term) return null;
  const whole = termText(term, prefixes);
  const text = whole.length > longest ? `${whole.slice(0, longest)}…` : whole;
  if (term.type === "uri" && /^https?:\/\//i.test(term.value)) {
    return h("a.iri", { href: term.value, target: "_blank", rel: "noopener noreferrer", tabindex }, text);
  }
  if (term.type !== "literal") return h(term.type === "uri" ? "span.iri" : "span.muted", null, text);
  return [h("bdi", null, text), term.language && h("span.tag", null, `@${term.language}`)];
}

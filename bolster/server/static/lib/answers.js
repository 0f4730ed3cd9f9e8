// Asking a query. Answers come as TSV or N-Triples, whose lines are parsed only when they are used.

import { request } from "./api.js";
import { parseTerm } from "./terms.js";

export const MOST_ROWS = 200_000;
const MOST_CHARACTERS = 100e6;

/** `question` has the `endpoint`, and the `fields` of the protocol's form. */
export function ask({ endpoint, fields }, accept, more, signal) {
  const body = new URLSearchParams({ ...fields, ...more });
  return request(endpoint, { method: "POST", body, headers: { Accept: accept }, signal });
}

async function readLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const lines = [];
  let [rest, size] = ["", 0];
  while (lines.length <= MOST_ROWS + 1 && size < MOST_CHARACTERS) {
    const { done, value } = await reader.read();
    if (done) return { lines, isWhole: true };
    const parts = value.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop();
    for (const part of parts) lines.push(part);
    size += value.length;
  }
  await reader.cancel();
  return { lines, isWhole: false };
}

export async function answer(question, signal) {
  const start = performance.now();
  const response = await ask(question, "text/tab-separated-values, application/n-triples", {}, signal);
  const { lines, isWhole } = await readLines(response);
  const isGraph = response.headers.get("Content-Type").includes("n-triples");
  const head = isGraph ? "?subject\t?predicate\t?object" : (lines.shift() ?? "");
  const cells = isGraph ? (line) => line.match(/^(\S+) (\S+) (.*) \.$/s).slice(1) : (line) => line.split("\t");
  const length = Math.min(lines.length, MOST_ROWS);
  return {
    question,
    isGraph,
    boolean: ["true", "false"].includes(head) ? head : null,
    columns: head.split("\t").filter(Boolean).map((name) => name.slice(1)),
    length,
    isWhole: isWhole && length === lines.length,
    row: (index) => cells(lines[index]).map(parseTerm),
    term: (index, column) => parseTerm(cells(lines[index])[column]),
    leftOut: JSON.parse(response.headers.get("Bolster-Partial") ?? "[]"),
    seconds: (performance.now() - start) / 1000,
  };
}

/** The first bound terms of a column, which tell its kind and width. */
export function firstTerms(result, column) {
  const terms = Array.from({ length: Math.min(result.length, 100) }, (_, row) => result.term(row, column));
  return terms.filter(Boolean);
}

// Query: the editor and saved queries. The page is kept while others are visited.

import { answer } from "../lib/answers.js";
import { get, latest, path, request } from "../lib/api.js";
import { addCompletion } from "../lib/complete.js";
import { fill, h } from "../lib/dom.js";
import { editor } from "../lib/editor.js";
import { currentOntology, knownOntology } from "../lib/ontology.js";
import { href, remember } from "../lib/routes.js";
import { lasting, thisTab } from "../lib/storage.js";
import * as ui from "../lib/ui.js";
import { explain, explanation } from "./explain.js";
import { results } from "./results.js";

const FIRST_QUERY = "# What is in the data?\nSELECT ?concept (COUNT(*) AS ?count) WHERE {\n  ?x a ?concept\n}\nGROUP BY ?concept\nORDER BY DESC(?count)\n";
const PARAMETER = /^\s*#\s*parameter\s+[?$]([\p{L}\d_]+)\s+(\S+)[ \t]*(?:=[ \t]*(.*))?/gmu;
const [DATA, CATALOG] = ["sparql", "catalog/sparql"];
const MOST_RECENT = 20;
const RUN_KEYS = /Mac|iP/.test(navigator.platform) ? "⌘+Enter" : "Ctrl+Enter";

const restart = latest();
const draft = thisTab.get("query") ?? { text: FIRST_QUERY, endpoint: DATA, name: "" };
let saved = { [DATA]: [], [CATALOG]: [] };
let name = draft.name;

const query = editor({
  label: "Query",
  language: "rq",
  text: draft.text,
  keys: { "Ctrl-Enter": run, "Cmd-Enter": run, "Shift-Ctrl-Enter": runExplain, "Shift-Cmd-Enter": runExplain },
  onchange: changed,
});
addCompletion(query.mirror);
const endpoint = ui.select([[DATA, "Data"], [CATALOG, "Catalogue"]], draft.endpoint, { onchange: changed });
const partial = ui.checkbox("Partial", { title: "Leave out what a failing source cannot give" });
const parameters = h("div.bar.parameters");
const library = h("div.library-list");
const filter = ui.searchBox("Find a query", showLibrary);
const output = h("section.card.output", { "aria-label": "Answer" });
const explainButton = ui.button("Explain", runExplain, { title: `Shift+${RUN_KEYS}` });

function changed() {
  const text = query.mirror.getValue();
  thisTab.set("query", { text, endpoint: endpoint.value, name });
  explainButton.disabled = endpoint.value !== DATA;
  const typed = parameterValues();
  fill(parameters, [...text.matchAll(PARAMETER)].map(([, variable, type, preset]) => {
    const onkeydown = (event) => event.key === "Enter" && run();
    const input = h("input", { name: `$${variable}`, placeholder: preset ?? type, value: typed[`$${variable}`], onkeydown });
    return ui.inlineField(`?${variable}`, input);
  }));
}

function parameterValues() {
  const given = [...parameters.querySelectorAll("input")].filter((input) => input.value);
  return Object.fromEntries(given.map((input) => [input.name, input.value]));
}

/** The editor's undo brings back what was there. */
function open(entry, where = DATA) {
  name = entry.name ?? "";
  endpoint.value = where;
  fill(parameters);
  query.mirror.setValue(entry.text);
  changed();
  showLibrary();
}

/** Runs `work` on the query as it stands, and shows what `view` makes of its outcome. */
async function perform(work, view) {
  const signal = restart();
  const text = query.mirror.getValue();
  const fields = { query: text, partial: partial.control.checked, ...parameterValues() };
  const question = { endpoint: endpoint.value, fields, name };
  const stop = ui.button("Stop", () => {
    restart();
    fill(output, ui.empty("stop", "Stopped", "The query was cancelled."));
  }, { symbol: "stop" });
  query.clearError();
  fill(output, h("div.empty", null, ui.loading("Running…"), stop));
  try {
    const outcome = await work(question, signal);
    const { prefixes } = await currentOntology({ signal });
    fill(output, view(outcome, prefixes));
    note({ text, endpoint: question.endpoint });
  } catch (error) {
    if (signal.aborted) return;
    if (error.line && !error.file && text === query.mirror.getValue()) query.markError(error.line, error.message);
    const help = error.status === 502 && h("div.row", null,
      ui.linkButton("See the alerts", href("alerts")),
      !fields.partial && ui.button("Run without the failing part", () => {
        partial.control.checked = true;
        return perform(work, view);
      }));
    fill(output, ui.padded(ui.problem(error), help));
  }
}

function run() {
  perform(answer, results);
}

function runExplain() {
  if (endpoint.value === DATA) perform(explain, explanation);
}

function note(entry) {
  const others = (lasting.get("recent") ?? []).filter((each) => each.text !== entry.text);
  if (entry.text.length < 50_000) lasting.set("recent", [entry, ...others].slice(0, MOST_RECENT));
  showLibrary();
}

async function save() {
  const input = h("input", { required: true, value: name, autofocus: true, pattern: "[\\p{L}\\d_][\\p{L}\\d_.\\-]*", title: "Letters, digits, _, - and ." });
  const body = [ui.field("Name", input), h("p.muted.small", null, "It becomes a file in the project's queries/ folder.")];
  if (!(await ui.dialog({ title: "Save the query", body, confirm: "Save" }))) return;
  await loadSaved();
  const replace = saved[DATA].some((each) => each.name === input.value);
  const warning = { title: `Replace ${input.value}?`, body: h("p", null, "A saved query has that name."), confirm: "Replace" };
  if (replace && input.value !== name && !(await ui.dialog(warning))) return;
  await request(path`api/queries/${input.value}`, { method: "PUT", json: { text: query.mirror.getValue(), replace } });
  name = input.value;
  changed();
  ui.toast(`Saved as queries/${name}.rq.`);
  await loadSaved();
}

async function loadSaved() {
  const [data, catalog] = await Promise.all([get("api/queries"), get("api/catalog/queries")]);
  saved = { [DATA]: data, [CATALOG]: catalog };
  showLibrary();
}

function showLibrary() {
  const sought = filter.value.toLowerCase();
  const focused = library.contains(document.activeElement) && document.activeElement.dataset.key;
  const group = (title, entries, where, none) => {
    const item = (entry) => h("button.item", {
      type: "button",
      title: entry.text.slice(0, 600),
      "data-key": `${title} ${entry.name ?? entry.text}`,
      "aria-current": Boolean(name) && entry.name === name && where === endpoint.value && "true",
      onclick: () => {
        open(entry, where ?? entry.endpoint);
        run();
      },
    }, entry.name ?? h("span.mono", null, entry.text.replace(/^\s*#.*/gm, "").trim().slice(0, 80)));
    const found = entries.filter((each) => `${each.name ?? ""} ${each.text}`.toLowerCase().includes(sought));
    return [h("h2.eyebrow", null, title), found.length ? ui.list("div", found, item) : h("p.muted.small", null, sought ? "No match." : none)];
  };
  fill(library,
    group("Saved", saved[DATA], DATA, "Save a query to keep it here."),
    group("About the project", saved[CATALOG], CATALOG, "None."),
    group("Recent", lasting.get("recent") ?? [], undefined, "Queries that you run appear here."));
  [...library.querySelectorAll(".item")].find((each) => each.dataset.key === focused)?.focus();
}

function showWelcome() {
  const isEmpty = knownOntology().wrappers.size === 0;
  fill(output, isEmpty
    ? ui.empty("sources", "No data yet", "Add a source, and Bolster suggests how it maps to the ontology.",
      ui.linkButton("Add a source", href("add"), { kind: "primary", symbol: "plus" }))
    : ui.empty("play", "Run a query", [h("kbd", null, RUN_KEYS), " runs it, and ", h("kbd", null, "Ctrl+Space"),
      " completes from the ontology. Or ", h("a", { href: href("graph") }, "build one in the graph"), "."]));
  output.firstChild.classList.add("welcome");
}

const element = h("div.page.full.query", null,
  h("h1.unseen", null, "Query"),
  h("section.card.asking", { "aria-label": "Editor" },
    h("div.bar", null,
      ui.button("Run", run, { kind: "primary", symbol: "play", title: RUN_KEYS }), explainButton,
      h("span.spacer"), partial, ui.inlineField("Ask", endpoint), ui.button("Save", save)),
    query.element, parameters),
  output,
  h("aside.card.library", { "aria-label": "Queries" }, h("div.bar", null, filter), library));
changed();

/** `#/query/NAME` runs a saved query, and `#/query?text=...` opens a text; with `run`, it runs. */
export async function page(route, signal) {
  await currentOntology({ signal });
  await loadSaved().catch((error) => fill(library, ui.problem(error)));
  signal.throwIfAborted();
  if (!output.firstChild || output.querySelector(".welcome")) showWelcome();
  const entry = saved[DATA].find((each) => each.name === route.name);
  const text = route.parameters.get("text");
  if (entry || text !== null) open(entry ?? { text });
  else if (route.name) ui.toast(`There is no saved query '${route.name}'.`, "warn");
  if (entry || route.parameters.has("run")) run();
  remember("query");
  return element;
}

// Adding a source: choose data, review the suggested mapping, register. A draft outlasts a visit
// to another page.

import { get, latest, path, post, Problem } from "../lib/api.js";
import { fill, h, icon } from "../lib/dom.js";
import { bytes, counted } from "../lib/format.js";
import { href } from "../lib/routes.js";
import * as ui from "../lib/ui.js";
import { workbench } from "./drafts.js";

const STEPS = ["Choose data", "Review the mapping", "Register"];
const MAX_UPLOAD = 256 * 2 ** 20; // the server's limit, so that a refusal comes before the wait

const element = h("div.page", { tabindex: -1 });
const restart = latest();
let step = 0;

function show(index, ...children) {
  step = index;
  const item = (name, n) => h("li", { "aria-current": n === index && "step", class: n < index && "done" }, name);
  fill(element, ui.header("Add a source", null, h("ol.steps", null, STEPS.map(item))), children);
  if (element.isConnected) element.focus();
}

const safeName = (name) => name.normalize().replace(/[^\p{L}\p{N}_.-]+/gu, "_").replace(/^[.-]+/, "");

/** Gives the location to draft from. Several files, or one whose name is taken, get a new folder. */
async function upload(files, signal, say) {
  for (const file of files.filter((each) => each.size > MAX_UPLOAD)) {
    throw new Problem({
      title: "The file is too large",
      cause: `${file.name} has ${bytes(file.size)}, and an upload may have 256 MiB`,
      remedy: "Copy it into the project, and give its path instead.",
    });
  }
  const folder = new Date().toISOString().replace(/\D/g, "").replace(/(\d{8})(\d{6}).*/, "$1-$2/");
  const send = async (file, prefix) => {
    say(`Uploading ${file.name}…`);
    return (await get(`api/uploads/${prefix}${path`${safeName(file.name)}`}`, { method: "PUT", body: file, signal })).path;
  };
  if (files.length === 1) {
    return send(files[0], "").catch((error) => (error.status === 409 ? send(files[0], folder) : Promise.reject(error)));
  }
  let last;
  for (const file of files) last = await send(file, folder);
  return last.replace(/[^/]*$/, "");
}

function choose() {
  const state = h("div");
  const data = h("input", { required: true, placeholder: "data/orders/*.csv", spellcheck: "false" });
  const encoding = h("input", { placeholder: "utf-8", size: 12, spellcheck: "false" });

  async function suggest(files) {
    const signal = restart();
    const say = (text) => fill(state, h("div.row", null, ui.loading(text), ui.button("Cancel", () => {
      restart();
      fill(state);
    })));
    try {
      if (files) data.value = await upload(files, signal, say);
      say("Reading the data, and drafting a mapping…");
      const report = await post("api/suggest", { data: data.value.trim(), encoding: encoding.value.trim() || null }, { signal });
      if (Object.keys(report.files).length) return review(report);
      fill(state, ui.notice("info", h("strong", null, "There is nothing new to map"), remarks(report).map((text) => h("p", null, text))));
    } catch (error) {
      if (!signal.aborted) fill(state, ui.problem(error));
    }
  }

  const take = (files) => files.length && suggest([...files]);
  const picker = h("input.unseen", {
    type: "file",
    multiple: true,
    onchange: () => {
      take(picker.files);
      picker.value = "";
    },
  });
  const dragging = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files);
  };
  const zone = h("label.drop", { ondragover: dragging, ondragleave: dragging, ondrop: dragging },
    picker, icon("upload"), h("strong", null, "Drop files here, or browse"),
    h("span.muted.small", null, "CSV, JSON, Excel, Parquet, XML, RDF or SQLite, up to 256 MiB each. They are kept in data/uploads/."));
  const onsubmit = (event) => {
    event.preventDefault();
    suggest();
  };
  show(0, h("div.columns", null,
    ui.card("Upload", ui.padded(zone)),
    ui.card("Point at data", h("form.padded.stack", { onsubmit },
      ui.field("Path, glob, URL or database", data),
      h("p.muted.small", null, "A path starts at the project's folder. Other folders, hosts and variables must be allowed under [sandbox] in bolster.toml."),
      h("div.row.apart", null, ui.inlineField("Encoding", encoding), h("button.button.primary", null, "Suggest a mapping"))))),
  state);
}

const remarks = (report) => [
  ...report.sources.flatMap((source) => source.doubts.map((doubt) => `${source.name}: ${doubt}`)),
  ...report.problems,
  ...report.skipped.map(({ data, reason }) => `${data}: ${reason}`),
];

function review(report) {
  const bench = workbench(report.files);
  const chips = (items) => h("div.row", null, items.slice(0, 12).map((each) => ui.chip(each)), items.length > 12 && `+${items.length - 12}`);
  const summary = report.sources.length > 0 && ui.table("Suggested sources", [
    ["Source", (each) => [h("strong", null, each.name), each.rows !== null && h("div.muted.small", null, counted(each.rows, "row"))]],
    ["Concept", (each) => ui.chip(each.class)],
    ["Key", (each) => each.key.join(", ") || h("span.muted", null, "None")],
    ["Features", (each) => chips(Object.values(each.features))],
    ["Links", (each) => (each.links.length ? chips(each.links.map((link) => link.class)) : h("span.muted", null, "None"))],
  ], report.sources, 5);
  const doubts = remarks(report);
  const register = async () => {
    try {
      finish(report, await post("api/drafts", { files: report.files }));
    } catch (error) {
      bench.showError(error);
    }
  };
  show(1,
    summary && h("section.card", { "aria-label": "As suggested" }, summary),
    doubts.length > 0 && ui.notice("warn", h("strong", null, "Worth a look"), ui.list("div", doubts, (text) => h("p", null, text), 5)),
    bench.element,
    h("div.row.end.sticky", null, h("span.muted.small", null, "No mapping is written until you register."),
      ui.button("Start again", choose), ui.button("Register", register, { kind: "primary", symbol: "check" })));
}

function finish({ query, sources }, { files, release, problems }) {
  dispatchEvent(new Event("bolster:changed"));
  const first = files.includes(`queries/${query}.rq`) ? href("query", query) : href("query", "", { text: query, run: "" });
  show(2, h("section.card", null, ui.empty("check", `Registered as release ${release}`, `Wrote ${files.join(", ")}.`,
    h("div.row", null,
      ui.linkButton("Query it", first, { kind: "primary", symbol: "play" }),
      ui.linkButton("See the source", href("sources", sources.length === 1 ? sources[0].name : "")),
      ui.button("Add another", choose)))),
  problems.map((text) => ui.notice("warn", text)));
}

export function page() {
  if (step !== 1) choose();
  return element;
}

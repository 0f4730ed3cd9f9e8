// Editing a project's files beside a live preview of what a wrapper then gives.

import { latest, post } from "../lib/api.js";
import { debounced, fill, h } from "../lib/dom.js";
import { editor } from "../lib/editor.js";
import * as ui from "../lib/ui.js";
import { sampleView } from "./sample.js";

const PAUSE = 500; // milliseconds after the last key

const wrapperOf = (path) => path.match(/^wrappers\/(.*)\.ya?ml$/i)?.[1];

/** Edits change `files`, which holds each text by its path. */
export function workbench(files) {
  const paths = Object.keys(files);
  const restart = latest();
  const editors = new Map();
  const chooser = ui.select(paths.map((each) => [each, each]), paths[0], { onchange: () => open(chooser.value) });
  const editing = h("div.fills");
  const state = h("span.row.small.muted", { role: "status" });
  const failure = h("div.notices");
  const shown = h("div.fills", null, ui.loading("Reading the data…"));
  const title = h("h2.clipped");
  let [wrapper, sample] = [paths.map(wrapperOf).find(Boolean), null];

  function editorOf(path) {
    const onchange = (text) => {
      files[path] = text;
      restart();
      fill(state, "Editing…");
      previewSoon();
    };
    if (!editors.has(path)) {
      editors.set(path, editor({ label: path, language: path.split(".").at(-1), text: files[path], onchange }));
    }
    return editors.get(path);
  }

  function open(path) {
    chooser.value = path;
    fill(editing, editorOf(path).element);
    const previous = wrapper;
    wrapper = wrapperOf(path) ?? wrapper;
    title.textContent = `Preview of ${wrapper}`;
    if (wrapper !== previous) preview();
  }

  function showError(error) {
    const isOwn = paths.includes(error.file);
    if (isOwn && error.line) editorOf(error.file).markError(error.line, error.message);
    fill(failure, ui.problem(error, !isOwn && preview),
      isOwn && error.file !== chooser.value && ui.button(`Open ${error.file}`, () => open(error.file)));
  }

  async function preview() {
    const signal = restart();
    fill(state, h("span.spinner"), "Updating");
    try {
      const found = await post("api/preview", { files, wrapper }, { signal });
      sample = sampleView(found, found.prefixes, sample?.tabs.current);
      editors.forEach((each) => each.clearError());
      fill(failure);
      fill(state, found.problems.length ? ui.badge("Has problems", "warn") : ui.badge("Valid", "good"));
    } catch (error) {
      if (signal.aborted) return;
      showError(error);
      fill(state, ui.badge("Not valid", "bad"));
    }
    fill(shown, sample);
    shown.classList.toggle("stale", failure.hasChildNodes());
  }

  const previewSoon = debounced(preview, PAUSE);
  open(paths[0]);
  preview();
  const element = h("div.workbench", null,
    h("section.card", { "aria-label": "Files" }, h("div.bar", null, ui.inlineField("File", chooser)), editing),
    h("section.card", { "aria-label": "Preview" }, h("div.bar.apart", null, title, state), failure, shown));
  return { element, showError };
}

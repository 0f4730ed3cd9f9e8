// CodeMirror, as an editor and as a highlighter.

import { h } from "./dom.js";

const { CodeMirror } = window;
const MODES = { rq: "sparql", yaml: "yaml", yml: "yaml", ttl: "turtle", sql: "text/x-pgsql" };
const MOST_HIGHLIGHTED = 100_000; // characters

/** `language` is a file's suffix. Tab moves on, as it does elsewhere on the page. */
export function editor({ label, language, text = "", keys = {}, onchange }) {
  const element = h("div.editor");
  const mirror = CodeMirror(element, {
    value: text,
    mode: MODES[language],
    theme: "bolster",
    lineNumbers: true,
    lineWrapping: true,
    matchBrackets: true,
    screenReaderLabel: label,
    extraKeys: { Tab: false, "Shift-Tab": false, ...keys },
  });
  // It cannot measure itself before it is in the page.
  new ResizeObserver(() => mirror.refresh()).observe(element);
  let unmark = null;

  function clearError() {
    unmark?.();
    unmark = null;
  }

  function markError(line, message) {
    clearError();
    const at = Math.min(line, mirror.lineCount()) - 1;
    const handle = mirror.addLineClass(at, "wrap", "error-line");
    const widget = mirror.addLineWidget(handle, h("div.error-note", null, message));
    mirror.scrollIntoView({ line: at, ch: 0 }, 60);
    unmark = () => {
      mirror.removeLineClass(handle, "wrap", "error-line");
      widget.clear();
    };
  }

  mirror.on("changes", () => {
    clearError();
    onchange?.(mirror.getValue());
  });
  return { element, mirror, markError, clearError };
}

/** Read-only code. */
export function code(text, language, label) {
  const block = h("pre.code.cm-s-bolster", { tabindex: 0, role: "group", "aria-label": label });
  const mode = CodeMirror.getMode(CodeMirror.defaults, MODES[language]);
  const state = CodeMirror.startState(mode);
  for (const line of text.slice(0, MOST_HIGHLIGHTED).split(/(?<=\n)/)) {
    const stream = new CodeMirror.StringStream(line.replace(/\n$/, ""));
    while (!stream.eol()) {
      const style = mode.token(stream, state);
      if (stream.pos === stream.start) stream.next();
      block.append(style ? h("span", { class: style.replace(/\S+/g, "cm-$&") }, stream.current()) : stream.current());
      stream.start = stream.pos;
    }
    if (line.endsWith("\n")) block.append("\n");
  }
  block.append(text.slice(MOST_HIGHLIGHTED));
  return block;
}

export function diffView(diff) {
  const kinds = [[/^(\+\+\+|---) /, "file"], [/^@@/, "muted"], [/^\+/, "added"], [/^-/, "removed"]];
  const line = (text) => h("span", { class: kinds.find(([start]) => start.test(text))?.[1] }, text, "\n");
  return h("pre.code.diff", { tabindex: 0, role: "group", "aria-label": "Changes to the files" },
    diff.trimEnd().split("\n").map(line));
}

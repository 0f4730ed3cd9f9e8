// The parts that pages are made of.

import { fill, h, icon, newId } from "./dom.js";
import { number } from "./format.js";

/** While `action` runs the button is busy; if it fails, a toast says why. */
export function button(label, action, { kind = "", symbol, ...attributes } = {}) {
  const element = h("button", { type: "button", class: `button ${kind}`, ...attributes },
    symbol && icon(symbol), label);
  element.addEventListener("click", async () => {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") toast(problem(error));
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}

export const iconButton = (symbol, label, action) =>
  button(null, action, { kind: "quiet square", symbol, "aria-label": label, title: label });

export const linkButton = (label, href, { kind = "", symbol } = {}) =>
  h("a", { class: `button ${kind}`, href }, symbol && icon(symbol), label);

export function copyButton(label, text) {
  // Browsers offer the clipboard only on HTTPS and loopback.
  return navigator.clipboard && iconButton("copy", label, async () => {
    await navigator.clipboard.writeText(text());
    toast("Copied.");
  });
}

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const chip = (text, href) => h(href ? "a.chip" : "span.chip", { href }, text);
export const field = (label, control) => h("label.field", null, h("span", null, label), control);
export const inlineField = (label, control) => h("label.inline", null, h("span", null, label), control);

export function checkbox(label, attributes) {
  return h("label.check", null, h("input", { type: "checkbox", ...attributes }), label);
}

/** `options` are pairs of a value and its label. */
export function select(options, chosen, attributes) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, options.map(option));
}

export const searchBox = (label, oninput) =>
  h("input", { type: "search", placeholder: label, "aria-label": label, oninput });

export function header(title, about, ...actions) {
  return h("header.page-head", null,
    h("div", null, h("h1", null, title), about && h("p.muted", null, about)),
    h("div.row", null, actions));
}

export function card(title, body, ...actions) {
  return h("section.card", null,
    h("header.card-head", null, h("h2", null, title), h("div.row", null, actions)), body);
}

export const padded = (...children) => h("div.padded.stack", null, children);

export function stat(label, value, ...more) {
  return h("div.stat", null, h("span.muted.small", null, label), h("strong", null, value), more);
}

export function meter(share, label) {
  const width = `${Math.min(1, Math.max(0, share || 0)) * 100}%`;
  return h("span.meter", { role: "img", "aria-label": label }, h("span", { style: { width } }));
}

export function empty(symbol, title, text, ...actions) {
  return h("div.empty", null, icon(symbol), h("strong", null, title), h("p.muted", null, text), actions);
}

export const loading = (text = "Loading…") =>
  h("div.loading", { role: "status" }, h("span.spinner"), text);

export function notice(tone, ...children) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" && "alert" },
    icon({ good: "check", info: "info" }[tone] ?? "warning"), h("div", null, children));
}

export function problem(error, retry) {
  if (!error.title) console.error(error); // it is no problem document, but a fault of the console
  const place = [error.file, error.line && `line ${error.line}`].filter(Boolean).join(", ");
  return notice("bad",
    h("strong", null, error.title ?? "Something went wrong", place && ` (${place})`),
    h("p", null, error.message.replace(/([^.?])$/, "$1."), " ", error.remedy),
    retry && button("Try again", retry));
}

/** Shows in `place` that `make` is at work, and then what it gives or why it failed. */
export async function load(place, make, text) {
  const waiting = loading(text);
  fill(place, waiting);
  const made = await make().catch((error) =>
    error.name === "AbortError" ? null : padded(problem(error, () => load(place, make, text))));
  if (waiting.parentNode === place) fill(place, made); // else a newer load has taken the place
}

export function loaded(make, text) {
  const place = h("div.contents");
  load(place, make, text);
  return place;
}

export const toasts = h("div.toasts", { "aria-live": "polite" });

export function toast(content, tone = "good") {
  const body = content.classList?.contains("notice") ? content : notice(tone, content);
  const element = h("div.toast", null, body, iconButton("close", "Close", () => element.remove()));
  toasts.append(element);
  if (toasts.children.length > 3) toasts.firstChild.remove();
  if (!body.classList.contains("bad")) setTimeout(() => element.remove(), 6000);
}

/** Resolves to "confirm", "other", or "" if it was closed. */
export function dialog({ title, body, confirm, other, kind = "primary" }) {
  const id = newId();
  const element = h("dialog", { "aria-labelledby": id },
    h("form.stack", { method: "dialog" }, h("h2", { id }, title), body,
      h("div.row.end", null,
        other && button(other, () => element.close("other"), { kind: "quiet" }),
        button(confirm ? "Cancel" : "Close", () => element.close("")),
        confirm && h("button", { class: `button ${kind}`, value: "confirm" }, confirm))));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => element.addEventListener("close", () => {
    element.remove();
    resolve(element.returnValue);
  }));
}

/** `panels` has a function for each label, which is called when its tab is first shown. */
export function tabs(label, panels, ...actions) {
  const panel = h("div.tab-panel", { role: "tabpanel", id: newId() });
  const names = Object.keys(panels);
  const made = new Map();
  const buttons = names.map((name) => h("button",
    { type: "button", role: "tab", id: newId(), "aria-controls": panel.id, onclick: () => show(name) },
    name));

  function show(name) {
    element.current = name;
    buttons.forEach((each, index) => {
      each.ariaSelected = String(names[index] === name);
      each.tabIndex = names[index] === name ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", buttons[names.indexOf(name)].id);
    if (!made.has(name)) made.set(name, panels[name]());
    fill(panel, made.get(name));
  }

  function onkeydown(event) {
    const at = names.indexOf(element.current);
    const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % names.length, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    show(names.at(next));
    buttons.at(next).focus();
  }

  const element = h("div.tabs", null,
    h("div.tab-bar", null,
      h("div", { role: "tablist", "aria-label": label, onkeydown }, buttons),
      h("div.row", null, actions)),
    panel);
  show(names[0]);
  return Object.assign(element, { show });
}

const PAGE = 50;

/** Puts the first of `items` into `parent`, and gives a button that adds more. */
export function paged(parent, items, render, size = PAGE) {
  let shown = 0;
  const more = button("", add, { kind: "quiet more" });
  function add() {
    parent.append(...items.slice(shown, (shown += size)).map(render));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
    size *= 2;
  }
  add();
  return more;
}

export function list(selector, items, render, size) {
  const parent = h(selector);
  return [parent, paged(parent, items, render, size)];
}

/** Each column is its heading, a function from an item to its cell, and perhaps a class. */
export function table(label, columns, items, size) {
  const body = h("tbody");
  const row = (item) => h("tr", null, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))));
  const more = paged(body, items, row, size);
  const headings = columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind }, heading));
  return h("div.scrolls", { tabindex: 0, role: "region", "aria-label": label },
    h("table.table", null, h("thead", null, h("tr", null, headings)), body), more);
}

export const disclosure = (summary, ...body) => h("details", null, h("summary", null, summary), body);

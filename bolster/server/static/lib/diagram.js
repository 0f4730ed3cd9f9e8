// Cytoscape, in the console's colours. It is loaded when a page first draws a graph.

import { h } from "./dom.js";
import { spread } from "./spread.js";
import { iconButton } from "./ui.js";

const FONT = "Inter, system-ui, sans-serif";
const LONGEST_LABEL = 34;
const ruler = document.createElement("canvas").getContext("2d");

/** A canvas needs each colour resolved for the present theme. */
function color(name) {
  const probe = document.body.appendChild(h("span", { style: { color: `var(--${name})` } }));
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

function styles() {
  const filled = (tone) => ({
    "background-color": color(`${tone}-soft`), "border-color": color(tone), color: color(tone),
  });
  const line = (tone) => ({ "line-color": color(tone), "target-arrow-color": color(tone) });
  return Object.entries({
    node: {
      label: "data(label)", width: "data(width)", height: 26, shape: "round-rectangle",
      "font-family": FONT, "font-size": 12, "text-valign": "center", color: color("text"),
      "background-color": color("surface"), "border-width": 1, "border-color": color("edge"),
      "corner-radius": 13, "overlay-opacity": 0,
    },
    "node.major": { ...filled("accent"), height: 36, "font-size": 13, "font-weight": 600, "corner-radius": 8, "border-width": 1.5 },
    "node.boxed": { "corner-radius": 6, "background-color": color("sunken") },
    "node.asked": { ...filled("info"), "corner-radius": 6 },
    "node.key": { "font-weight": 600, "border-color": color("muted") },
    edge: {
      ...line("edge"), width: 1, "curve-style": "bezier", "overlay-opacity": 0, "arrow-scale": 0.9,
      "font-family": FONT, "font-size": 11, color: color("muted"),
      "text-background-color": color("surface"), "text-background-opacity": 1, "text-background-padding": 2,
    },
    "edge[label]": { label: "data(label)", "text-rotation": "autorotate", "text-events": "yes" },
    "edge.arrow": { ...line("faint"), width: 1.4, "target-arrow-shape": "triangle" },
    "edge.flow": { "source-endpoint": "50% 0", "target-endpoint": "-50% 0", "curve-style": "straight" },
    "edge.dashed": { "line-style": "dashed", "target-arrow-shape": "triangle", "target-arrow-fill": "hollow" },
    "node.lit": { ...filled("warn"), "border-width": 2 },
    "edge.lit": { ...line("warn"), width: 2, color: color("warn") },
    ".dim": { opacity: 0.4 },
    "node.picked": { "background-color": color("accent"), "border-color": color("accent"), color: color("on-accent"), opacity: 1 },
    "edge.picked": { ...line("accent"), width: 2.4, color: color("accent"), opacity: 1 },
    "node.focused": { "outline-width": 2, "outline-offset": 4, "outline-color": color("accent") },
  }).map(([selector, style]) => ({ selector, style }));
}

export function node(id, text, classes = "", data = {}) {
  const label = text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text;
  ruler.font = `600 ${classes.includes("major") ? 13 : 12}px ${FONT}`;
  return { data: { ...data, id, label, width: ruler.measureText(label).width + 24 }, classes };
}

export const edge = (source, target, classes = "", data = {}) => ({ data: { ...data, source, target }, classes });

/** `draw` replaces the elements. The diagram lasts until `signal` aborts. */
export async function diagram(label, signal) {
  const [{ default: cytoscape }] = await Promise.all([
    import("../vendor/cytoscape/cytoscape.esm.min.mjs"),
    document.fonts.load(`600 13px ${FONT}`),
  ]);
  signal.throwIfAborted();
  const canvas = h("div.canvas", { role: "img", "aria-label": label });
  const cy = cytoscape({
    container: canvas, style: styles(), layout: { name: "preset", fit: false },
    minZoom: 0.1, maxZoom: 3, autounselectify: true, boxSelectionEnabled: false,
  });
  let pending = null; // a layout, which must wait until the canvas has a size

  function fit() {
    if (!canvas.clientWidth) return;
    cy.resize();
    if (pending) cy.layout({ ...pending, animate: false, fit: false }).run();
    if (pending?.name === "cose") spread(cy);
    pending = null;
    cy.fit(undefined, 28);
    if (cy.zoom() > 1.15) cy.zoom(1.15).center();
  }

  const zoom = (factor) => () =>
    cy.zoom({ level: cy.zoom() * factor, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  const observer = new ResizeObserver(fit);
  observer.observe(canvas);
  addEventListener("bolster:theme", () => cy.style(styles()), { signal });
  signal.addEventListener("abort", () => {
    observer.disconnect();
    cy.destroy();
  });
  cy.on("mouseover mouseout", "node, edge[label]", ({ type }) => canvas.classList.toggle("pointing", type === "mouseover"));

  function draw(elements, layout) {
    cy.elements().remove();
    cy.add(elements);
    pending = layout;
    fit();
  }

  const controls = h("div.zoom", null, iconButton("plus", "Zoom in", zoom(1.3)),
    iconButton("minus", "Zoom out", zoom(1 / 1.3)), iconButton("fit", "Fit to view", fit));
  return { element: h("div.diagram", null, canvas, controls), cy, draw };
}

/** Each entry is a swatch's class and what it means. */
export const legend = (...entries) =>
  h("div.legend", null, entries.map(([kind, text]) => h("span", null, h("i", { class: kind }), text)));

// A quick chart of two columns of a result.

import { firstTerms } from "./answers.js";
import { fill, h, svg } from "./dom.js";
import { counted, number } from "./format.js";
import { isNumeric, isTemporal, magnitude, termText } from "./terms.js";
import { empty, inlineField, select } from "./ui.js";

const MOST_BARS = 100;
const MARGIN = { left: 64, right: 36, top: 16, bottom: 32 };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

export function chart(result, prefixes) {
  const kinds = result.columns.map((_, column) => {
    const terms = firstTerms(result, column);
    return !terms.length ? "text" : terms.every(isNumeric) ? "number" : terms.every(isTemporal) ? "time" : "text";
  });
  const options = result.columns.map((name, index) => [index, name]);
  const numeric = options.filter(([index]) => kinds[index] === "number");
  if (!numeric.length) {
    return empty("chart", "Nothing to chart", "A chart needs a column of numbers. Try COUNT or SUM with GROUP BY.");
  }
  const measure = numeric.at(-1)[0];
  const along = options.find(([index]) => index !== measure)?.[0] ?? measure;
  const fitting = kinds[along] === "time" ? "line" : kinds[along] === "number" && result.length > MOST_BARS ? "points" : "bars";
  const type = select([["bars", "Bars"], ["line", "Line"], ["points", "Points"]], fitting, { onchange: draw });
  const x = select(options, along, { onchange: draw });
  const y = select(numeric, measure, { onchange: draw });
  const area = h("div.chart", { tabindex: 0, role: "group", "aria-label": "Chart" });
  const note = h("span.muted.small");

  function draw() {
    const [across, up] = [Number(x.value), Number(y.value)];
    const isBars = type.value === "bars";
    const points = Array.from({ length: isBars ? Math.min(result.length, MOST_BARS) : result.length }, (_, index) => {
      const row = result.row(index);
      return { term: row[across], x: kinds[across] === "text" ? index + 1 : magnitude(row[across]), y: magnitude(row[up]) };
    });
    const drawn = points.filter((each) => Number.isFinite(each.y) && (isBars || Number.isFinite(each.x)));
    note.textContent = [
      points.length < result.length && `The first ${MOST_BARS} of ${number(result.length)} rows.`,
      drawn.length < points.length && `${counted(points.length - drawn.length, "row")} without a number left out.`,
      !isBars && kinds[across] === "text" && "Text is drawn by its row's number.",
    ].filter(Boolean).join(" ");
    if (!drawn.length) fill(area);
    else fill(area, isBars ? bars(drawn, prefixes) : plot(drawn, type.value, kinds[across], area));
  }

  new ResizeObserver(() => area.clientWidth && draw()).observe(area);
  return h("div.fills", null, area,
    h("div.bar.foot", null, inlineField("Type", type), inlineField("Value", y), inlineField("By", x), note));
}

function extent(values) {
  return values.reduce(([low, high], each) => [Math.min(low, each), Math.max(high, each)], [Infinity, -Infinity]);
}

function bars(points, prefixes) {
  const [low, high] = extent([0, ...points.map((each) => each.y)]);
  const share = (value) => `${(100 * value) / (high - low || 1)}%`;
  return h("div.bars", null, points.map(({ term, y }) => [
    h("span.clipped", { title: termText(term, prefixes) }, termText(term, prefixes)),
    h("span", null, h("span.bar-mark", { style: { marginLeft: share(Math.min(y, 0) - low), width: share(Math.abs(y)) } })),
    h("span.numeric", null, y.toLocaleString("en", { maximumSignificantDigits: 15 })),
  ]));
}

/** A scale over round numbers that enclose `values`. */
function axis(values, start, end, kind) {
  let [low, high] = extent(values);
  if (low === high) [low, high] = [low - (Math.abs(low) / 100 || 1), high + (Math.abs(high) / 100 || 1)];
  const rough = (high - low) / Math.max(2, Math.min(6, Math.abs(end - start) / (kind === "time" ? 130 : 70)));
  const unit = kind === "time" ? ([864e5, 36e5, 6e4].find((each) => each <= rough) ?? 1000) : 1;
  const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
  const step = power * ([1, 2, 5].find((each) => each * power >= rough) ?? 10);
  [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  const time = (value) => new Date(value).toISOString().slice(...(unit === 864e5 ? [0, 10] : [5, 19])).replace("T", " ");
  const plain = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12, useGrouping: "min2" });
  const label = kind === "time" ? time : step >= 1e4 && step * 100 > Math.abs(high) ? compact.format : plain;
  const place = (value) => start + ((end - start) * (value - low)) / (high - low);
  const count = Math.min(12, Math.round((high - low) / step) + 1);
  const ticks = Array.from({ length: count }, (_, n) => Math.round(low / step + n) * step + 0);
  return { place, ticks: ticks.map((value) => ({ at: place(value), label: label(value) })) };
}

function plot(points, type, kind, area) {
  const [width, height] = [area.clientWidth - 24, area.clientHeight - 24];
  const x = axis(points.map((each) => each.x), MARGIN.left, width - MARGIN.right, kind);
  const y = axis(points.map((each) => each.y), height - MARGIN.bottom, MARGIN.top, "number");
  const ordered = type === "line" ? points.toSorted((a, b) => a.x - b.x) : points;
  const pixels = ordered.map((each) => `${Math.round(x.place(each.x))} ${Math.round(y.place(each.y))}`);
  // Points on one pixel are drawn once.
  const d = type === "line"
    ? `M${pixels.filter((each, n) => each !== pixels[n - 1]).join("L")}h0`
    : [...new Set(pixels)].map((each) => `M${each}h0`).join("");
  return svg("svg", { width, height, role: "img", "aria-label": `A chart of ${counted(points.length, "point")}` },
    y.ticks.map(({ at, label }) => [
      svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: at, y2: at }),
      svg("text", { x: MARGIN.left - 8, y: at + 4, "text-anchor": "end" }, label),
    ]),
    x.ticks.map(({ at, label }) => svg("text", { x: at, y: height - 10, "text-anchor": "middle" }, label)),
    svg("path", { d, class: type }));
}

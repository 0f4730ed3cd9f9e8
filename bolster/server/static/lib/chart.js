// A quick chart of two columns of a result.

import { firstTerms } from "./answers.js";
import { fill, h, svg } from "./dom.js";
import { counted, number } from "./format.js";
import { isNumeric, isTemporal, magnitude, termText } from "./terms.js";
import { empty, inlineField, select } from "./ui.js";

const MOST_BARS = 100;
const DAY = 86_400_000;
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

const roundUp = (rough) => {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((each) => each * power >= rough) ?? 10);
};

/** The multiples of `step` that enclose a range. Adding 0 mends a negative zero. */
function multiples(low, high, step) {
  const first = Math.floor(low / step);
  return Array.from({ length: Math.min(20, Math.ceil(high / step) - first + 1) }, (_, n) => (first + n) * step + 0);
}

function numberTicks(low, high, count) {
  const step = roundUp((high - low) / count);
  const plain = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12, useGrouping: "min2" });
  const label = step >= 1e4 && step * 100 > Math.abs(high) ? compact.format : plain;
  return multiples(low, high, step).map((value) => ({ value, label: label(value) }));
}

/** At whole years, months, days or times of day, in UTC. */
function timeTicks(low, high, count) {
  const rough = (high - low) / count;
  const tick = (from, to) => (value) => ({ value, label: new Date(value).toISOString().slice(from, to).replace("T", " ") });
  if (rough < 20 * DAY) {
    const unit = [DAY, 3_600_000, 60_000].find((each) => each <= rough) ?? 1000;
    return multiples(low, high, unit * roundUp(Math.max(1, rough / unit))).map(unit === DAY ? tick(0, 10) : tick(5, 19));
  }
  const month = (time) => 12 * (new Date(time).getUTCFullYear() - 1970) + new Date(time).getUTCMonth();
  const step = [1, 2, 3, 6, 12].find((each) => each * 31 * DAY >= rough) ?? 12 * roundUp(rough / (366 * DAY));
  return multiples(month(low), month(high), step).map((each) => Date.UTC(1970, each)).map(tick(0, step < 12 ? 7 : 4));
}

/** A scale from `start` to `end`, in pixels. One of numbers reaches out to round ones. */
function axis(values, start, end, kind) {
  let [low, high] = extent(values);
  const margin = kind === "time" ? DAY : Math.abs(low) / 100 || 1;
  if (low === high) [low, high] = [low - margin, high + margin];
  const count = Math.max(2, Math.min(8, Math.abs(end - start) / (kind === "time" ? 110 : 60)));
  const ticks = (kind === "time" ? timeTicks : numberTicks)(low, high, count);
  if (kind !== "time") [low, high] = [ticks[0].value, ticks.at(-1).value];
  const place = (value) => start + ((end - start) * (value - low)) / (high - low);
  const within = ticks.filter(({ value }) => low <= value && value <= high);
  return { place, ticks: within.map(({ value, label }) => ({ at: place(value), label })) };
}

function plot(points, type, kind, area) {
  const [width, height] = [area.clientWidth - 24, area.clientHeight - 24];
  const x = axis(points.map((each) => each.x), MARGIN.left, width - MARGIN.right, kind);
  const y = axis(points.map((each) => each.y), height - MARGIN.bottom, MARGIN.top, "number");
  const ordered = type === "line" ? points.toSorted((a, b) => a.x - b.x) : points;
  // A line needs four points for each column of pixels, and points that overlap are drawn once.
  const columns = Map.groupBy(ordered, (each) => Math.round(x.place(each.x)));
  const d = [...columns].map(([across, members], n) => {
    const heights = members.map((each) => Math.round(y.place(each.y)));
    if (type === "line") return `${n ? "L" : "M"}${across} ${[heights[0], ...extent(heights), heights.at(-1)].join("V")}`;
    return [...new Set(heights.map((each) => each - (each % 2)))].map((each) => `M${across} ${each}h0`).join("");
  }).join("");
  return svg("svg", { width, height, role: "img", "aria-label": `A chart of ${counted(points.length, "point")}` },
    y.ticks.map(({ at, label }) => [
      svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: at, y2: at }),
      svg("text", { x: MARGIN.left - 8, y: at + 4, "text-anchor": "end" }, label),
    ]),
    x.ticks.map(({ at, label }) => svg("text", { x: at, y: height - 10, "text-anchor": "middle" }, label)),
    svg("path", { d, class: type }));
}

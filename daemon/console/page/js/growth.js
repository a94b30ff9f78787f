// A defect's size over its reports.

import { h, put, svg } from "./dom.js";
import { address } from "./filters.js";
import { clock, counted, measure, number, ticks } from "./format.js";
import { select } from "./widgets.js";

const SIZES = /^(area|diameter|length|width|depth)_[a-z0-9]+$/;
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [320, 150, 40, 312, 10, 126];

export function growth(history, seq, filter) {
  const numeric = Object.keys(history.at(-1).measures).filter((key) =>
    history.every((one) => typeof one.measures[key] === "number"),
  );
  const sizes = numeric.filter((key) => SIZES.test(key)).sort();
  const keys = sizes.length ? sizes : numeric;
  if (!keys.length) return null;
  const figure = h("figure");
  const draw = (key) => put(figure, curve(history, key, seq, filter));
  const named = (key) => [key, [measure(key).name, measure(key).unit].filter(Boolean).join(", ")];
  const picker = select("Measure", keys.map(named), keys[0], (key) => (draw(key), picker.blur()));
  picker.className = "growth-measure end";
  draw(keys[0]);
  return h("section", { "aria-label": "Growth" }, h("div.row", {}, h("h3", {}, "Growth"), picker), figure);
}

function curve(history, key, seq, filter) {
  const values = history.map((one) => one.measures[key]);
  const times = history.map((one) => Date.parse(one.time));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values) * 1.1 || 1];
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const y = (value) => BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP);
  const points = values.map((value, n) => [
    LEFT + ((times[n] - start) / (end - start || 1)) * (RIGHT - LEFT),
    y(value),
  ]);
  const [first, last] = [values[0], values.at(-1)].map((value) => measure(key, value).text);
  return [
    svg(
      "svg.chart.growth",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}` },
      ticks(low, high, 4).values.map((value) => [
        svg("line.rule", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
        svg("text", { x: LEFT - 7, y: y(value) + 4, "text-anchor": "end" }, number(value)),
      ]),
      svg("polygon", { points: `${points[0][0]},${y(0)} ${points.join(" ")} ${points.at(-1)[0]},${y(0)}` }),
      svg("polyline", { points: points.join(" ") }),
      history.map((one, n) =>
        svg(
          "a",
          { href: address(`defects/${one.seq}`, filter) },
          svg("title", {}, `${measure(key, values[n]).text} at ${clock(one.time)}`),
          svg(one.seq === seq ? "circle.current" : "circle", {
            cx: points[n][0],
            cy: points[n][1],
            r: one.seq === seq ? 4.5 : history.length > 40 ? 1 : 3,
          }),
        ),
      ),
      svg("text", { x: LEFT, y: HEIGHT - 5 }, clock(start)),
      svg("text", { x: RIGHT, y: HEIGHT - 5, "text-anchor": "end" }, clock(end)),
    ),
    h("figcaption.muted.small", {}, `From ${first} to ${last} in ${counted(history.length, "report")}`),
  ];
}

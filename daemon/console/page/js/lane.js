// One station's track or pipe. It moves at once under a finger, and is then read afresh.

import { get, poll } from "./api.js";
import { h, onResize, put, rem, svg } from "./dom.js";
import { counted, metres, ticks, whole, words } from "./format.js";
import { gestures } from "./gestures.js";
import { button, chip, complain, gist, named, tone } from "./widgets.js";

const LEAST_SPAN_M = 0.5;
const MOST_LISTED = 150;

export function lane(station, since, signal) {
  const chart = svg("svg.chart", { role: "img", "aria-label": `Map of ${station}` });
  const [summary, ledgers] = [h("span.muted.clip"), h("div.ledgers")];
  let data, span, pending, pressed, shown;
  const view = () => span ?? [data.from_m, data.to_m];
  const draw = () => data && put(chart, shapes(data, view(), chart.clientWidth, chart.clientHeight, move));

  async function read() {
    const asked = span;
    const { unindexed, ...next } = await get("map", {
      station,
      since: since(),
      from_m: span?.[0],
      to_m: span?.[1],
    });
    if (asked !== span || pressed || shown === (shown = JSON.stringify(next))) return;
    data = next;
    draw();
    const total = data.bins.reduce((sum, count) => sum + count, 0);
    const surveyed = data.surveyed.reduce((sum, [from, to]) => sum + to - from, 0);
    summary.textContent = unindexed ? "Still reading the journal…" : `${metres(surveyed, 0)} surveyed`;
    put(ledgers, defectList(data.defects, total), stretchList(data.uninspected));
  }

  function move(wanted) {
    const whole = !wanted || wanted[1] - wanted[0] >= data.extent[1] - data.extent[0];
    if (!whole && wanted[1] - wanted[0] < LEAST_SPAN_M) return;
    span = whole ? null : wanted;
    shown = null;
    draw();
    clearTimeout(pending);
    pending = setTimeout(() => read().catch(complain), 120);
  }

  function zoom(factor, [x] = [chart.clientWidth / 2]) {
    if (!data) return;
    const [low, high] = view();
    const at = low + ((high - low) * x) / chart.clientWidth;
    move([at - (at - low) / factor, at + (high - at) / factor]);
  }

  const drag = ([from], [to]) =>
    span && move(span.map((end) => end + ((from - to) * (span[1] - span[0])) / chart.clientWidth));
  gestures(chart, { zoom, drag });
  // A redraw between press and release would take the link from under the finger.
  chart.addEventListener("pointerdown", () => (pressed = true));
  for (const type of ["pointerup", "pointercancel", "gotpointercapture"])
    addEventListener(type, () => (pressed = false), { signal });
  onResize(chart, signal, draw);
  poll(signal, 3000, read);
  return h(
    "section.card.lane",
    { "aria-label": station },
    h(
      "header.row",
      {},
      h("h2.clip", {}, station),
      summary,
      button(".square.end", "−", null, () => zoom(1 / 2), { "aria-label": "Zoom out" }),
      button(".square", "+", null, () => zoom(2), { "aria-label": "Zoom in" }),
      button("", "Fit", null, () => move(null)),
    ),
    chart,
    ledgers,
  );
}

function shapes(data, [low, high], width, height, move) {
  const unit = rem();
  const x = (at) => Math.max(-9, Math.min(((at - low) / (high - low)) * width, width + 9));
  const [top, rail, thick] = [1.6 * unit, height - 3 * unit, 0.9 * unit];
  const band = (kind, from, to, y, tall, ...title) =>
    svg(
      `rect.${kind}`,
      { x: x(from), width: Math.max(x(to) - x(from), 2), y, height: tall },
      title.map((text) => svg("title", {}, text)),
    );
  const { values, step } = ticks(low, high, width / (8 * unit));
  const digits = Math.max(0, -Math.floor(Math.log10(step)));
  const [most, bin] = [Math.max(...data.bins), (data.to_m - data.from_m) / data.bins.length];

  const pin = (defect) => {
    const { event, review } = defect;
    const at = x(event.finding.measures.chainage_m);
    const head = rail - (rail - top) * (0.15 + 0.75 * Math.max(0, Math.min(event.finding.score, 1)));
    return svg(
      "a.pin",
      { href: `#/defects/${event.seq}`, "data-tone": tone(review) },
      svg("title", {}, `${named(defect)}, score ${event.finding.score.toFixed(2)}`),
      svg("line", { x1: at, x2: at, y1: rail, y2: head }),
      svg("circle", { cx: at, cy: head, r: 0.3 * unit }),
    );
  };
  const bar = (count, n) => {
    const [from, tall] = [data.from_m + n * bin, Math.max(((rail - top - unit / 2) * count) / most, 3)];
    const shape = band(
      "bin",
      from + bin / 10,
      from + 0.9 * bin,
      rail - tall - 2,
      tall,
      counted(count, "defect"),
    );
    shape.addEventListener("click", () => move([from - 2 * bin, from + 3 * bin]));
    return count > 0 && shape;
  };
  return [
    values.map((at) => [
      svg("line.rule", { x1: x(at), x2: x(at), y1: 0, y2: rail + thick + unit / 3, opacity: 0.6 }),
      Math.min(x(at), width - x(at)) > (metres(at, digits).length * unit) / 4 &&
        svg("text", { x: x(at), y: height - 0.7 * unit, "text-anchor": "middle" }, metres(at, digits)),
    ]),
    svg("line.unknown", { x1: 0, x2: width, y1: rail + thick / 2, y2: rail + thick / 2 }),
    data.surveyed
      .filter(([from, to]) => to > low && from < high)
      .map(([from, to]) => band("surveyed", from, to, rail, thick)),
    data.uninspected.map(({ from_m, to_m, reasons }) => [
      band("shade", from_m, to_m, 0, rail),
      band("unseen", from_m, to_m, rail, thick, `Not inspected: ${reasons.map(words).join(", ")}`),
    ]),
    data.defects ? data.defects.map(pin) : data.bins.map(bar),
    svg(
      "text",
      { x: unit, y: top - unit / 4 },
      data.defects ? "Height shows the score" : `The tallest bar is ${counted(most, "defect")}`,
    ),
  ];
}

function ledger(title, count, rows, none) {
  const list = rows.length
    ? h(
        "ul",
        {},
        rows.map((row) => h("li", {}, row)),
      )
    : h("ul", {}, h("li", {}, h("p.row.muted", {}, none)));
  return h("div", {}, h("h3", {}, `${title} · ${whole(count)}`), list);
}

function defectList(defects, total) {
  const row = (defect) => {
    const { seq, finding } = defect.event;
    const [place, size] = gist(finding.measures, 2);
    return h(
      "a.row",
      { href: `#/defects/${seq}` },
      h("span.place", {}, place.text),
      h("strong.clip", {}, named(defect)),
      size && h("span.muted.clip", {}, `${size.name.toLowerCase()} ${size.text}`),
      h("span.end"),
      chip(defect.review),
    );
  };
  return ledger("Defects", total, defects?.map(row) ?? [], total ? "Zoom in to list them." : "None in view.");
}

function stretchList(stretches) {
  const row = ({ from_m, to_m, reasons, count }) =>
    h(
      "p.row",
      {},
      h("span.place", {}, metres(from_m)),
      h(
        "strong.place",
        {},
        count > 1 ? counted(count, "stretch", "stretches") : `for ${metres(to_m - from_m)}`,
      ),
      h("span.muted.clip", {}, reasons.map(words).join(", ")),
    );
  const total = stretches.reduce((sum, { count }) => sum + count, 0);
  const rows = stretches.length > MOST_LISTED ? [] : stretches.map(row);
  return ledger("Stretches not inspected", total, rows, total ? "Zoom in to list them." : "None in view.");
}

import { h, put } from "./dom.js";
import { asked, filterBar } from "./filters.js";
import { lane } from "./lane.js";
import { line } from "./line.js";
import { empty } from "./widgets.js";

export function showMap({ filter, mount, signal }) {
  const none = h(
    "div.card",
    {},
    empty("Nothing to map", "A station appears here once its frames carry a position along a track or pipe."),
  );
  const legend = h(
    "div.row.wrap.legend",
    {},
    h("span.dot", { "data-tone": "accent" }, "Defect to review"),
    h("span.dot", { "data-tone": "bad" }, "Confirmed"),
    h("span.dot", { "data-tone": "marked" }, "Relabelled"),
    h("span.surveyed", {}, "Inspected"),
    h("span", { "data-tone": "warn" }, "Not inspected"),
    h("span.unknown", {}, "No record"),
  );
  const header = h(
    "header.row.wrap",
    {},
    h("h1", {}, "Map"),
    h("span.end"),
    legend,
    filterBar("map", filter).time({ between: false }),
  );
  const sheet = h("div.sheet.lanes", {}, header, none);
  const lanes = new Map();

  function update() {
    if (line.mapped.every((station) => lanes.has(station))) return;
    for (const station of line.mapped) {
      if (!lanes.has(station))
        lanes.set(
          station,
          lane(station, () => asked(filter).since, signal),
        );
    }
    put(sheet, header, [...lanes.values()]);
  }

  mount(sheet);
  update();
  line.addEventListener("counts", update, { signal });
}

import { get, poll } from "./api.js";
import { h, put } from "./dom.js";
import { clock } from "./format.js";
import { line } from "./line.js";
import { stationCard } from "./station.js";
import { empty, gist, thumb } from "./widgets.js";

export function showOverview({ mount, signal }) {
  const wall = h("div.wall");
  const feed = latestDefects(signal);
  const cards = new Map();
  let leaving = new AbortController();
  signal.addEventListener("abort", () => leaving.abort());

  function lay(names) {
    leaving.abort();
    leaving = new AbortController();
    cards.clear();
    for (const name of names) cards.set(name, stationCard(name, leaving.signal));
    const columns = Math.min(Math.ceil(Math.sqrt(names.length + 1)), 5);
    wall.dataset.stations = names.length;
    wall.style.setProperty("--columns", columns);
    wall.style.setProperty("--spare", columns - (names.length % columns));
    put(
      wall,
      [...cards.values()].map((card) => card.element),
      feed,
    );
  }

  function update() {
    const stations = Object.entries(line.status?.stations ?? {});
    if (stations.length !== cards.size || stations.some(([name]) => !cards.has(name)))
      lay(stations.map(([name]) => name));
    for (const [name, status] of stations) cards.get(name).update(status);
  }

  mount(wall);
  update();
  line.addEventListener("status", update, { signal });
}

function latestDefects(signal) {
  const list = h("ul");
  const none = empty("No defects yet", "They appear here as they are found.");
  let rows = new Map();
  none.hidden = true;
  poll(signal, 1500, async () => {
    const { defects } = await get("defects", { limit: 14 });
    if (`${defects.map(({ event }) => event.seq)}` !== `${[...rows.keys()]}`) {
      rows = new Map(defects.map((row) => [row.event.seq, rows.get(row.event.seq) ?? entry(row)]));
      put(list, [...rows.values()]);
    }
    none.hidden = !(list.hidden = !defects.length);
  });
  const header = h(
    "header.row",
    {},
    h("h2", {}, "Latest defects"),
    h("a.end.small", { href: "#/defects" }, "See all"),
  );
  return h("section.card.feed", {}, header, list, none);
}

function entry(row) {
  const { seq, station, time, finding } = row.event;
  const about = [
    station,
    ...gist(finding.measures, 1).map(({ name, text }) => `${name.toLowerCase()} ${text}`),
  ];
  return h(
    "li",
    {},
    h(
      "a.row",
      { href: `#/defects/${seq}` },
      thumb(row),
      h(
        "div",
        {},
        h("p.clip", {}, h("strong", {}, finding.label), row.grown && h("span.muted", {}, " has grown")),
        h("p.clip.muted.small", {}, about.join(" · ")),
      ),
      h("span.end.muted.small", {}, clock(time)),
    ),
  );
}

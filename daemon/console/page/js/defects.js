import { get, poll, search } from "./api.js";
import { h, onKeys, put } from "./dom.js";
import { address, asked, filterBar, pager } from "./filters.js";
import { clock, counted, moment, whole } from "./format.js";
import { line } from "./line.js";
import { starter } from "./queue.js";
import { button, chip, complain, empty, gist, named, thumb } from "./widgets.js";

const COLUMNS = {
  picture: "",
  label: "Defect",
  station: "Station",
  measures: "Measurements",
  score: "Score",
  time: "Time",
  review: "Review",
};

export async function showDefects({ filter, mount, signal }) {
  const { before, ...kept } = filter;
  const [total, list, foot, bar] = [
    h("span.muted", { role: "status" }),
    h("div.card"),
    h("div"),
    h("div.row.wrap"),
  ];
  const fresh = button("", "", null, () => refresh().catch(complain), { hidden: true });
  let shown;

  async function refresh() {
    shown = await get("defects", asked(filter));
    fresh.hidden = true;
    total.textContent =
      whole(shown.total) +
      (shown.unindexed ? ` so far, with ${counted(shown.unindexed, "event")} still to read` : "");
    const none = Object.keys(filter).length
      ? ["No defects match", "Try a wider filter."]
      : ["No defects yet", "They appear here as they are found."];
    put(list, shown.defects.length ? table(shown.defects, kept) : empty(...none));
    put(foot, pager("defects", filter, shown.next));
    const filters = filterBar("defects", filter);
    const labels = line.counts
      .filter((row) => !filter.station || row.station === filter.station)
      .map((row) => row.label);
    if (bar.contains(document.activeElement)) return;
    put(
      bar,
      filters.station(),
      filters.choice("label", "Label", "All labels", labels),
      filters.time({ between: true }),
      h("span.end"),
      filters.review(["unreviewed", "confirmed", "relabelled", "rejected"]),
    );
  }

  const step = (by) => () => {
    const links = [...list.querySelectorAll("a")];
    links[Math.max(links.indexOf(document.activeElement) + by, 0)]?.focus();
  };

  await refresh();
  mount(
    h(
      "div.sheet",
      {},
      h(
        "header.row.wrap",
        {},
        h("h1", {}, "Defects"),
        total,
        fresh,
        h("a.button.end", { href: `api/defects.csv${search(asked(kept))}`, download: true }, "Export CSV"),
        starter("defects", kept, signal),
      ),
      bar,
      list,
      foot,
    ),
  );
  onKeys(signal, () => ({ j: step(1), k: step(-1) }));

  // Rows that moved under a finger would be misread, so new ones wait for a tap.
  poll(signal, 3000, async () => {
    if (shown.unindexed || !shown.defects.length)
      return refresh().then(() => (shown.unindexed ? 300 : undefined));
    if (before) return;
    const now = await get("defects", { ...asked(filter), limit: 1 });
    fresh.hidden = !(now.defects[0]?.event.seq > shown.defects[0].event.seq);
    fresh.textContent = now.total > shown.total ? `Show ${whole(now.total - shown.total)} new` : "Show new";
  });
}

function table(rows, filter) {
  const head = h(
    "tr",
    {},
    Object.entries(COLUMNS).map(([key, name]) => h("th", { "data-column": key }, name)),
  );
  return h(
    "table",
    {},
    h("thead", {}, head),
    h(
      "tbody",
      {},
      rows.map((row) => tableRow(row, filter)),
    ),
  );
}

function tableRow(row, filter) {
  const { seq, station, time, finding, frame } = row.event;
  const href = address(`defects/${seq}`, filter);
  const measures = gist(finding.measures, 3).map(({ name, text }, n) => [
    h("span.muted", {}, `${n ? " · " : ""}${name} `),
    text,
  ]);
  return h(
    "tr",
    { onclick: (event) => event.target.closest("a") || (location.hash = href) },
    h("td", {}, thumb(row)),
    h("td", {}, h("div.row", {}, h("a.clip", { href }, h("strong", {}, named(row))), row.grown && chip("grown"))),
    h("td", {}, station, h("p.clip.muted.small", {}, frame.tag ?? frame.source?.split("/").pop())),
    h("td", { "data-column": "measures" }, measures),
    h("td", {}, finding.score.toFixed(2)),
    h("td", { title: moment(time) }, clock(time)),
    h("td", {}, chip(row.review)),
  );
}

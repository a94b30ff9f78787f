// A list's filter lives in the address, so that it can be linked to and survives a review.

import { search } from "./api.js";
import { h } from "./dom.js";
import { stationNames } from "./line.js";
import { button, segments, select, wording } from "./widgets.js";

const HOURS = [
  ["1", "Last hour"],
  ["8", "Last 8 hours"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
];

export const address = (path, filter) => `#/${path}${search(filter)}`;

/** The filter as the API takes it. */
export function asked({ hours, ...filter }) {
  return Number(hours) ? { ...filter, since: new Date(Date.now() - hours * 3600e3).toISOString() } : filter;
}

export function filterBar(page, filter) {
  const change = (values) => (location.hash = address(page, { ...filter, before: null, ...values }));
  const choice = (key, name, all, known) => {
    const names = [...new Set([...known, filter[key]])].filter(Boolean).sort();
    return select(name, [["", all], ...names.map((one) => [one, one])], filter[key] ?? "", (value) =>
      change({ [key]: value }),
    );
  };
  return {
    choice,
    station: () => choice("station", "Station", "All stations", stationNames()),
    review: (states) =>
      segments(
        "Review",
        [["", "All"], ...states.map((state) => [state, wording(state)])],
        filter.review ?? "",
        (review) => change({ review }),
      ),
    time: ({ between }) => [
      select(
        "Time",
        [["", "Any time"], ...HOURS, ...(between ? [["between", "Between…"]] : [])],
        filter.hours ?? "",
        (hours) => change({ hours, since: null, until: null }),
      ),
      filter.hours === "between" && period(filter, change),
    ],
  };
}

/** A date that is being typed is valid many times on the way, so the two count once they are left. */
function period(filter, change) {
  const local = (date) => new Date(date - date.getTimezoneOffset() * 60e3).toISOString().slice(0, 16);
  const field = (time, name) =>
    h("input", { type: "datetime-local", "aria-label": name, value: time && local(new Date(time)) });
  const fields = [field(filter.since, "From"), field(filter.until, "Until")];
  const onfocusout = (event) => {
    if (fields.includes(event.relatedTarget) || fields.every((one) => one.value === one.defaultValue)) return;
    const [since, until] = fields.map(({ value }) => value && new Date(value).toISOString());
    change({ since, until });
  };
  const onkeydown = (event) => event.key === "Enter" && event.target.blur();
  return h("div.row", { onfocusout, onkeydown }, fields[0], h("span.muted", {}, "to"), fields[1]);
}

export function pager(page, filter, next) {
  const to = (before) => () => (location.hash = address(page, { ...filter, before }));
  return (
    Boolean(filter.before || next) &&
    h(
      "div.row.pager",
      {},
      button("", "Newest", null, to(null), { disabled: !filter.before }),
      button("", "Older", null, to(next), { disabled: !next }),
    )
  );
}

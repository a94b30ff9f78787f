// The way through a list while reviewing it.

import { get, part } from "./api.js";
import { onKeys } from "./dom.js";
import { address, asked } from "./filters.js";
import { button, complain, toast } from "./widgets.js";

// What was just reviewed has left a list of the unreviewed, so the way back is remembered.
const cameFrom = new Map();

/** The address of the first defect or frame that a list has, `before` or `after` a place in it. */
async function first(page, filter, place = {}) {
  const [row] = (await get(page, { ...asked(filter), ...place, limit: 1 }))[page];
  return row && address(`${page}/${part(row.event?.seq ?? row.name)}`, filter);
}

/** The button, and the key, that open the newest of a list that is still to be reviewed. */
export function starter(page, filter, signal) {
  const start = () =>
    first(page, { ...filter, review: "unreviewed" }).then(
      (to) => (to ? (location.hash = to) : toast("nothing here is left to review")),
      complain,
    );
  onKeys(signal, () => ({ r: start }));
  return button(".primary", "Start reviewing", "R", start);
}

export function queue(page, id, filter) {
  const neighbour = (side) => first(page, filter, { [side]: parseInt(id, 10) });
  const list = address(page, filter);
  const here = address(`${page}/${part(id)}`, filter);
  return {
    list,
    async next() {
      const to = await neighbour("before");
      if (!to) return toast("that was the oldest in this list");
      cameFrom.set(to, here);
      location.hash = to;
      return to;
    },
    async previous() {
      const to = cameFrom.get(here) ?? (await neighbour("after"));
      if (!to) return toast("this is the newest in this list");
      location.hash = to;
      return to;
    },
  };
}

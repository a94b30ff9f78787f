// The way through a list while reviewing it.

import { get, part } from "./api.js";
import { address, asked } from "./filters.js";
import { toast } from "./widgets.js";

// What was just reviewed has left a list of the unreviewed, so the way back is remembered.
const cameFrom = new Map();

export function queue(page, id, filter) {
  async function neighbour(side) {
    const found = await get(page, { ...asked(filter), [side]: parseInt(id, 10), limit: 1 });
    const [first] = found[page];
    return first && address(`${page}/${part(first.event?.seq ?? first.name)}`, filter);
  }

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

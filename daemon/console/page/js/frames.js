import { get, part, pictureUrl } from "./api.js";
import { h } from "./dom.js";
import { address, filterBar, pager } from "./filters.js";
import { clock, whole } from "./format.js";
import { starter } from "./queue.js";
import { chip, empty, tone, wording } from "./widgets.js";

export async function showFrames({ filter, mount, signal }) {
  const { before, ...kept } = filter;
  const { frames, total, next } = await get("frames", { ...filter, limit: 36 });
  const filters = filterBar("frames", filter);
  const none = Object.keys(filter).length
    ? empty("No frames match", "Try a wider filter.")
    : empty(
        "No frames have been kept",
        "To mark a defect that was missed, press Keep frame on the overview, or give a station ",
        h("code", {}, "keep_every"),
        ".",
      );
  mount(
    h(
      "div.sheet",
      {},
      h(
        "header.row",
        {},
        h("h1", {}, "Frames"),
        h("span.muted", {}, `${whole(total)} kept or reviewed`),
        h("span.end"),
        starter("frames", kept, signal),
      ),
      h(
        "div.row.wrap",
        {},
        filters.station(),
        h("span.end"),
        filters.review(["unreviewed", "partial", "complete"]),
      ),
      frames.length
        ? h(
            "div.tiles",
            {},
            frames.map((frame) => tile(frame, kept)),
          )
        : h("div.card", {}, none),
      pager("frames", filter, next),
    ),
  );
}

function tile({ name, station, time, frame, verdict, review }, filter) {
  return h(
    "a.card.tile",
    { href: address(`frames/${part(name)}`, filter) },
    h("img", { src: pictureUrl(name, { longest: 720 }), alt: "", loading: "lazy" }),
    h(
      "div",
      {},
      h("p.row", {}, h("strong.clip", {}, station), h("span.end"), chip(review)),
      h(
        "p.row.muted.small",
        {},
        h(
          "span.clip",
          {},
          [clock(time), frame.tag ?? frame.source?.split("/").pop()].filter(Boolean).join(" · "),
        ),
        h("span.state.end", { "data-tone": tone(verdict) }, wording(verdict)),
      ),
    ),
  );
}

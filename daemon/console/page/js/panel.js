// Beside the picture: the chosen finding's measurements and growth, the frame's findings, and its origin.

import { fileUrl } from "./api.js";
import { h, put } from "./dom.js";
import { measure, metres, whole } from "./format.js";
import { growth } from "./growth.js";
import { button, chip, facts, wording } from "./widgets.js";

const MOST_LISTED = 200;

export function panel(element, { frame, items, item, history, filter }, choose) {
  put(
    element,
    item && chosen(item),
    history?.length > 1 && growth(history, item.seq, filter),
    items.length > (item ? 1 : 0) && listed(items, item, choose),
    origin(frame),
  );
  const current = element.querySelector(".boxes [aria-current=true]");
  current?.closest("ul").scrollTo(0, current.offsetTop - 2 * current.offsetHeight);
}

function chosen({ label, decision, finding, box }) {
  const measures = Object.entries(finding?.measures ?? {})
    .filter(([, value]) => value != null)
    .map(([key, value]) => measure(key, value));
  return h(
    "section",
    { "aria-label": "Finding" },
    h("div.row", {}, h("h1.clip", {}, label), h("span.end"), chip(decision)),
    facts([
      ["Found as", decision === "relabelled" ? finding.label : null],
      ["Score", finding?.score.toFixed(2)],
      ...measures.map(({ name, text }) => [name, text]),
      ["Box", `${box[2]} × ${box[3]} px at ${box[0]}, ${box[1]}`],
    ]),
  );
}

function listed(items, item, choose) {
  const first = Math.max(0, items.indexOf(item) - MOST_LISTED / 2);
  const entry = (one) =>
    h(
      "li",
      {},
      button(
        "",
        [
          h("span.clip", {}, one.label),
          h("span.muted.small", {}, `at ${one.box[0]}, ${one.box[1]}`),
          h("span.end"),
          chip(one.decision === "unreviewed" && !one.open ? "harmless" : one.decision),
        ],
        null,
        () => choose(one),
        { "aria-current": `${one === item}` },
      ),
    );
  return h(
    "section",
    {},
    h("h3", {}, `In this frame · ${whole(items.length)}`),
    h("ul.boxes", {}, items.slice(first, first + MOST_LISTED).map(entry)),
  );
}

function origin({ name, size, frame, verdict, pipeline, model, chainage_m }) {
  return h(
    "section",
    {},
    h("h3", {}, "Frame"),
    facts([
      ["Verdict", wording(verdict)],
      ["Part", frame.tag],
      ["File", frame.source && h("span", { title: frame.source }, frame.source.split("/").pop())],
      ["Chainage", chainage_m == null ? null : metres(chainage_m)],
      ["Number", `${frame.id} of acquisition ${frame.acquisition}`],
      ["Pipeline", pipeline],
      ["Model", model === "none" ? null : model],
      [
        "Raw pixels",
        name &&
          h(
            "a",
            { href: fileUrl(name, "raw.tiff"), download: `${name}.tiff` },
            `${size[0]} × ${size[1]} TIFF`,
          ),
      ],
    ]),
  );
}

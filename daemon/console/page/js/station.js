// One station on the overview: its live picture and its figures.

import { get, part, poll, post } from "./api.js";
import { h, onResize, put } from "./dom.js";
import { clock, compact, counted, metres, sentence, whole, words } from "./format.js";
import { fit, load, paint } from "./paint.js";
import { button, chip, complain, empty, toast, tone } from "./widgets.js";

const PREVIEW_MS = 500;
const MOST_STRETCH = 3;

export function stationCard(name, signal) {
  const path = `stations/${part(name)}`;
  const [header, shares, figures] = [h("header.row"), h("div.shares"), h("dl.figures")];
  const canvas = h("canvas", { role: "img", "aria-label": `Live picture of ${name}` });
  const [caption, cover] = [h("p.caption.clip"), h("div")];
  const keeper = button("", "Keep frame", null, () => keep().catch(complain), { hidden: true });
  const screen = h("div.screen", {}, canvas, caption, keeper, cover);
  const element = h("section.card.station", { "aria-label": name }, header, screen, shares, figures);
  let status, preview, image, reason, blind;

  async function keep() {
    const kept = await post(`${path}/keep`, { key: preview.key });
    toast("the frame is kept", { link: h("a", { href: `#/frames/${part(kept.name)}` }, "Review it") });
  }

  function draw() {
    if (!preview) return;
    const { width, height, findings, unjudged } = preview;
    // A pipe's strip is a few dozen sensors high, and would be a line across the card.
    const stretch = Math.max(1, Math.min(width / height / 3, MOST_STRETCH));
    const tall = ([x, y, w, h]) => [x, y * stretch, w, h * stretch];
    const named = ({ label, fails }, n) =>
      (fails || findings.length < 4) && findings.findIndex((one) => one.label === label) === n;
    paint(canvas, image, [width, height * stretch], fit(canvas, tall([0, 0, width, height])), [
      ...unjudged.map((box) => ({ box: tall(box), tone: "warn", filled: true })),
      ...findings.map((one, n) => ({
        box: tall(one.box),
        tone: one.fails ? "bad" : "plain",
        faint: !one.fails,
        caption: named(one, n) && one.label,
      })),
    ]);
    caption.textContent = [
      clock(preview.time),
      preview.frame.tag,
      preview.chainage_m != null && metres(preview.chainage_m, 1),
      preview.reason ? words(preview.reason) : preview.failing && counted(preview.failing, "finding"),
    ]
      .filter(Boolean)
      .join(" · ");
  }

  function update(now = status) {
    // While frames are missed and none is judged, the last verdict says nothing of what is passing.
    if (status && judged(now) !== judged(status)) blind = false;
    else if (now.missed > status?.missed) blind = true;
    status = now;
    const running = status.state === "running";
    if (status.state !== "starting") reason = status.reason; // it still holds during a retry
    // The verdict is that of the picture. One from a station that has stopped must not look current.
    const verdict = !running ? null : blind ? "not_inspected" : (preview ?? status).verdict;
    const last =
      !running &&
      status.verdict &&
      h("span.chip", { "data-tone": "plain" }, `Last: ${words(status.verdict).toLowerCase()}`);
    element.dataset.verdict = verdict ?? "";
    put(
      header,
      h("h2.clip", { title: `${name}: ${status.pipeline}, ${status.model ?? "no model yet"}` }, name),
      h("span.state", { "data-tone": tone(status.state) }, words(status.state)),
      h("span.end"),
      verdict ? chip(verdict) : last,
    );
    keeper.hidden = !(running && preview);
    const title = running ? "Waiting for a frame" : words(status.state);
    put(cover, !(running && preview) && empty(title, reason && sentence(reason)));
    put(shares, shareBars(status));
    put(figures, figuresOf(status));
  }

  poll(signal, PREVIEW_MS, async () => {
    const { top, bottom } = element.getBoundingClientRect();
    if (bottom < 0 || top > innerHeight) return;
    const next = await get(`${path}/preview`, { after: preview?.key });
    if (!next) return;
    [image, preview] = [await load(`data:image/jpeg;base64,${next.jpeg}`), next];
    draw();
    update();
  });
  onResize(canvas, signal, draw);
  return { element, update };
}

const judged = ({ inspected }) => Object.values(inspected).reduce((sum, count) => sum + count, 0);

function shareBars({ inspected, missed }) {
  const counts = [
    ...["pass", "fail", "not_inspectable"].map((verdict) => [verdict, inspected[verdict]]),
    ["missed", missed],
  ];
  return counts
    .filter(([, count]) => count)
    .map(([kind, count]) => {
      const bar = h("span", {
        "data-tone": kind === "missed" ? "warn" : tone(kind),
        title: `${words(kind)}: ${whole(count)}`,
      });
      bar.style.flexGrow = count;
      return bar;
    });
}

function figuresOf({ frames_per_s: rate, latency_ms: latency, missed, defects }) {
  const fine = (value) => (value < 10 ? value.toFixed(1) : whole(value));
  const figure = (name, value, unit, kind) =>
    h("div", {}, h("dt", {}, name), h("dd", { "data-tone": kind }, value, unit && h("small", {}, unit)));
  const delay =
    latency == null ? ["–"] : latency < 1000 ? [fine(latency), "ms"] : [fine(latency / 1000), "s"];
  return [
    figure("Frame rate", fine(rate), "/s"),
    figure("Latency", ...delay),
    figure("Missed frames", compact(missed), null, missed ? "warn" : null),
    figure("Defects", compact(defects)),
  ];
}

// The page of a defect or a kept frame. It asks about each finding, and then whether anything was missed.

import { get, part, post } from "./api.js";
import { h, onKeys, put } from "./dom.js";
import { askLabel, showKeys } from "./dialogs.js";
import { moment } from "./format.js";
import { readCounts } from "./line.js";
import { MOST_CAPTIONS } from "./paint.js";
import { panel } from "./panel.js";
import { prompt } from "./prompt.js";
import { queue } from "./queue.js";
import { loadPicture, Viewer } from "./viewer.js";
import { button, chip, complain, empty, tone } from "./widgets.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** A frame's findings and the boxes that people added, each with its decision. */
function itemsOf({ findings, calls, defects }) {
  const items = new Map(
    findings.map((finding) => [
      `${finding.box}`,
      { finding, box: finding.box, label: finding.label, decision: "unreviewed" },
    ]),
  );
  for (const { box, label, decision } of calls) {
    const item = items.get(`${box}`);
    items.set(`${box}`, { ...item, box, label: label ?? item?.label, decision });
  }
  for (const { box, seq } of defects) items.get(`${box}`).seq = seq;
  return [...items].map(([key, item]) => ({
    ...item,
    key,
    open: item.decision === "unreviewed" && item.finding.fails,
  }));
}

/** What is asked about stands out: the chosen box or, in the whole frame, each that the answer confirms. */
function markOf(one, item, few) {
  const { box, label, decision, finding } = one;
  const plain = decision === "rejected" || (finding && !finding.fails && decision !== "relabelled");
  return {
    box,
    selected: one === item,
    faint: plain && Boolean(item) && one !== item,
    tone: plain ? "plain" : tone(decision),
    caption: (item ? one === item : !plain || (few && decision !== "rejected")) && label,
    dashed: decision === "rejected",
  };
}

export async function showReview({ page, id, filter, mount, signal }) {
  const found = await get(`${page}/${part(id)}`);
  let frame = found.event ? found.frame : found;
  const [picture, used] = await Promise.all([
    loadPicture(frame),
    get(`stations/${part(frame.station)}/labels`),
  ]);
  const labels = [...(used.length ? used : ["defect"]), ...frame.findings.map(({ label }) => label)];
  const way = queue(page, id, filter);
  const [header, asking, side] = [h("header.row"), h("div.row.wrap.prompt"), h("aside.card.panel")];
  const histories = new Map(found.event ? [[found.event.seq, found.history]] : []);
  let items = itemsOf(frame);
  let item, decided, busy;

  /** One thing at a time, and none once the page is left: no key may judge a frame that was not seen. */
  const once = (action) => async (event) => {
    if (busy || event?.repeat) return;
    busy = true;
    busy = Boolean(await action(event).catch(complain));
  };

  /** With none chosen, an open finding is next: the whole frame is asked about only when none is left. */
  function choose(chosen) {
    chosen = item = chosen ?? items.find((one) => one.open);
    if (item) viewer?.look(item.box);
    else viewer?.reset();
    render();
    if (item?.seq && !histories.has(item.seq)) {
      get(`defects/${item.seq}`).then(
        ({ history }) => (histories.set(chosen.seq, history), render()),
        complain,
      );
    }
  }

  async function save(amendment) {
    // A defect whose frame was not kept has no folder to be addressed by.
    const { box, ...verdict } = amendment.calls?.[0] ?? {};
    frame = frame.name
      ? await post(`frames/${part(frame.name)}/review`, amendment)
      : (await post(`defects/${items.find((one) => one.key === `${box}`).seq}/review`, verdict)).frame;
    items = itemsOf(frame);
    readCounts().catch(complain);
  }

  async function decide(decision, label, box = item.box) {
    await save({ calls: [{ box, decision, label }] });
    const same = items.find((one) => one.key === `${box}`);
    decided = decision === "unreviewed" ? null : same;
    if (label) labels.push(label);
    choose(decided ? (items.find((one) => one.open && (viewer || one.seq)) ?? (viewer ? null : same)) : same);
    if (decided && !viewer && !item.open) return way.next();
  }

  const cycle = (by) => () =>
    choose(items.at((items.indexOf(item ?? items.at(by > 0 ? -1 : 0)) + by) % items.length));
  const mark = (on) => () => (viewer.mark(on), render());
  const actions = {
    confirm: once(() => decide("confirmed")),
    reject: once(() => decide("rejected")),
    relabel: once(async () => {
      const label = await askLabel(
        "What is it instead?",
        labels.filter((one) => one !== item.label),
      );
      return label && decide("relabelled", label);
    }),
    undo: once(() =>
      decide(
        "unreviewed",
        undefined,
        (item && item.decision !== "unreviewed" ? item : (decided ?? item)).box,
      ),
    ),
    confirmRest: once(() => save({ others: "confirmed" }).then(() => choose(null))),
    complete: once(async (event) => {
      if (event.detail > 1) return; // a double tap on Confirm, whose place this answer takes
      await save({ others: "confirmed", complete: true });
      choose(null);
      return way.next();
    }),
    reopen: once(() => save({ complete: false }).then(() => choose(null))),
    mark: mark(true),
    cancel: mark(false),
    name: once(async () => {
      const label = await askLabel("What was missed?", labels);
      if (!label) return;
      await decide("missed", label, viewer.draft);
      actions.cancel();
    }),
    whole: () => choose(null),
    next: once(way.next),
    previous: once(way.previous),
  };

  function onTap([x, y], slack) {
    const under = items.filter(({ box }) =>
      [x, y].every((at, n) => at > box[n] - slack && at < box[n] + box[n + 2] + slack),
    );
    if (under.length) choose(under.sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3])[0]);
  }

  const viewer = picture && new Viewer(frame, picture, { signal, onTap, onDrawn: actions.name });
  let offered = {};

  function render() {
    const question = prompt({ frame, items, item, decided, marking: Boolean(viewer?.draft) }, actions);
    offered = question.keys;
    put(asking, question.content);
    panel(
      side,
      { frame, items, item, history: histories.get(item?.seq), filter: found.event ? filter : {} },
      choose,
    );
    viewer?.show(items.map((one) => markOf(one, item, items.length <= MOST_CAPTIONS)));
    put(
      header,
      h("a.button.square", { href: way.list, "aria-label": "Back to the list" }, "‹"),
      h("h1.clip", {}, frame.station),
      h("span.muted.clip", {}, moment(frame.time)),
      chip(frame.review),
      h("span.end"),
      button(".square", "?", null, showKeys, { "aria-label": "Keys" }),
      button("", "Newer", "K", actions.previous),
      button("", "Older", "J", actions.next),
    );
  }

  const gone = empty("No picture", "The evidence of this defect was pruned, or could not be written.");
  mount(h("div.desk", {}, header, h("section.card.stage", {}, viewer?.element ?? gone, asking), side));
  choose(items.find((one) => one.key === `${found.event?.finding.box}`));
  onKeys(signal, () => ({
    j: actions.next,
    k: actions.previous,
    "?": showKeys,
    Escape: () => (location.hash = way.list),
    ...(viewer && {
      n: cycle(1),
      p: cycle(-1),
      0: () => viewer.look(),
      f: () => viewer.look(item?.box),
      h: () => viewer.toggleBoxes(),
      "+": () => viewer.zoom(1.6),
      "=": () => viewer.zoom(1.6),
      "-": () => viewer.zoom(1 / 1.6),
      ...Object.fromEntries(
        Object.entries(ARROWS).map(([key, by]) => [key, (event) => viewer.nudge(...by, event.shiftKey)]),
      ),
    }),
    ...offered,
  }));
}

// The question under the picture. Only the answers that it offers have keys.

import { h } from "./dom.js";
import { counted } from "./format.js";
import { button, wording } from "./widgets.js";

function question({ frame, items, item, decided, marking }, actions) {
  const open = items.filter((one) => one.open).length;
  const mark = frame.name && ["Mark missed", "M", actions.mark];
  const undo = (decided || (item && item.decision !== "unreviewed")) && ["Undo", "U", actions.undo];
  if (marking) {
    return [
      "Drag a box around the defect",
      "Or move it with the arrow keys, and size it with Shift.",
      [
        ["Cancel", "Escape", actions.cancel],
        ["Name it", "Enter", actions.name, true],
      ],
    ];
  }
  if (item?.decision === "missed") {
    return [
      `Missed: ${item.label}`,
      "This box was added in review.",
      [["Remove", "U", actions.undo], mark, ["Done", "Enter", actions.whole, true]],
    ];
  }
  if (item) {
    const fresh = item.decision === "unreviewed";
    return [
      fresh ? `Found “${item.label}”. Is that right?` : `${wording(item.decision)}: ${item.label}`,
      open ? `${counted(open, "finding")} to decide in this frame` : "No defect is left to decide.",
      [
        undo,
        mark,
        fresh && open > 1 && frame.name && ["Confirm all", "A", actions.confirmRest],
        ["Relabel", "L", actions.relabel],
        ["Reject", "X", actions.reject],
        ["Confirm", "C", actions.confirm, fresh],
        !fresh && frame.name && ["Done", "Enter", actions.whole, true],
      ],
    ];
  }
  const unseen =
    frame.verdict === "not_inspectable" &&
    !items.some(({ decision }) => ["missed", "relabelled"].includes(decision)) &&
    "It was not inspectable, so it is used for training only if something is marked.";
  if (frame.review === "complete") {
    return [
      "This frame is reviewed",
      unseen || "It will be in the next export.",
      [["Reopen", "U", actions.reopen], mark, ["Next", "Enter", actions.next, true]],
    ];
  }
  const harmless = items.filter((one) => one.decision === "unreviewed").length;
  return [
    "Was anything missed?",
    unseen ||
      (harmless
        ? `Saying no also confirms ${counted(harmless, "harmless finding")}.`
        : "Only frames checked as a whole are used for training."),
    [undo, mark, ["Nothing missed", "Enter", actions.complete, true]],
  ];
}

export function prompt(state, actions) {
  const [title, hint, offers] = question(state, actions);
  const answers = offers.filter(Boolean);
  return {
    content: [
      h("p", { role: "status" }, h("strong", {}, title), h("span.muted.small", {}, hint)),
      h(
        "div.row.wrap",
        {},
        answers.map(([text, key, action, primary]) =>
          button(primary ? ".primary" : "", text, key.replace("Escape", "Esc"), action),
        ),
      ),
    ],
    keys: Object.fromEntries(
      answers.map(([, key, action]) => [key.length === 1 ? key.toLowerCase() : key, action]),
    ),
  };
}

import { h } from "./dom.js";
import { button, dialog, facts } from "./widgets.js";

const KEYS = [
  ["Confirm, reject, relabel", "C X L"],
  ["Confirm all in the frame", "A"],
  ["Mark a missed defect", "M"],
  ["Nothing missed, and on", "Enter"],
  ["Undo", "U"],
  ["Next or previous finding", "N P"],
  ["Older or newer in the list", "J K"],
  ["Zoom in, out, to fit, to the finding", "+ − 0 F"],
  ["Hide the boxes", "H"],
  ["Back to the list", "Esc"],
];

export const showKeys = () =>
  dialog("Keys", (close) => [
    facts(KEYS.map(([what, keys]) => [what, keys.split(" ").map((key) => [" ", h("kbd", {}, key)])])),
    button("", "Close", null, close),
  ]);

/** A known label by its number, or any that is typed. Null if the person gives up. */
export function askLabel(title, labels) {
  const known = [...new Set(labels)].slice(0, 9);
  return dialog(title, (answer) => {
    const onkeydown = (event) => {
      const typed = event.target.value.trim();
      const label = event.key === "Enter" ? typed : !typed && known[event.key - 1];
      if (!label) return;
      event.preventDefault();
      answer(label);
    };
    const input = h("input", {
      "aria-label": "Label",
      placeholder: "Type a label",
      maxlength: 64,
      autocapitalize: "none",
      onkeydown,
    });
    return [
      input,
      known.length > 0 &&
        h(
          "div.row.wrap",
          {},
          known.map((label, n) => button("", label, `${n + 1}`, () => answer(label))),
        ),
      h(
        "div.row",
        {},
        button(".end", "Cancel", "Esc", () => answer(null)),
        button(".primary", "Save", "Enter", () => answer(input.value.trim() || null)),
      ),
    ];
  });
}

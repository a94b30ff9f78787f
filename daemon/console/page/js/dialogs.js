import { h, put } from "./dom.js";
import { button, dialog, facts } from "./widgets.js";

const MOST_OFFERED = 20;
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
  const known = [...new Set(labels)];
  return dialog(title, (answer) => {
    const choices = h("div.row.wrap.choices");
    // A number waits for Enter, since a label such as “3 mm crack” starts with one.
    const meant = () => {
      const typed = input.value.trim();
      return known.includes(typed) ? typed : (/^\d+$/.test(typed) && known[typed - 1]) || typed;
    };
    const save = () => meant() && answer(meant());
    const offer = () => {
      const matches = known.filter((label) => label.toLowerCase().includes(meant().toLowerCase()));
      const choice = (label) =>
        button("", h("span.clip", {}, label), `${known.indexOf(label) + 1}`, () => answer(label));
      put(choices, matches.slice(0, MOST_OFFERED).map(choice));
    };
    const input = h("input", {
      "aria-label": "Label",
      placeholder: known.length ? "Type a label, or its number" : "Type a label",
      maxlength: 64,
      autocapitalize: "none",
      oninput: offer,
      onkeydown: (event) => event.key === "Enter" && !event.isComposing && (event.preventDefault(), save()),
    });
    offer();
    return [
      input,
      choices,
      h(
        "div.row",
        {},
        button(".end", "Cancel", "Esc", () => answer(null)),
        button(".primary", "Save", "Enter", save),
      ),
    ];
  });
}

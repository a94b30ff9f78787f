import { thumbnailUrl } from "./api.js";
import { h, put } from "./dom.js";
import { measure, sentence, words } from "./format.js";

const TONES = {
  pass: "good",
  fail: "bad",
  not_inspectable: "warn",
  not_inspected: "warn",
  running: "good",
  starting: "accent",
  down: "bad",
  paused: "warn",
  unreviewed: "accent",
  confirmed: "bad",
  relabelled: "marked",
  missed: "marked",
  partial: "warn",
  complete: "good",
};
const WORDS = { unreviewed: "To review", partial: "Partly reviewed", complete: "Reviewed" };
// What says most about a defect at a glance comes first.
const TELLING = [
  "chainage_m",
  "diameter_mm",
  "diameter_um",
  "length_mm",
  "width_mm",
  "depth_mm",
  "area_mm2",
  "area_px",
  "diameter_px",
];

export const tone = (code) => TONES[code] ?? "plain";
export const wording = (code) => WORDS[code] ?? words(code);
export const chip = (code) => h("span.chip", { "data-tone": tone(code) }, wording(code));
export const empty = (title, ...text) => h("div.empty", {}, h("h2", {}, title), h("p", {}, text));

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null);
  return h(
    "dl.facts",
    {},
    given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** A button that gives up the focus once clicked, so that Enter stays the page's key. */
export function button(selector, text, key, action, attributes = {}) {
  const onclick = (event) => {
    if (event.detail) event.currentTarget.blur();
    action(event);
  };
  return h(
    `button${selector}`,
    { type: "button", onclick, ...attributes },
    text,
    key && h("kbd", { "aria-hidden": "true" }, key),
  );
}

/** `choices` are pairs of a value and its text. */
export function segments(name, choices, chosen, choose) {
  const one = ([value, text]) =>
    button("", text, null, () => choose(value), { "aria-pressed": `${value === chosen}` });
  return h("div.segments", { role: "group", "aria-label": name }, choices.map(one));
}

export function select(name, choices, chosen, choose) {
  const options = choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "aria-label": name, onchange: (event) => choose(event.target.value) }, options);
}

/** A defect's label, and what it was changed to in review. */
export const named = ({ event: { finding }, review, review_label }) =>
  review === "relabelled" ? `${finding.label} → ${review_label}` : finding.label;

export function thumb({ event, frame_name }) {
  const src = frame_name && thumbnailUrl(frame_name, event.finding.box);
  return h("span.thumb", {}, src && h("img", { src, alt: "", loading: "lazy" }));
}

export function gist(measures, most) {
  const keys = new Set(
    [...TELLING, ...Object.keys(measures)].filter((key) => measures[key] != null && !/^[xy]_px$/.test(key)),
  );
  return [...keys].slice(0, most).map((key) => measure(key, measures[key]));
}

let hiding;

export function toast(text, { kind = "good", link } = {}) {
  const element = put(document.getElementById("toast"), sentence(text), link);
  element.dataset.tone = kind;
  element.hidden = false;
  element.onclick = () => (element.hidden = true);
  clearTimeout(hiding);
  hiding = setTimeout(element.onclick, kind === "good" && !link ? 1800 : 7000);
}

export const complain = (error) => toast(error.message, { kind: "bad" });

/** Show a modal dialog. `build` gets a function that closes it with an answer; Escape answers null. */
export function dialog(title, build) {
  return new Promise((resolve) => {
    const answer = (value) => (element.close(), element.remove(), resolve(value));
    const onclick = (event) => event.target === element && answer(null);
    const element = h("dialog", { "aria-label": title, oncancel: () => answer(null), onclick });
    put(element, h("div", {}, h("h2", {}, title), build(answer)));
    document.querySelector("main > *").append(element);
    element.showModal();
  });
}

// Numbers, times and codes as people read them.

const UNITS = {
  px: "px",
  px2: "px²",
  m: "m",
  mm: "mm",
  mm2: "mm²",
  um: "µm",
  um2: "µm²",
  deg: "°",
  degrees: "°",
  counts: "counts",
  s: "s",
  ms: "ms",
  k: "K",
  percent: "%",
  pct: "%",
  mt: "mT",
  db: "dB",
};
const precise = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 4 });
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

export const whole = (value) => Math.round(value).toLocaleString();
export const number = (value) => (Math.abs(value) >= 1000 ? whole(value) : precise.format(value));
export const compact = (value) => (value < 10000 ? whole(value) : short.format(value));
export const counted = (count, noun, nouns = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : nouns}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (code) => sentence(code.replaceAll("_", " "));

export function metres(value, digits = 2) {
  return `${value.toLocaleString(undefined, { minimumFractionDigits: digits, maximumFractionDigits: digits })} m`;
}

/** A place around a pipe, as on a clock's face. */
function dial(hours) {
  const minutes = Math.round(hours * 60);
  return `${Math.floor(minutes / 60) % 12 || 12}:${`${minutes % 60}`.padStart(2, "0")}`;
}

/** A measure's name and its value with the unit, which its key ends in. */
export function measure(key, value) {
  const cut = key.lastIndexOf("_");
  const suffix = key.slice(cut + 1);
  const unit = cut > 0 && Object.hasOwn(UNITS, suffix) ? UNITS[suffix] : "";
  const name = words(unit ? key.slice(0, cut) : key).replace(/\bsnr\b/i, "SNR");
  if (typeof value !== "number") return { name, unit, text: value ?? "–" };
  if (key === "clock_h") return { name: "Clock position", unit, text: dial(value) };
  return {
    name,
    unit,
    text: key === "chainage_m" ? metres(value) : `${number(value)} ${unit}`.replace(/ (?=°|$)/, ""),
  };
}

export function clock(time) {
  const date = new Date(time);
  const hours = date.toLocaleTimeString(undefined, { hourCycle: "h23" });
  if (date.toDateString() === new Date().toDateString()) return hours;
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString(undefined, { day: "numeric", month: "short", year })}, ${hours.slice(0, 5)}`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** Round values from `low` to `high`, about `count` of them. */
export function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const first = Math.ceil(low / step);
  const values = Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, n) => (first + n) * step + 0,
  );
  return { values, step };
}

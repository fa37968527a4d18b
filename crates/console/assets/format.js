// Numbers, times and names, for people.

export const NONE = "–";

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Exact, however large. @param {Big | number | bigint | null | undefined} value */
export function count(value) {
  return value == null ? NONE : WHOLE.format(BigInt(value));
}

/** @param {number | null | undefined} value */
export function short(value) {
  return value == null ? NONE : SHORT.format(Math.round(value * 10) / 10);
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number | null | undefined} size */
export function bytes(size) {
  if (size == null) return NONE;
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = size < 1 ? 0 : Math.floor(Math.log2(size) / 10);
  const scaled = size / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0)} ${units[power]}`;
}

/** In the browser's zone. @param {Big | number | null} millis */
export function time(millis) {
  if (millis == null) return NONE;
  const date = new Date(Number(millis));
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  // A producer may give any timestamp at all.
  if (!(local.getUTCFullYear() <= 9999)) return `${millis}`;
  return local.toISOString().replace("T", " ").slice(0, -1);
}

/** @param {number} millis */
export function clock(millis) {
  return time(Math.round(millis)).slice(11, 19);
}

/** @param {number} millis */
export function span(millis) {
  /** @type {[string, number][]} */
  const units = [
    ["day", 864e5],
    ["hour", 36e5],
    ["minute", 6e4],
    ["second", 1e3],
  ];
  const [unit, size] = units.find(([, size]) => millis >= size) ?? ["millisecond", 1];
  const number = Math.round((millis / size) * 10) / 10;
  return `${WHOLE.format(number)} ${unit}${number === 1 ? "" : "s"}`;
}

/**
 * Shows the characters that are invisible, or that reorder their neighbours.
 * @param {string} text
 */
export function plain(text) {
  const hidden =
    /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]/g;
  return text.replace(hidden, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * A page's address. Parts are escaped, so a name cannot lead elsewhere.
 * @param {(string | number)[]} parts
 */
export function address(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

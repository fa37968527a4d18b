// Showing keys and values: JSON, other text, and bytes.

import { h } from "./dom.js";
import { plain } from "./format.js";
import { muted } from "./parts.js";

/** Past this many tokens the rest has no colour, which bounds the elements. */
const MAX_COLOURED = 4000;
const MAX_INDENT = 24;

/** @param {string} text */
function tokens(text) {
  return text.match(/"[^"\\]*(?:\\.[^"\\]*)*"?|[{}[\],:]|[^\s"{}[\],:]+|\s+/gs) ?? [];
}

/** @param {string[]} all @param {number} index @returns {Child} */
function coloured(all, index) {
  const token = plain(all[index]);
  if (index > MAX_COLOURED || /^[\s{}[\],:]/.test(token)) return token;
  const kind = token[0] !== '"' ? "literal" : all[index + 1] === ":" ? "property" : "string";
  return h("span", { class: kind }, token);
}

/** @param {Payload} payload */
export function isJson({ text, cut }) {
  if (cut || !text || !/^\s*[{[]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Indents the text itself. Parsing it would round long numbers, and drop repeated names.
 * @param {string} text
 */
export function prettyJson(text) {
  const all = tokens(text).filter((token) => token.trim());
  /** @type {Child[]} */
  const parts = [];
  let [depth, pending] = [0, ""];
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  all.forEach((token, index) => {
    if (/^[}\]]/.test(token)) {
      depth -= 1;
      if (!/^[{[]/.test(all[index - 1])) pending += newLine();
    }
    const part = coloured(all, index);
    if (typeof part === "string") {
      pending += part;
    } else {
      parts.push(pending, part);
      pending = "";
    }
    if (/^[{[]/.test(token)) {
      depth += 1;
      if (!/^[}\]]/.test(all[index + 1])) pending += newLine();
    }
    pending += token === "," ? newLine() : token === ":" ? " " : "";
  });
  return [parts, pending];
}

/** @param {Payload} payload */
function bytesOf({ text, hex = "" }) {
  if (text != null) return new TextEncoder().encode(text);
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/** @param {Payload} payload */
export function hexDump(payload) {
  const all = bytesOf(payload);
  const lines = [];
  for (let at = 0; at < all.length; at += 16) {
    const row = [...all.subarray(at, at + 16)];
    const digits = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "."));
    lines.push(`${at.toString(16).padStart(6, "0")}  ${digits.padEnd(47)}  ${letters.join("")}`);
  }
  return lines.join("\n");
}

/** On one line. @param {Payload | null} payload @returns {Child} */
export function inline(payload) {
  if (!payload?.size) return muted(payload ? "empty" : "null");
  const { text, hex = "", cut } = payload;
  if (text == null) return h("code", { class: "literal" }, hex.replace(/../g, "$& "), cut && "…");
  const all = /^\s*[{[]/.test(text) && text.length < 1000 ? tokens(text) : null;
  return h("code", {}, all?.map((_, index) => coloured(all, index)) ?? plain(text), cut && "…");
}

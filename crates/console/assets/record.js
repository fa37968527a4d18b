// One record in full, in a drawer.

import { replayLetter } from "./actions.js";
import { call, explain } from "./api.js";
import { openDialog } from "./dialog.js";
import { button, fill, h, icon } from "./dom.js";
import { address, bytes, count, plain, time } from "./format.js";
import { muted, name, notice } from "./parts.js";
import { hexDump, inline, isJson, prettyJson } from "./payload.js";

/** @param {Position} position @param {boolean} readOnly */
export async function openRecord(position, readOnly) {
  const body = h("div", { class: "fields", tabindex: 0 }, muted("Loading…"));
  const title = `Partition ${position.partition}, offset ${count(position.offset)}`;
  const dialog = openDialog(title, "drawer", body);
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  try {
    const record = await call("record", position);
    const { letter, headers, header_count } = record;
    const rows = headers.map((it) => [h("dt", {}, name(it.name)), h("dd", {}, inline(it.value))]);
    const more =
      header_count > headers.length &&
      muted(`the first ${headers.length} of ${count(header_count)}`);
    fill(
      body,
      facts([
        ["Topic", name(position.topic)],
        ["Time", time(record.timestamp)],
      ]),
      letter && cause(letter, readOnly ? null : () => replayLetter(position, letter)),
      viewer("Key", record.key),
      viewer("Value", record.value),
      header_count > 0 && part("Headers", more, h("dl", { class: "facts headers" }, rows)),
    );
  } catch (error) {
    fill(body, notice("bad", explain(error)));
  }
}

/** @param {[string, Child][]} rows */
function facts(rows) {
  return h(
    "dl",
    { class: "facts" },
    rows.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/** @param {string} title @param {Child} beside @param {Child[]} content */
function part(title, beside, ...content) {
  return h(
    "section",
    { class: "part", "aria-label": title },
    h("header", {}, h("h3", {}, title), beside),
    content,
  );
}

/** @param {Letter} letter @param {(() => void) | null} replay */
function cause({ topic, partition, offset, group, type, message, trace }, replay) {
  const query =
    partition != null && offset != null ? `?partition=${partition}&offset=${offset}` : "";
  const origin = h("a", { href: address("topics", topic) + query }, name(topic));
  const element = part(
    "Dead letter",
    replay && h("div", { class: "end" }, button([icon("back"), "Replay"], replay)),
    h("p", { class: "cause" }, plain(message ?? "It has no message.")),
    facts([
      ["Error", h("code", {}, name(type))],
      ["From", [origin, `, partition ${count(partition)}, offset ${count(offset)}`]],
      ["Group", name(group)],
    ]),
    trace && h("details", {}, h("summary", {}, "Trace"), h("pre", {}, plain(trace))),
  );
  element.classList.add("letter");
  return element;
}

/** @param {string} title @param {Payload | null} payload */
function viewer(title, payload) {
  if (!payload?.size) return part(title, inline(payload));
  const { text, size, cut } = payload;
  /** @type {[string, () => Child][]} */
  const forms = [["Hex", () => hexDump(payload)]];
  if (text != null) forms.unshift(["Text", () => plain(text)]);
  if (text != null && isJson(payload)) forms.unshift(["JSON", () => prettyJson(text)]);
  const shown = h("pre");
  /** @param {number} index */
  const choose = (index) => {
    choices.forEach((choice, at) => (choice.ariaPressed = `${at === index}`));
    shown.className = forms[index][0] === "Hex" ? "dump" : "";
    fill(shown, forms[index][1]());
  };
  const choices = forms.map(([label], index) => button(label, () => choose(index)));
  choose(0);
  // A page has a clipboard only on localhost or over TLS.
  const copy =
    isSecureContext &&
    !cut &&
    button(
      "Copy",
      async () => {
        await navigator.clipboard.writeText(text ?? payload.hex ?? "");
        if (copy) copy.textContent = "Copied";
      },
      { class: "quiet small" },
    );
  const tools = h("div", { class: "end" }, copy, h("div", { class: "segments" }, choices));
  return part(
    title,
    [muted(bytes(size) + (cut ? ", of which the first MiB is shown" : "")), tools],
    shown,
  );
}

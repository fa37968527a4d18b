// The four things that a visitor can change.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { NONE, address, count, counted, plain } from "./format.js";
import { badge, field, name, notice, select } from "./parts.js";
import { Table } from "./table.js";

/** Lines of `name=value`. @param {string} text @returns {Pairs} */
function pairs(text) {
  return text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const at = line.indexOf("=");
      if (at < 1) throw new Error(`the line “${line}” must have the form name=value`);
      return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    });
}

/** @param {HTMLInputElement} input */
function numberIn(input) {
  return input.value === "" ? null : input.valueAsNumber;
}

/** @param {Position} position */
function place({ topic, partition, offset }) {
  return `${plain(topic)}, partition ${partition}, offset ${count(offset)}`;
}

export function createTopic() {
  const topic = h("input", { required: true, maxlength: 249 });
  const [partitions, replicas] = [2 ** 31 - 1, 2 ** 15 - 1].map((max) =>
    h("input", { type: "number", min: 1, max, placeholder: "The cluster's default" }),
  );
  const settings = h("textarea", { rows: 3, placeholder: "retention.ms=604800000" });
  const fields = [
    field("Name", topic, "Letters, digits, dots, dashes and underscores."),
    h("div", { class: "pair" }, field("Partitions", partitions), field("Replicas", replicas)),
    field("Settings", settings, "One name=value on each line."),
  ];
  ask("Create a topic", fields, "Create", async () => {
    const made = await call("create-topic", {
      topic: topic.value,
      partitions: numberIn(partitions),
      replicas: numberIn(replicas),
      settings: pairs(settings.value),
    });
    location.hash = address("topics", made.topic);
    return `Created ${made.topic}.`;
  });
}

/** @param {string} label @param {number} rows @param {Pairs} forms */
function payloadField(label, rows, forms) {
  const text = h("textarea", { rows });
  const form = select(forms, `Form of the ${label.toLowerCase()}`);
  form.addEventListener("change", () => (text.disabled = form.value === "null"));
  /** @returns {Input} */
  const read = () => {
    if (form.value === "null" || (form.value === "optional" && !text.value)) return null;
    // It is only checked. What is sent is what was typed.
    if (form.value === "json") JSON.parse(text.value);
    return form.value === "hex" ? { hex: text.value } : { text: text.value };
  };
  return { element: field(label, text, null, form), read };
}

/** @param {string} topic */
export function sendRecord(topic) {
  const key = payloadField("Key", 1, [
    ["optional", "Text, or none"],
    ["hex", "Hex"],
  ]);
  const value = payloadField("Value", 7, [
    ["text", "Text"],
    ["json", "JSON"],
    ["hex", "Hex"],
    ["null", "Tombstone"],
  ]);
  const headers = h("textarea", { rows: 2, placeholder: "name=value" });
  const partition = h("input", {
    type: "number",
    min: 0,
    max: 2 ** 31 - 1,
    placeholder: "By the key",
  });
  const rest = [field("Headers", headers, "One on each line."), field("Partition", partition)];
  const fields = [key.element, value.element, h("div", { class: "pair" }, rest)];
  ask(`Send a record to ${topic}`, fields, "Send", async () => {
    const record = { key: key.read(), value: value.read(), headers: pairs(headers.value) };
    const stored = await call("send", { topic, partition: numberIn(partition), ...record });
    return `Sent to ${place(stored)}.`;
  });
}

/** @param {Position} position @param {Letter} letter */
export function replayLetter(position, letter) {
  const words = [
    h(
      "p",
      {},
      "This sends its key, value and own headers to ",
      h("strong", {}, name(letter.topic)),
      " again.",
    ),
    notice(
      "info",
      "Every group that reads that topic will get it. The dead letter stays where it is.",
    ),
  ];
  ask("Replay this dead letter", words, "Replay", async () => {
    const stored = await call("replay", position);
    document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
    return `Replayed to ${place(stored)}.`;
  });
}

/** @param {string} group @param {string[]} topics */
export function resetOffsets(group, topics) {
  /** @type {Pairs} */
  const scopes = topics.map((topic) => [topic, topic]);
  const topic = select([["", "All of the group's"], ...scopes]);
  const to = select([
    ["earliest", "The oldest record"],
    ["latest", "The end"],
    ["time", "A time"],
    ["offset", "An offset"],
    ["shift", "A shift from where it is"],
  ]);
  topic.autofocus = true;
  const [amount, extra, preview] = [h("input", { required: true }), h("div"), h("div")];
  /** @type {Step[] | null} */
  let steps = null;
  let edits = 0;

  const submit = async () => {
    if (steps) {
      const offsets = steps.map(
        (step) => /** @type {[string, number, Big]} */ ([step.topic, step.partition, step.offset]),
      );
      return `Reset ${counted((await call("reset", { group, offsets })).partitions, "partition")}.`;
    }
    const number = to.value === "time" ? `${Date.parse(amount.value)}` : amount.value;
    const target = amount.isConnected ? { [to.value]: number } : to.value;
    const asked = edits;
    const { rows } = await call("preview-reset", { group, topic: topic.value || null, to: target });
    if (asked !== edits) return null;
    if (!rows.length) throw new Error("the group has no offsets to reset");
    steps = rows;
    fill(preview, previewOf(rows));
    go.textContent = `Reset ${counted(rows.length, "partition")}`;
    go.className = "danger";
    // So that a second Enter does not confirm what nobody has read.
    preview.tabIndex = -1;
    preview.focus();
    return null;
  };
  const fields = [
    h("div", { class: "pair" }, field("Topics", topic), field("Reset to", to)),
    extra,
    preview,
  ];
  const { go } = ask(`Reset the offsets of ${plain(group)}`, fields, "Preview", submit, "broad");

  const discard = () => {
    [steps, edits] = [null, edits + 1];
    fill(preview);
    go.textContent = "Preview";
    go.className = "primary";
  };
  [topic, to, amount].forEach((control) => control.addEventListener("input", discard));
  to.addEventListener("change", () => {
    const label = { time: "Time", offset: "Offset", shift: "Records, negative to go back" }[
      to.value
    ];
    Object.assign(amount, {
      value: "",
      type: to.value === "time" ? "datetime-local" : "text",
      step: "1",
    });
    fill(extra, label && field(label, amount));
  });
}

/** @param {Step[]} steps */
function previewOf(steps) {
  /** @param {Step} step */
  const effect = ({ current, offset }) => {
    if (current == null) return NONE;
    const moved = BigInt(offset) - BigInt(current);
    if (moved === 0n) return badge("calm", "No change");
    return moved > 0n
      ? badge("warn", `Skips ${count(moved)}`)
      : badge("info", `Repeats ${count(-moved)}`);
  };
  /** @type {Column<Step>[]} */
  const columns = [
    { title: "Topic", cell: (step) => name(step.topic), kind: "wide" },
    { title: "Partition", cell: (step) => step.partition, kind: "number" },
    { title: "Now", cell: (step) => count(step.current), kind: "number" },
    { title: "New", cell: (step) => h("strong", {}, count(step.offset)), kind: "number" },
    { title: "Effect", cell: (step) => [effect(step), step.caveat && h("small", {}, step.caveat)] },
  ];
  const table = new Table("Preview", columns, { empty: "" });
  table.showAll(steps);
  return table.element;
}

// A topic: its throughput, records, partitions, groups and settings.

import { sendRecord } from "./actions.js";
import { call } from "./api.js";
import { Chart, trend } from "./chart.js";
import { button, h, icon, patch } from "./dom.js";
import { address, bytes, count, plain, span } from "./format.js";
import { groupTable } from "./groups.js";
import { Live } from "./live.js";
import { inflow } from "./overview.js";
import { badge, heading, health, muted, replicas, replication, stat, tabs } from "./parts.js";
import { recordBrowser } from "./records.js";
import { rate } from "./series.js";
import { Table } from "./table.js";

/** @param {string} topic @param {Visit} visit */
export function topicPage(topic, visit) {
  const { signal, query, readOnly } = visit;
  const [state, stats] = [h("span"), h("dl", { class: "stats square" })];
  const chart = new Chart("Throughput", "records/s");
  /** @param {Partition} it */
  const flow = (it) => rate(`partition ${it.partition} ${topic}`, it.end);
  /** @param {Partition} it */
  const browse = (it) => `${address("topics", topic)}?partition=${it.partition}`;
  /** @type {Column<Partition>[]} */
  const columns = [
    { title: "Partition", cell: (it) => h("a", { href: browse(it) }, it.partition) },
    { title: "Health", cell: replication },
    { title: "Replicas", cell: replicas, kind: "wide" },
    { title: "Start", cell: (it) => count(it.start), kind: "number" },
    { title: "End", cell: (it) => count(it.end), kind: "number" },
    { title: "Size", cell: (it) => bytes(it.size), kind: "number" },
    { title: "Records/s", cell: (it) => trend(flow(it)), kind: "number" },
  ];
  const partitions = new Table("Partitions", columns, { empty: "It has no partitions." });

  const live = new Live(signal, async (signal) => {
    const { summary, rows, place } = await call("topic", { topic, view: partitions.view }, signal);
    patch(state, health(summary));
    patch(
      stats,
      stat("Records", count(summary.records), "by offsets"),
      stat("On disk", bytes(summary.size), "all replicas"),
      stat("Partitions", count(summary.partitions)),
      stat("Replicas", summary.replicas, "of each"),
    );
    chart.show(inflow(summary));
    partitions.show(rows, place);
  });
  partitions.changed = () => live.refresh();

  /** @param {string} tab @param {AbortSignal} signal */
  const render = (tab, signal) => {
    if (tab === "records") return recordBrowser(topic, { ...visit, signal });
    if (tab === "groups") return groupTable(signal, topic);
    return tab === "settings" ? settingsTable({ topic }, signal) : partitions.element;
  };
  const send = button([icon("send"), "Send record"], () => sendRecord(topic), { class: "primary" });
  return [
    heading(topic, { parent: ["Topics", "#/"], beside: state, actions: !readOnly && send }),
    live.element,
    h("div", { class: "halves" }, h("section", { class: "card summary" }, stats), chart.element),
    tabs(
      address("topics", topic),
      ["Records", "Partitions", "Groups", "Settings"],
      query,
      render,
      signal,
    ),
  ];
}

/** @param {Setting} setting */
function valueOf({ name, value, secret }) {
  if (secret || !value) return muted(secret ? "hidden" : value == null ? "not set" : "empty");
  const number = Number(value);
  const isPlain = Number.isSafeInteger(number) && number >= 1000;
  const gloss = /\.ms$/.test(name) ? span : /\.bytes$/.test(name) ? bytes : null;
  return [h("code", {}, plain(value)), isPlain && gloss && h("small", {}, gloss(number))];
}

/**
 * Those that have been set come first.
 * @param {Calls["settings"][0]} of @param {AbortSignal} signal
 */
export function settingsTable(of, signal) {
  /** @param {Setting} it */
  const isDefault = (it) => it.source === "Default";
  /** @type {Column<Setting>[]} */
  const columns = [
    { title: "Name", cell: (it) => h("code", {}, plain(it.name)) },
    { title: "Value", cell: valueOf, kind: "wide wrap" },
    {
      title: "Set by",
      cell: (it) => (isDefault(it) ? muted(it.source) : badge("info", it.source)),
    },
  ];
  const table = new Table("Settings", columns, {
    filter: "Filter settings",
    empty: "It has no settings.",
  });
  /** @param {AbortSignal} signal */
  const load = async (signal) => {
    const { rows } = await call("settings", of, signal);
    table.showAll(
      rows.sort((a, b) => Number(isDefault(a)) - Number(isDefault(b))),
      (it) => it.name,
    );
  };
  return [new Live(signal, load, 10_000).element, table.element];
}

// The first page: the cluster's health, and its topics.

import { createTopic } from "./actions.js";
import { call } from "./api.js";
import { Chart, trend } from "./chart.js";
import { button, h, icon, patch } from "./dom.js";
import { bytes, count, counted } from "./format.js";
import { Live } from "./live.js";
import { badge, heading, health, link, select, stat } from "./parts.js";
import { latest, level, rate } from "./series.js";
import { Table } from "./table.js";

/** @param {Topic} topic */
export function inflow(topic) {
  return rate(`topic ${topic.name}`, topic.written);
}

/** @param {Overview} cluster */
function verdict({ brokers_down, failed_directories, offline, under_replicated }) {
  const faults = [
    brokers_down.length && `${counted(brokers_down.length, "broker")} down`,
    failed_directories && `${counted(failed_directories, "disk")} failed`,
    offline && `${counted(offline, "partition")} without a leader`,
    under_replicated && `${counted(under_replicated, "partition")} under-replicated`,
  ].filter(Boolean);
  const [tone, title] = offline
    ? ["bad", "Partly unavailable"]
    : faults.length
      ? ["warn", "Degraded"]
      : ["good", "Healthy"];
  const words = faults.join(", ") || "Every partition has a leader, and every replica is in sync";
  const mark = h("span", { class: "mark" }, icon(faults.length ? "alert" : "good"));
  return h(
    "div",
    { class: `verdict ${tone}` },
    mark,
    h("div", {}, h("h2", {}, title), h("p", {}, `${words}.`)),
  );
}

/** @type {Column<Topic>[]} */
const COLUMNS = [
  {
    title: "Name",
    cell: (it) => [link("topics", it.name), it.internal && badge("calm", "Internal")],
    kind: "wide",
  },
  { title: "Health", cell: health },
  { title: "Partitions", cell: (it) => count(it.partitions), kind: "number" },
  { title: "Replicas", cell: (it) => it.replicas, kind: "number" },
  { title: "Records", cell: (it) => count(it.records), kind: "number" },
  { title: "Size", cell: (it) => bytes(it.size), kind: "number" },
  { title: "Records/s", cell: (it) => trend(inflow(it)), kind: "number" },
];

/** @param {Visit} visit */
export function overviewPage({ signal, readOnly }) {
  const [state, stats] = [h("div", { role: "status" }), h("dl", { class: "stats" })];
  const id = h("span", { class: "muted mono" });
  const chart = new Chart("Throughput", "records/s");
  const internal = h("input", { type: "checkbox" });
  const sort = select(
    [
      ["name", "By name"],
      ["size", "Largest first"],
      ["partitions", "Most partitions"],
      ["health", "Troubled first"],
    ],
    "Order",
  );
  const tools = h(
    "div",
    { class: "end" },
    h("label", { class: "check" }, internal, "Internal topics"),
    sort,
  );
  const options = {
    title: "Topics",
    filter: "Filter topics",
    empty: "There are no topics yet.",
    tools,
  };
  const table = new Table("Topics", COLUMNS, options);

  const live = new Live(signal, async (signal) => {
    const question = { view: table.view, internal: internal.checked, sort: sort.value };
    const cluster = await call("overview", question, signal);
    const { brokers, brokers_down, rows } = cluster;
    patch(id, cluster.cluster_id);
    patch(state, verdict(cluster));
    patch(
      stats,
      stat(
        "Brokers",
        count(brokers),
        brokers_down.length ? `of ${brokers + brokers_down.length}` : "running",
      ),
      stat("Topics", count(cluster.topics)),
      stat("Partitions", count(cluster.partitions)),
      stat("On disk", bytes(cluster.size)),
    );
    table.show(rows, cluster.place);
    const rates = rows.map((topic) => latest(inflow(topic))).filter((value) => value != null);
    const total =
      rates.length || !rows.length ? rates.reduce((sum, value) => sum + value, 0) : null;
    const isAll = rows.length === cluster.topics;
    patch(chart.note, isAll ? "all topics" : `${counted(rows.length, "topic")} listed below`);
    chart.show(level(isAll ? "all topics" : `topics ${rows.map((it) => it.name).sort()}`, total));
  });
  table.changed = () => live.refresh();
  [internal, sort].forEach((control) => control.addEventListener("change", table.changed));

  const actions =
    !readOnly && button([icon("plus"), "Create topic"], createTopic, { class: "primary" });
  const summary = h("section", { class: "card summary" }, state, stats);
  return [
    heading("Overview", { beside: id, actions }),
    live.element,
    h("div", { class: "halves" }, summary, chart.element),
    table.element,
  ];
}

// The brokers and controllers, and one broker's disks, replicas and settings.

import { Refusal, call } from "./api.js";
import { h, patch } from "./dom.js";
import { NONE, address, bytes, count, plain } from "./format.js";
import { Live } from "./live.js";
import { badge, heading, link, name, replicas, replication, stat, tabs } from "./parts.js";
import { Table } from "./table.js";
import { settingsTable } from "./topic.js";

/** @param {Broker} broker */
function stateOf({ address, directories, out_of_sync }) {
  if (!address) return badge("bad", "Down");
  if (directories?.some((directory) => directory.error)) return badge("bad", "A disk has failed");
  return out_of_sync
    ? badge("warn", `${count(out_of_sync)} out of sync`)
    : badge("good", "Running");
}

/** @param {Broker} broker */
function sizeOf({ directories }) {
  return bytes(directories?.reduce((sum, directory) => sum + directory.size, 0));
}

/** @param {Directory} [directory] */
function fullness(directory) {
  return directory?.total && directory.usable != null
    ? 1 - directory.usable / directory.total
    : null;
}

/** @param {Directory} [directory] */
function gauge(directory) {
  const value = fullness(directory);
  if (value == null) return NONE;
  const meter = h("meter", {
    value,
    low: 0.8,
    high: 0.9,
    optimum: 0,
    "aria-label": "How full it is",
  });
  return [meter, `${bytes(directory?.usable)} free`];
}

/** @param {Visit} visit */
export function brokersPage({ signal }) {
  /** @param {Broker} broker */
  const fullest = (broker) =>
    broker.directories?.toSorted((a, b) => (fullness(b) ?? 0) - (fullness(a) ?? 0))[0];
  /** @type {Column<Broker>[]} */
  const columns = [
    {
      title: "Broker",
      cell: (it) => h("a", { href: address("brokers", it.id) }, `Broker ${it.id}`),
    },
    { title: "Health", cell: stateOf },
    { title: "Address", cell: (it) => name(it.address), kind: "wide mono" },
    { title: "Rack", cell: (it) => name(it.rack) },
    { title: "Leads", cell: (it) => count(it.leaders), kind: "number" },
    { title: "Replicas", cell: (it) => count(it.replicas), kind: "number" },
    { title: "Size", cell: sizeOf, kind: "number" },
    { title: "Fullest disk", cell: (it) => gauge(fullest(it)) },
  ];
  /** @type {Column<Voter>[]} */
  const voterColumns = [
    { title: "Controller", cell: (it) => `Node ${it.id}` },
    {
      title: "Role",
      cell: (it) => (it.leader ? badge("info", "Leader") : badge("calm", "Follower")),
    },
    { title: "Address", cell: (it) => name(it.endpoints.join(", ") || null), kind: "wide mono" },
    { title: "End of its log", cell: (it) => count(it.end), kind: "number" },
    { title: "Lag", cell: (it) => count(it.lag), kind: "number" },
  ];
  const brokers = new Table("Brokers", columns, { empty: "No broker is running." });
  const empty = "The cluster does not tell you about its controllers.";
  const voters = new Table("Controllers", voterColumns, { title: "Controllers", empty });
  const live = new Live(signal, async (signal) => {
    const answer = await call("brokers", {}, signal);
    brokers.showAll(answer.rows);
    voters.showAll(answer.voters ?? []);
  });
  return [heading("Brokers"), live.element, brokers.element, voters.element];
}

/** @param {number} id @param {Visit} visit */
export function brokerPage(id, { signal, query }) {
  const [state, stats] = [h("span"), h("dl", { class: "stats" })];
  /** @type {Column<Directory>[]} */
  const columns = [
    { title: "Directory", cell: (it) => name(it.path), kind: "wide mono" },
    {
      title: "Health",
      cell: (it) => (it.error ? badge("bad", plain(it.error)) : badge("good", "In use")),
    },
    { title: "Size", cell: (it) => bytes(it.size), kind: "number" },
    { title: "Disk", cell: gauge },
  ];
  const disks = new Table("Disks", columns, {
    empty: "The broker does not tell you about its disks.",
  });
  const live = new Live(signal, async (signal) => {
    const broker = (await call("brokers", {}, signal)).rows.find((broker) => broker.id === id);
    if (!broker) throw new Refusal(404, `there is no broker ${id}`);
    patch(state, stateOf(broker));
    patch(
      stats,
      stat("Address", name(broker.address)),
      stat("Leads", count(broker.leaders), "partitions"),
      stat("Holds", count(broker.replicas), "replicas"),
      stat("On disk", sizeOf(broker)),
    );
    disks.showAll(broker.directories ?? []);
  });
  /** @param {string} tab @param {AbortSignal} signal */
  const render = (tab, signal) => {
    if (tab === "replicas") return replicaTable(id, signal);
    return tab === "disks" ? disks.element : settingsTable({ broker: id }, signal);
  };
  return [
    heading(`Broker ${id}`, { parent: ["Brokers", address("brokers")], beside: state }),
    live.element,
    h("section", { class: "card summary" }, stats),
    tabs(address("brokers", id), ["Replicas", "Disks", "Settings"], query, render, signal),
  ];
}

/** @param {number} broker @param {AbortSignal} signal */
function replicaTable(broker, signal) {
  /** @param {Replica} it */
  const role = (it) => {
    if (it.leader === broker) return "Leader";
    return it.in_sync.includes(broker) ? "Follower" : badge("warn", "Out of sync");
  };
  /** @type {Column<Replica>[]} */
  const columns = [
    { title: "Topic", cell: (it) => link("topics", it.topic), kind: "wide" },
    { title: "Partition", cell: (it) => it.partition, kind: "number" },
    { title: "Role", cell: role },
    { title: "Replicas", cell: replicas },
    { title: "Health", cell: replication },
    { title: "Size", cell: (it) => bytes(it.size), kind: "number" },
  ];
  const table = new Table("Replicas", columns, {
    filter: "Filter topics",
    empty: "It holds no replicas.",
  });
  const live = new Live(signal, async (signal) => {
    const { rows, place } = await call("replicas", { broker, view: table.view }, signal);
    table.show(rows, place);
  });
  table.changed = () => live.refresh();
  return [live.element, table.element];
}

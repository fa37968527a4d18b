// Consumer groups, and one group's lag and members.

import { resetOffsets } from "./actions.js";
import { call } from "./api.js";
import { Chart, trend } from "./chart.js";
import { button, h, icon, patch } from "./dom.js";
import { NONE, address, count, counted } from "./format.js";
import { Live } from "./live.js";
import { badge, heading, link, muted, name, notice, stat, tabs } from "./parts.js";
import { level, rate } from "./series.js";
import { Table } from "./table.js";

/** @param {string} state */
function stateOf(state) {
  const tone =
    state === "Stable" ? "good" : ["Empty", "Dead", "Unknown"].includes(state) ? "calm" : "warn";
  return badge(
    tone,
    state.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`),
  );
}

/** @param {string} group @param {Big | null} lag @param {string} topic empty for all of them */
function lags(group, lag, topic = "") {
  return level(`lag ${topic} ${group}`, lag);
}

/** Every group, or those that read a topic. @param {AbortSignal} signal @param {string} [topic] */
export function groupTable(signal, topic) {
  /** @param {GroupRow} it */
  const topics = ({ topics }) => [
    topics.slice(0, 2).map((topic) => h("span", { class: "tag" }, link("topics", topic))),
    topics.length > 2 && muted(`and ${count(topics.length - 2)} more`),
  ];
  /** @type {Column<GroupRow>[]} */
  const columns = [
    { title: "Group", cell: (it) => link("groups", it.id), kind: "wide" },
    { title: "State", cell: (it) => stateOf(it.state) },
    { title: "Topics", cell: topics },
    { title: "Protocol", cell: (it) => name(it.type) },
    { title: "Members", cell: (it) => count(it.members), kind: "number" },
    {
      title: "Lag",
      cell: (it) => trend(lags(it.id, it.lag, topic), count(it.lag)),
      kind: "number lag",
    },
  ];
  const empty = topic ? "No group has offsets in this topic." : "There are no groups yet.";
  const table = new Table("Groups", columns, { filter: "Filter groups", empty });
  const gap = h("div", { class: "caveat" });
  const live = new Live(signal, async (signal) => {
    const { rows, place, unread } = await call("groups", { view: table.view, topic }, signal);
    const why = `The offsets of ${counted(unread, "group")} could not be read.`;
    patch(gap, unread > 0 && notice("warn", why));
    table.show(rows, place, unread > 0 ? "No others were found." : undefined);
  });
  table.changed = () => live.refresh();
  return [live.element, gap, table.element];
}

/** @param {Visit} visit */
export function groupsPage({ signal }) {
  return [heading("Groups"), groupTable(signal)];
}

/** @type {Column<Commit>[]} */
const COMMITS = [
  { title: "Topic", cell: (it) => link("topics", it.topic), kind: "wide" },
  { title: "Partition", cell: (it) => it.partition, kind: "number" },
  { title: "Read by", cell: (it) => name(it.client) },
  { title: "Committed", cell: (it) => count(it.committed), kind: "number" },
  { title: "End", cell: (it) => count(it.end), kind: "number" },
  { title: "Lag", cell: (it) => h("strong", {}, count(it.lag)), kind: "number" },
];

/** @type {Column<Member>[]} */
const MEMBERS = [
  { title: "Client", cell: (it) => name(it.client) },
  { title: "Member", cell: (it) => name(it.id), kind: "wide mono" },
  { title: "Instance", cell: (it) => name(it.instance) },
  { title: "Host", cell: (it) => name(it.host.replace(/^\//, "")), kind: "mono" },
  { title: "Partitions", cell: (it) => count(it.partitions), kind: "number" },
  { title: "Lag", cell: (it) => count(it.lag), kind: "number" },
];

/** @param {string} group @param {Visit} visit */
export function groupPage(group, { signal, query, readOnly }) {
  const [state, stats] = [h("span"), h("dl", { class: "stats" })];
  const [lag, pace] = [new Chart("Lag", "records", "lag"), new Chart("Progress", "records/s")];
  const commits = new Table("Offsets", COMMITS, {
    filter: "Filter topics",
    empty: "It has no offsets.",
  });
  const members = new Table("Members", MEMBERS, { empty: "It has no members." });
  /** @type {string[]} */
  let topics = [];
  const reset = button([icon("back"), "Reset offsets"], () => resetOffsets(group, topics), {
    disabled: true,
  });

  const live = new Live(signal, async (signal) => {
    const found = await call("group", { group, view: commits.view }, signal);
    topics = found.topics;
    reset.disabled = false;
    patch(state, stateOf(found.state));
    patch(
      stats,
      stat("Lag", count(found.lag), "records"),
      stat("Members", count(found.members.length)),
      stat("Topics", count(topics.length)),
      stat("Protocol", name(found.type), found.assignor && name(found.assignor)),
      stat("Coordinator", found.coordinator == null ? NONE : `Broker ${found.coordinator}`),
    );
    lag.show(lags(group, found.lag));
    // A partition's first commit is no progress, so it starts another series.
    pace.show(rate(`read ${found.commits} ${group}`, found.read));
    commits.show(found.rows, found.place);
    members.showAll(found.members);
  });
  commits.changed = () => live.refresh();
  /** @param {string} tab */
  const render = (tab) => (tab === "offsets" ? commits : members).element;
  return [
    heading(group, {
      parent: ["Groups", address("groups")],
      beside: state,
      actions: !readOnly && reset,
    }),
    live.element,
    h("section", { class: "card summary" }, stats),
    h("div", { class: "halves" }, lag.element, pace.element),
    tabs(address("groups", group), ["Offsets", "Members"], query, render, signal),
  ];
}

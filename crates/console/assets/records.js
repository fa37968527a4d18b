// The record browser.

import { call, events, explain } from "./api.js";
import { button, h, icon, patch } from "./dom.js";
import { bytes, count, counted, plain, time } from "./format.js";
import { Live } from "./live.js";
import { notice, select } from "./parts.js";
import { inline } from "./payload.js";
import { openRecord } from "./record.js";
import { Table } from "./table.js";

const TAIL_ROWS = 100;

/** @param {Excerpt} record */
function valueOf({ letter, value }) {
  const why = letter && (letter.message ?? letter.type ?? "Dead letter");
  return [inline(value), why && h("div", { class: "cause" }, plain(why))];
}

/** @type {Column<Excerpt>[]} */
const COLUMNS = [
  {
    title: "Offset",
    cell: ({ partition, offset }) => {
      const data = { "data-partition": partition, "data-offset": offset };
      return h("button", { class: "link", type: "button", ...data }, count(offset));
    },
    kind: "number",
  },
  { title: "Partition", cell: (it) => it.partition, kind: "number" },
  { title: "Time", cell: (it) => time(it.timestamp), kind: "time" },
  { title: "Key", cell: (it) => inline(it.key), kind: "key" },
  { title: "Value", cell: valueOf, kind: "wide" },
  {
    title: "Size",
    cell: (it) => bytes((it.key?.size ?? 0) + (it.value?.size ?? 0)),
    kind: "number",
  },
];

/** The form that says which records are wanted. @param {URLSearchParams} query */
function chooser(query) {
  const from = select(
    [
      ["newest", "Newest"],
      ["oldest", "Oldest"],
      ["offset", "From offset"],
      ["time", "From time"],
    ],
    "Start",
  );
  const offset = h("input", {
    "aria-label": "Offset",
    placeholder: "Offset",
    pattern: "\\s*[\\d,]+\\s*",
    required: true,
  });
  const when = h("input", {
    "aria-label": "Time",
    type: "datetime-local",
    step: 1,
    required: true,
  });
  const partition = h("input", {
    "aria-label": "Partition",
    placeholder: "All partitions",
    type: "number",
    min: 0,
    max: 2 ** 31 - 1,
  });
  const label = "Search keys, values and headers";
  const filter = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    maxlength: 250,
  });
  partition.value = query.get("partition") ?? "";
  offset.value = query.get("offset") ?? "";
  when.value = time(Date.now() - 36e5).slice(0, 19);
  if (offset.value) from.value = "offset";
  const arrange = () => {
    offset.hidden = offset.disabled = from.value !== "offset";
    when.hidden = when.disabled = from.value !== "time";
  };
  arrange();
  const box = h("div", { class: "search" }, icon("search"), filter);
  const element = h(
    "form",
    { class: "chooser" },
    from,
    offset,
    when,
    partition,
    box,
    h("button", {}, "Search"),
  );
  from.addEventListener("change", () => {
    arrange();
    if (element.checkValidity()) element.requestSubmit();
  });
  const read = () => {
    /** @type {Start} */
    let start = from.value === "oldest" ? "oldest" : "newest";
    if (from.value === "offset") start = { offset: offset.value.replaceAll(",", "") };
    if (from.value === "time") start = { time: `${Date.parse(when.value)}` };
    return {
      start,
      filter: filter.value,
      partition: partition.value ? partition.valueAsNumber : null,
    };
  };
  const rewind = () => {
    from.value = "newest";
    arrange();
  };
  return { element, read, rewind };
}

/** @param {string} topic @param {Visit} visit */
export function recordBrowser(topic, { signal: leave, query, readOnly }) {
  const form = chooser(query);
  const [status, trouble] = [h("span", { class: "muted" }), h("div", { class: "trouble" })];
  const tail = button(
    [h("span", { class: "pulse" }), "Live tail"],
    () => {
      tail.ariaPressed = `${tail.ariaPressed !== "true"}`;
      form.rewind();
      restart();
    },
    { "aria-pressed": "false" },
  );
  const back = button(icon("left"), () => turn(back, pages.slice(0, -1)), {
    "aria-label": "Previous page",
  });
  const next = button(icon("right"), () => turn(next, following ? [...pages, following] : pages), {
    "aria-label": "Next page",
  });
  const table = new Table("Records", COLUMNS, { empty: "", tools: [form.element, tail] });
  table.element.classList.add("records");
  table.element.querySelector(".scroll")?.before(h("footer", {}, status, back, next));
  table.element.addEventListener("click", ({ target }) => {
    const { partition, offset } = target instanceof HTMLElement ? target.dataset : {};
    if (offset) openRecord({ topic, partition: Number(partition), offset }, readOnly);
  });

  let asked = form.read();
  /** Where each page so far starts. @type {Start[]} */
  let pages = [];
  /** @type {Start | null} */
  let following = null;
  let current = new AbortController();

  /** Gives up whatever is loading. */
  function begin() {
    current.abort();
    current = new AbortController();
    back.ariaDisabled = next.ariaDisabled = "true";
    patch(trouble);
    patch(status, "Reading…");
    return AbortSignal.any([leave, current.signal]);
  }

  /** @param {Records} page @param {string} text */
  function report({ offline }, text) {
    patch(
      status,
      text,
      offline > 0 && ` ${counted(offline, "partition")} without a leader cannot be read.`,
    );
  }

  /** @param {HTMLElement | null} pressed @param {Start[]} starts */
  async function turn(pressed, starts) {
    if (pressed?.ariaDisabled === "true") return;
    const signal = begin();
    pages = starts;
    try {
      const page = await call(
        "records",
        { ...asked, topic, start: pages[pages.length - 1] },
        signal,
      );
      const onward = asked.start === "newest" ? { before: page.cursor } : { after: page.cursor };
      following = page.more ? onward : null;
      const none = asked.filter ? "No record matches." : "There are no records here.";
      table.show(
        page.rows,
        undefined,
        page.more ? "None so far. The next page searches on." : none,
      );
      const among = asked.filter ? `, among ${count(page.scanned)} searched` : "";
      const order = asked.start === "newest" ? "newest" : "oldest";
      report(page, `${counted(page.rows.length, "record")}${among}, ${order} first.`);
    } catch (error) {
      if (signal.aborted) return;
      following = null;
      patch(trouble, notice("bad", explain(error)));
      table.show([], undefined, "No records could be read.");
      patch(status);
    }
    back.ariaDisabled = `${pages.length === 1}`;
    next.ariaDisabled = `${!following}`;
  }

  function follow() {
    /** @type {Cursor | null} */
    let since = null;
    /** @type {Excerpt[]} */
    let rows = [];
    /** @param {AbortSignal} signal */
    const load = async (signal) => {
      // Rows hold still while one is being chosen or read.
      if (document.querySelector("dialog[open], tbody :focus-visible"))
        return patch(status, "Paused while a record is open or has the focus.");
      const start = since ? { since } : "newest";
      const page = await call("records", { ...asked, topic, start }, signal);
      const hasGap = page.more && since;
      // A partition that has no leader for a while keeps its place.
      since = { ...since, ...page.ends };
      rows = [...page.rows, ...rows].slice(0, TAIL_ROWS);
      table.show(rows, undefined, "Waiting for records…");
      report(
        page,
        hasGap
          ? "Following. Records come faster than this shows, so some are left out."
          : "Following.",
      );
    };
    trouble.append(new Live(begin(), load, 1000).element);
  }

  function restart() {
    asked = form.read();
    if (asked.start !== "newest") tail.ariaPressed = "false";
    if (tail.ariaPressed === "true") follow();
    else turn(null, [asked.start]);
  }

  form.element.addEventListener("submit", (event) => {
    event.preventDefault();
    restart();
  });
  const showOwn = () =>
    asked.start === "newest" &&
    pages.length === 1 &&
    tail.ariaPressed !== "true" &&
    turn(null, pages);
  events.addEventListener("changed", showOwn, { signal: leave });
  restart();
  return [trouble, table.element];
}

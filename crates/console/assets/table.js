// Tables. Each shows one page of rows, so that a page's size does not grow with the cluster's.

import { button, h, icon, patch } from "./dom.js";
import { count } from "./format.js";
import { search } from "./parts.js";

const PAGE_ROWS = 50;

/** @template Row */
export class Table {
  /** Which rows the visitor wants. */
  view = { filter: "", page: 0 };
  /** Called when that changes. */
  changed = () => {};
  #columns;
  #empty;
  #body = h("tbody");
  #note = h("p", { class: "empty" }, "Loading…");
  #range = h("span", { class: "muted" });
  #previous = button(icon("left"), () => this.#turn(-1), { "aria-label": "Previous page" });
  #next = button(icon("right"), () => this.#turn(1), { "aria-label": "Next page" });
  #footer = h("footer", { hidden: true }, this.#range, this.#previous, this.#next);

  /**
   * @param {string} label @param {Column<Row>[]} columns
   * @param {{empty: string, filter?: string, title?: string, tools?: Child}} options
   */
  constructor(label, columns, { empty, filter, title, tools }) {
    this.#columns = columns;
    this.#empty = empty;
    const box =
      filter &&
      search(filter, (text) => {
        this.view = { filter: text, page: 0 };
        this.changed();
      });
    const titles = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
    const table = h(
      "table",
      { "aria-label": label },
      h("thead", {}, h("tr", {}, titles)),
      this.#body,
    );
    const head =
      (title || box || tools) && h("header", {}, title && h("h2", {}, title), box, tools);
    const scroller = h("div", { class: "scroll" }, table);
    this.element = h("section", { class: "card table" }, head, scroller, this.#note, this.#footer);
    // A row leads where its first link does.
    this.#body.addEventListener("click", ({ target }) => {
      if (!(target instanceof Element) || target.closest("a, button")) return;
      const first = target.closest("tr")?.querySelector("td:first-child > :is(a, button)");
      if (first instanceof HTMLElement && !getSelection()?.toString()) first.click();
    });
  }

  /** @param {number} step */
  #turn(step) {
    if ((step < 0 ? this.#previous : this.#next).ariaDisabled === "true") return;
    this.view.page = Math.max(0, this.view.page + step);
    this.changed();
  }

  /** @param {Row[]} rows @param {Place} [place] @param {string} [empty] */
  show(rows, place, empty = this.view.filter ? "Nothing matches the filter." : this.#empty) {
    /** @param {Row} row */
    const cells = (row) =>
      this.#columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row)));
    patch(
      this.#body,
      rows.map((row) => h("tr", {}, cells(row))),
    );
    this.#note.hidden = rows.length > 0;
    this.#note.textContent = empty;
    this.#footer.hidden = !place || place.total <= place.size;
    if (!place) return;
    const first = place.page * place.size;
    this.view.page = place.page;
    patch(
      this.#range,
      `${count(first + 1)}–${count(first + rows.length)} of ${count(place.total)}`,
    );
    // A button that is really disabled would lose the focus.
    this.#previous.ariaDisabled = `${first === 0}`;
    this.#next.ariaDisabled = `${first + rows.length >= place.total}`;
  }

  /** For rows that are all here. @param {Row[]} all @param {(row: Row) => string} [text] */
  showAll(all, text = () => "") {
    this.changed = () => this.showAll(all, text);
    const wanted = this.view.filter.trim().toLowerCase();
    const rows = all.filter((row) => text(row).toLowerCase().includes(wanted));
    const page = Math.min(this.view.page, Math.max(0, Math.ceil(rows.length / PAGE_ROWS) - 1));
    const shown = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
    this.show(shown, { page, size: PAGE_ROWS, total: rows.length });
  }
}

/** Moves the focus to the next or the previous row's link. @param {number} step */
export function moveThroughRows(step) {
  const links = [...document.querySelectorAll("main td:first-child > :is(a, button)")];
  const row = document.activeElement?.closest("tr");
  const next = links[Math.max(0, links.findIndex((link) => link.closest("tr") === row) + step)];
  if (next instanceof HTMLElement) next.focus();
}

// Charts of a figure over time.

import { h, patch, svg } from "./dom.js";
import { clock, short } from "./format.js";
import { MAX_STEP_MS, WINDOW_MS, latest } from "./series.js";

const HEIGHT = 148;
const MARGIN = { left: 44, right: 10, top: 10, bottom: 22 };

/**
 * The line, and the area under it. Both break where there are no samples.
 * @param {Point[]} points @param {(time: number) => number} x @param {(value: number) => number} y
 */
function shapes(points, x, y) {
  /** @type {Point[][]} */
  const runs = [];
  points.forEach((point, index) => {
    if (index === 0 || point.time - points[index - 1].time > MAX_STEP_MS) runs.push([]);
    runs[runs.length - 1].push(point);
  });
  let [line, area] = ["", ""];
  for (const run of runs) {
    const path = run.map((it) => `${x(it.time).toFixed(1)} ${y(it.value).toFixed(1)}`).join("L");
    line += `M${path}h0`;
    area += `M${path}V${y(0)}H${x(run[0].time).toFixed(1)}Z`;
  }
  return [svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line })];
}

/** A round number at or above every value, whose half is round too. @param {Point[]} points */
function ceiling(points) {
  const most = Math.max(2, ...points.map((point) => point.value * 1.05));
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}

/** For a table's cell: a small one without axes, and a figure. @param {Point[]} points */
export function trend(points, figure = short(latest(points))) {
  const recent = points.slice(-30);
  const most = Math.max(1, ...recent.map((point) => point.value));
  const end = recent.at(-1)?.time ?? 0;
  const length = Math.max(4000, end - (recent[0]?.time ?? 0));
  const drawn = shapes(
    recent,
    (time) => 79 - ((end - time) / length) * 78,
    (it) => 19 - (it / most) * 17,
  );
  const isIdle = recent.every((point) => point.value === 0);
  const attributes = { class: `spark ${isIdle ? "idle" : ""}`, viewBox: "0 0 80 20" };
  const spark = svg("svg", { ...attributes, "aria-hidden": "true" }, drawn);
  return h("span", { class: "trend" }, spark, figure);
}

export class Chart {
  /** @type {Point[]} */
  #points = [];
  /** @type {number | null} */
  #pointer = null;
  #figure = h("div", { class: "chart-figure" });
  #canvas = h("div", { class: "chart-canvas" });

  /** @param {string} title @param {string} unit @param {string} [tone] */
  constructor(title, unit, tone = "") {
    this.title = title;
    this.unit = unit;
    this.note = h("span", { class: "muted" });
    const head = h("header", {}, h("h2", {}, title), this.note, this.#figure);
    this.element = h("section", { class: `card chart ${tone}` }, head, this.#canvas);
    this.#canvas.addEventListener("pointermove", (event) => {
      this.#pointer = event.clientX - this.#canvas.getBoundingClientRect().left;
      this.#draw();
    });
    this.#canvas.addEventListener("pointerleave", () => {
      this.#pointer = null;
      this.#draw();
    });
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  /** @param {Point[]} points */
  show(points) {
    this.#points = points;
    this.#draw();
  }

  #draw() {
    const [points, width] = [this.#points, Math.max(200, this.#canvas.clientWidth)];
    const end = points.at(-1)?.time ?? Date.now();
    const length = Math.min(WINDOW_MS, Math.max(10_000, end - (points[0]?.time ?? end)));
    const [top, right, bottom] = [ceiling(points), width - MARGIN.right, HEIGHT - MARGIN.bottom];
    /** @param {number} time */
    const x = (time) => right - ((end - time) / length) * (right - MARGIN.left);
    /** @param {number} value */
    const y = (value) => bottom - (value / top) * (bottom - MARGIN.top);

    const levels = [0, top / 2, top].map((value) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, short(value)),
    ]);
    const times = ["start", "middle", "end"].map((anchor, index) => {
      const time = end - length + (length * index) / 2;
      return svg("text", { x: x(time), y: HEIGHT - 4, "text-anchor": anchor }, clock(time));
    });
    const pointer = this.#pointer;
    /** @param {Point} point */
    const distance = (point) => Math.abs(x(point.time) - (pointer ?? right));
    const chosen = points.toSorted((a, b) => distance(a) - distance(b)).at(0);
    const value = pointer == null ? latest(points) : chosen?.value;
    const mark = chosen
      ? svg("circle", { class: "dot", cx: x(chosen.time), cy: y(chosen.value), r: 3.5 })
      : svg("text", { x: width / 2, y: y(top / 4) + 4, "text-anchor": "middle" }, "Measuring…");
    const label = `${this.title}: ${short(value)} ${this.unit}`;
    const attributes = { width, height: HEIGHT, role: "img", "aria-label": label };
    patch(this.#canvas, svg("svg", attributes, levels, times, shapes(points, x, y), mark));
    const when = chosen && pointer != null ? ` at ${clock(chosen.time)}` : "";
    patch(this.#figure, h("strong", {}, short(value)), ` ${this.unit}${when}`);
  }
}

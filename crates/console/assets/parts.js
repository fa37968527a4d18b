// The small pieces that pages are made of.

import { h, icon } from "./dom.js";
import { NONE, address, count, plain } from "./format.js";

/** @typedef {"good" | "warn" | "bad" | "calm" | "info"} Tone */

/** @param {Tone} tone @param {Child} text */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {Tone} tone @param {Child[]} text */
export function notice(tone, ...text) {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null }, text);
}

/** @param {Child} text */
export function muted(text) {
  return h("span", { class: "muted" }, text);
}

/** A name from the cluster, which may be long, or empty. @param {string | null} text */
export function name(text) {
  if (!text) return muted(text === "" ? "(empty)" : NONE);
  return h("bdi", { class: "name", title: plain(text) }, plain(text));
}

/** @param {"topics" | "groups"} section @param {string} text */
export function link(section, text) {
  return h("a", { href: address(section, text) }, name(text));
}

/** @param {string} label @param {Child} value @param {Child} [note] */
export function stat(label, value, note) {
  const shown = h("dd", {}, h("strong", {}, value), h("small", {}, note));
  return h("div", { class: "stat" }, h("dt", {}, label), shown);
}

/**
 * Also names the browser's tab.
 * @param {string} title @param {{parent?: [string, string], beside?: Child, actions?: Child}} parts
 */
export function heading(title, { parent, beside, actions } = {}) {
  document.title = `${plain(title)} · Klamm`;
  const up = parent && [h("a", { class: "up", href: parent[1] }, parent[0]), icon("right")];
  const own = h("h1", { tabindex: -1 }, name(title));
  return h("header", { class: "heading" }, up, own, beside, h("div", { class: "end" }, actions));
}

/**
 * Links to a page's parts, of which the first is the default.
 * @param {string} base @param {string[]} titles @param {URLSearchParams} query
 * @param {(chosen: string, signal: AbortSignal) => Child} render @param {AbortSignal} leave
 */
export function tabs(base, titles, query, render, leave) {
  const ids = titles.map((title) => title.toLowerCase());
  const links = ids.map((id, index) => h("a", { href: `${base}?tab=${id}` }, titles[index]));
  const body = h("div");
  let shown = new AbortController();
  /** @param {number} index */
  const choose = (index) => {
    shown.abort();
    shown = new AbortController();
    links.forEach((link, at) => link.setAttribute("aria-current", `${at === index}`));
    body.replaceChildren(h("div", {}, render(ids[index], AbortSignal.any([leave, shown.signal]))));
  };
  // The rest of the page stays as it is, and so does the focus.
  links.forEach((link, index) =>
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      history.replaceState(null, "", link.hash);
      choose(index);
    }),
  );
  choose(Math.max(0, ids.indexOf(query.get("tab") ?? "")));
  return [h("nav", { class: "tabs", "aria-label": "Parts of this page" }, links), body];
}

/** @param {Topic} topic */
export function health({ offline, under_replicated }) {
  if (offline) return badge("bad", `${count(offline)} offline`);
  if (under_replicated) return badge("warn", `${count(under_replicated)} under-replicated`);
  return badge("good", "Healthy");
}

/** A partition's brokers. @param {Replicated} partition */
export function replicas({ leader, replicas, in_sync }) {
  return replicas.map((id) => {
    const role = id === leader ? "leader" : in_sync.includes(id) ? "in sync" : "out of sync";
    const title = `Broker ${id}, ${role}`;
    const kind = `chip ${role.replaceAll(" ", "-")}`;
    return h("a", { class: kind, href: address("brokers", id), title, "aria-label": title }, id);
  });
}

/** @param {Replicated} partition */
export function replication({ leader, replicas, in_sync }) {
  if (leader == null) return badge("bad", "No leader");
  const text = `${in_sync.length} of ${replicas.length} in sync`;
  return badge(in_sync.length < replicas.length ? "warn" : "good", text);
}

/** A box that `/` leads to. @param {string} label @param {(text: string) => void} changed */
export function search(label, changed) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label });
  input.spellcheck = false;
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => changed(input.value), 120);
  });
  return h(
    "div",
    { class: "search" },
    icon("search"),
    input,
    h("kbd", { "aria-hidden": "true" }, "/"),
  );
}

/** @param {Pairs} options values, and their labels @param {string} [label] */
export function select(options, label) {
  const all = options.map(([value, text]) => h("option", { value }, text));
  return h("select", { "aria-label": label }, all);
}

let fields = 0;

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] @param {Child} [beside] */
export function field(label, control, hint, beside) {
  control.id = `field-${++fields}`;
  control.spellcheck = false;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const head = h("div", { class: "field-head" }, h("label", { for: control.id }, label), beside);
  return h(
    "div",
    { class: "field" },
    head,
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

// Dialogs, and the notes that follow an action.

import { events, explain } from "./api.js";
import { button, fill, h, icon } from "./dom.js";
import { notice } from "./parts.js";

export const toasts = h("div", { class: "toasts", role: "status" });

/** Says what has been done, and has the page show it. @param {string} text */
export function done(text) {
  const toast = h("div", { class: "toast" }, icon("good"), text);
  fill(toasts, toast);
  setTimeout(() => toast.remove(), 10_000);
  events.dispatchEvent(new Event("changed"));
}

/**
 * The browser keeps the focus inside, and gives it back.
 * @param {string} title @param {string} kind @param {Child} body
 */
export function openDialog(title, kind, body) {
  const close = button(icon("close"), () => dialog.close(), {
    class: "quiet",
    "aria-label": "Close",
  });
  const head = h("header", {}, h("h2", {}, title), close);
  const dialog = h("dialog", { class: kind, "aria-label": title }, head, body);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A form that is submitted once at a time, and shows why that failed.
 * @param {Child} fields @param {Child} buttons @param {() => Promise<void>} submit
 */
export function form(fields, buttons, submit) {
  const trouble = h("div", { class: "trouble" });
  const element = h(
    "form",
    {},
    h("div", { class: "fields" }, fields),
    trouble,
    h("footer", {}, buttons),
  );
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(trouble);
    await submit().catch((error) => fill(trouble, notice("bad", explain(error))));
    element.ariaBusy = "false";
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  });
  return element;
}

/**
 * A form in a dialog, which closes when `submit` gives the words for what it has done.
 * @param {string} title @param {Child} fields @param {string} verb
 * @param {() => Promise<string | null>} submit
 */
export function ask(title, fields, verb, submit, kind = "") {
  const go = h("button", { class: "primary" }, verb);
  const element = form(fields, [button("Cancel", () => dialog.close()), go], async () => {
    const said = await submit();
    if (said == null) return;
    dialog.close();
    done(said);
  });
  const dialog = openDialog(title, kind, element);
  const first = element.querySelector("input, textarea, button");
  const chosen = element.querySelector("[autofocus]") ?? first;
  if (chosen instanceof HTMLElement) chosen.focus();
  return { element, go };
}

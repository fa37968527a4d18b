// The frame around every page, the way from an address to its page, and the keyboard.

import { call, events, explain, keepToken } from "./api.js";
import { brokerPage, brokersPage } from "./brokers.js";
import { openDialog, toasts } from "./dialog.js";
import { button, fill, h, icon } from "./dom.js";
import { address } from "./format.js";
import { groupPage, groupsPage } from "./groups.js";
import { overviewPage } from "./overview.js";
import { heading, name, notice } from "./parts.js";
import { forget } from "./series.js";
import { signInPage } from "./sign-in.js";
import { moveThroughRows } from "./table.js";
import { topicPage } from "./topic.js";

const THEME = "klamm-theme";
const main = h("main");
const sections = {
  topics: h("a", { href: "#/" }, icon("overview"), "Overview"),
  brokers: h("a", { href: address("brokers") }, icon("brokers"), "Brokers"),
  groups: h("a", { href: address("groups") }, icon("groups"), "Groups"),
};
/** Null while nobody is signed in. @type {Session | null} */
let session = null;
let visit = new AbortController();

/** @param {string[]} path @param {Visit} visit @returns {Child} */
function page([section, id], visit) {
  if (!section || section === "topics") return id ? topicPage(id, visit) : overviewPage(visit);
  if (section === "groups") return id == null ? groupsPage(visit) : groupPage(id, visit);
  if (section === "brokers" && !id) return brokersPage(visit);
  if (section === "brokers" && /^\d{1,10}$/.test(id)) return brokerPage(Number(id), visit);
  return [heading("Not found"), notice("warn", "The console has no page at this address.")];
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function leave() {
  visit.abort();
  visit = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

function route() {
  if (!session) return;
  leave();
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const parts = path.split("/").map(decode);
  for (const [section, link] of Object.entries(sections)) {
    link.ariaCurrent = section === (parts[0] || "topics") ? "page" : null;
  }
  const { signal } = visit;
  fill(
    main,
    page(parts, { query: new URLSearchParams(query), signal, readOnly: session.read_only }),
  );
  scrollTo(0, 0);
  main.querySelector("h1")?.focus();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
}

/** @type {[key: string, meaning: string, act: () => void][]} */
const KEYS = [
  [
    "/",
    "Search or filter",
    () => /** @type {HTMLElement | null} */ (main.querySelector("[type=search]"))?.focus(),
  ],
  ["j", "Next row", () => moveThroughRows(1)],
  ["k", "Previous row", () => moveThroughRows(-1)],
  ["o", "Overview", () => sections.topics.click()],
  ["b", "Brokers", () => sections.brokers.click()],
  ["g", "Groups", () => sections.groups.click()],
  ["?", "This list", showKeys],
];

function showKeys() {
  const all = [
    ...KEYS,
    ["Enter", "Open the row"],
    ["Esc", "Close a dialog, or leave a box or a row"],
    ["Ctrl Enter", "Submit a dialog"],
  ];
  const rows = all.map(([key, meaning]) => [
    h("dt", {}, h("kbd", {}, `${key}`)),
    h("dd", {}, `${meaning}`),
  ]);
  openDialog("Keys", "narrow", h("div", { class: "fields" }, h("dl", { class: "facts" }, rows)));
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  if (
    !session ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    !(target instanceof HTMLElement)
  )
    return;
  if (document.querySelector("dialog[open]")) return;
  let act = target.matches("input, select, textarea")
    ? undefined
    : KEYS.find(([it]) => it === key)?.[2];
  if (key === "Escape" && target.matches("input, td *")) act = () => target.blur();
  if (key === "ArrowDown" && target.matches("[type=search], td *")) act = () => moveThroughRows(1);
  if (key === "ArrowUp" && target.matches("td *")) act = () => moveThroughRows(-1);
  if (!act) return;
  event.preventDefault();
  act();
}

async function signOut() {
  // First, or a page's next call would find the session ended, and start over as well.
  session = null;
  leave();
  // The token is forgotten even if the server cannot be told.
  await call("sign-out", {}).catch(() => {});
  keepToken(null);
  await start();
}

/** @param {Session} session */
function sidebar({ version, read_only, user }) {
  const brand = h(
    "a",
    { class: "brand", href: "#/" },
    h("img", { src: "assets/icon.svg", alt: "" }),
    "Klamm",
  );
  const tools = [
    read_only && h("p", { class: "mode" }, icon("lock"), "Read-only"),
    button([icon("theme"), "Light or dark"], switchTheme),
    button([icon("keys"), "Keys"], showKeys),
    user != null && button([icon("leave"), "Sign out ", name(user)], signOut),
    h("small", {}, `Version ${version}`),
  ];
  return h(
    "aside",
    {},
    brand,
    h("nav", { "aria-label": "Sections" }, Object.values(sections)),
    h("footer", {}, tools),
  );
}

async function start() {
  session = null;
  leave();
  forget();
  try {
    const found = await call("session", {});
    if (found.secured && found.user == null) return fill(document.body, signInPage(found, start));
    session = found;
    fill(document.body, sidebar(found), main, toasts);
    route();
  } catch (error) {
    fill(document.body, h("main", { class: "sign-in" }, notice("bad", explain(error))));
  }
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
addEventListener("hashchange", route);
addEventListener("keydown", press);
// Where nobody signs in, starting over would only be refused again, for ever.
events.addEventListener("ended", () => session?.secured && start());
start();

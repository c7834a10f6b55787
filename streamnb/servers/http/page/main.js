// The review page: which view is on show, and when it is refreshed.

import { here, link } from "./address.js";
import { get } from "./api.js";
import { enterDashboard, showDashboard, startDashboard } from "./dashboard.js";
import { $ } from "./dom.js";
import { showMessages, startMessages } from "./messages.js";
import { attempt, inBackground } from "./notices.js";
import { keepUp } from "./queue.js";
import { closeRevocation } from "./revocation.js";
import { showRules, startRules } from "./rules.js";
import { caller, startSession } from "./session.js";
import { showSources, startSources } from "./sources.js";
import { showNarrowing, showTenants, startTenants } from "./tenants.js";
import { showWorkplace, startWorkplace } from "./workplace.js";

const QUEUE_MS = 5000;
const DASHBOARD_MS = 60_000;
const ALARMS_MS = 300_000; // out of view the dashboard only lights its tab, and on a large file it takes a second

/** Each view's element, and what fills it. */
const VIEWS = {
  review: ["workplace", showWorkplace],
  message: ["workplace", showWorkplace],
  try: ["workplace", showWorkplace],
  messages: ["messages", showMessages],
  dashboard: ["dashboard", enterDashboard],
  sources: ["sources", showSources],
  rules: ["rules", showRules],
  tenants: ["tenants", showTenants],
};

function route() {
  const view = Object.hasOwn(VIEWS, here().view) ? here().view : "review";
  const [id, show] = VIEWS[view];
  closeRevocation();
  $("question").close();
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
  for (const tab of document.querySelectorAll("[data-view]")) {
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
    tab.href = link(tab.dataset.view);
  }
  $(id).focus(); // so that the keyboard scrolls it
  attempt(() => show(view));
  inBackground(showNarrowing);
  if (id !== "workplace") inBackground(keepUp);
}

/** Repeat a task while the page is being looked at, and never before its last run has ended. */
function repeat(task, milliseconds, wanted = () => true) {
  let running = false;
  const run = async () => {
    if (running || document.hidden || $("sign-in").open || !wanted()) return;
    running = true;
    await inBackground(task);
    running = false;
  };
  setInterval(run, milliseconds);
  document.addEventListener("visibilitychange", run);
}

startSession();
await attempt(async () => Object.assign(caller, await get("me")));
startTenants();
startWorkplace();
startMessages();
startDashboard();
startSources(showDashboard);
startRules();
addEventListener("hashchange", route);
route();
if ($("dashboard").hidden) inBackground(showDashboard);
repeat(keepUp, QUEUE_MS);
repeat(showDashboard, DASHBOARD_MS, () => !$("dashboard").hidden);
repeat(showDashboard, ALARMS_MS, () => $("dashboard").hidden);
repeat(showNarrowing, DASHBOARD_MS, () => document.activeElement !== $("tenant"));

// The review page: who may see it, which view is on show, and when it is refreshed.

import { showAccounts, startAccounts } from "./accounts.js";
import { here, link } from "./address.js";
import { get } from "./api.js";
import { enterDashboard, showDashboard, startDashboard } from "./dashboard.js";
import { $, el, quoted, visible } from "./dom.js";
import { showErasure, startErasure } from "./erasure.js";
import { showMessages, startMessages } from "./messages.js";
import { attempt, inBackground } from "./notices.js";
import { keepUp } from "./queue.js";
import { closeRevocation } from "./revocation.js";
import { bar, hasTenant, isAdmin, oversees, reviews, showCaller } from "./roles.js";
import { showRules, startRules } from "./rules.js";
import { caller, recognise, startAfresh, startSession, token } from "./session.js";
import { showSources, startSources } from "./sources.js";
import { showNarrowing, showTenants, startTenants } from "./tenants.js";
import { showTrail, startTrail } from "./trail.js";
import { showWorkplace, startWorkplace } from "./workplace.js";

const RETRY_MS = 2000;
const QUEUE_MS = 5000;
const DASHBOARD_MS = 60_000;
const ALARMS_MS = 300_000; // out of view the dashboard only lights its tab, and on a large file it takes a second

/** Each view's element, what fills it, and who has it, if not all who review. */
const VIEWS = {
  review: ["workplace", showWorkplace],
  message: ["workplace", showWorkplace],
  try: ["workplace", showWorkplace],
  messages: ["messages", showMessages],
  dashboard: ["dashboard", enterDashboard],
  sources: ["sources", showSources, oversees],
  rules: ["rules", showRules],
  tenants: ["tenants", showTenants],
  accounts: ["admin", showAccounts, isAdmin],
  audit: ["admin", showTrail, isAdmin],
  erase: ["admin", showErasure, isAdmin],
};

const has = (view) => (VIEWS[view][2] ?? reviews)();

/** A tenant of somebody else's in the address, for which calls would be refused. */
const foreignTenant = () => [here().tenant, here().of].find((tenant) => !hasTenant(tenant));

function route() {
  const view = Object.hasOwn(VIEWS, here().view) ? here().view : "review";
  const [id, show] = VIEWS[view];
  closeRevocation();
  $("question").close();
  for (const tab of document.querySelectorAll("[data-view]")) {
    const current = tab.dataset.view === view || (tab.id === "admin-tab" && id === "admin");
    tab.ariaCurrent = current ? "page" : null;
    tab.href = link(tab.dataset.view);
    if (!has(tab.dataset.view)) tab.remove();
  }
  inBackground(showNarrowing);
  if (foreignTenant()) {
    return bar("Not one of your tenants", "Your account may not use “", quoted(foreignTenant()), "”. ",
      el("a", { href: link(view === "message" ? "review" : view, { tenant: null }) }, "Show my tenants"));
  }
  if (has(view)) {
    for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
    for (const part of document.querySelectorAll("[data-part]")) part.hidden = part.dataset.part !== view;
    $(id).focus(); // so that the keyboard scrolls it
    attempt(() => show(view));
  } else bar("This view is not for your role", `It is for admins${id === "admin" ? "" : " and for moderators of all tenants"}.`);
  if (id !== "workplace") inBackground(keepUp);
}

/** Repeat a task while the page is being looked at, and never before its last run has ended. */
function repeat(task, milliseconds, wanted = () => true) {
  let running = false;
  const run = async () => {
    if (running || document.hidden || $("sign-in").open || foreignTenant() || !wanted()) return;
    running = true;
    await inBackground(task);
    running = false;
  };
  setInterval(run, milliseconds);
  document.addEventListener("visibilitychange", run);
}

const identify = async () => recognise(await get("me"), token());

/** Behind a proxy no 401 tells that the user has changed, or has lost the account. */
const recheck = () =>
  identify().catch((error) => {
    if (error.status !== 403) throw error;
    return startAfresh({ token: token() });
  });

function startViews() {
  startTenants();
  startWorkplace();
  startMessages();
  startDashboard();
  startSources(showDashboard);
  startRules();
  startAccounts();
  startTrail();
  startErasure(() => Promise.all([showNarrowing(), here().view === "tenants" && showTenants()]));
  addEventListener("hashchange", route);
  route();
  if ($("dashboard").hidden && !foreignTenant()) inBackground(showDashboard);
  repeat(keepUp, QUEUE_MS);
  repeat(showDashboard, DASHBOARD_MS, () => !$("dashboard").hidden);
  repeat(showDashboard, ALARMS_MS, () => $("dashboard").hidden);
  repeat(showNarrowing, DASHBOARD_MS, () => document.activeElement !== $("tenant"));
  repeat(recheck, DASHBOARD_MS);
}

async function start() {
  try {
    await identify();
  } catch (error) {
    if (error.status === 403) return bar("You may not use this page", visible(error.message));
    setTimeout(start, RETRY_MS);
    return bar("Waiting for the server", `${visible(error.message)} The page keeps trying.`);
  }
  showCaller();
  if (reviews()) startViews();
  else bar(`This page is not for ${caller.name ? "a scorer" : "the scoring token"}`, "It is for moderators and admins. Programs that score use the ", el("a", { href: "docs" }, "API"), ".");
}

startSession();
start();

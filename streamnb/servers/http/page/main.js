// The review page: which view is on show, and when it is refreshed.

import { attempt } from "./api.js";
import { showDashboard } from "./dashboard.js";
import { $ } from "./dom.js";
import { showQueue, startQueue } from "./queue.js";
import { showSources, startSources } from "./sources.js";

const QUEUE_MS = 5000;
const DASHBOARD_MS = 60_000;

const dashboard = () => attempt(showDashboard);
const views = { review: () => showQueue(true), dashboard, sources: () => attempt(showSources) };

function route() {
  const asked = location.hash.slice(1);
  const current = Object.hasOwn(views, asked) ? asked : "review";
  for (const name of Object.keys(views)) {
    $(name).hidden = name !== current;
    document.querySelector(`nav a[href="#${name}"]`).ariaCurrent = name === current ? "page" : null;
  }
  views[current]();
}

/** In the background the dashboard only lights its tab, and its failures must not cover others. */
const watchDrift = () => ($("dashboard").hidden ? showDashboard().catch(console.warn) : dashboard());

const watched = () => !document.hidden && !$("sign-in").open;

startQueue();
startSources();
$("hours").addEventListener("change", dashboard);
addEventListener("hashchange", route);
route();
if ($("dashboard").hidden) watchDrift();
setInterval(() => watched() && !$("review").hidden && showQueue(false), QUEUE_MS);
setInterval(() => watched() && watchDrift(), DASHBOARD_MS);

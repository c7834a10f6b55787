// The audit trail: its search, its pages and its export.

import { here, linkTo, search } from "./address.js";
import { getFile, latest } from "./api.js";
import { $, el, exactly, fill, midnight, quoted, table } from "./dom.js";
import { attempt, attemptWith, loadInto } from "./notices.js";

const PAGE = 100;
const FIELDS = ["search", "by", "action", "from", "to"];
const HEADINGS = ["When", "Who", "Action", "Detail", "About", "Tenant", "Source"];
const ON_RULES = ["rule", "setting"];

const getEvents = latest();
const form = $("find-events");

const typed = () => Object.fromEntries(FIELDS.map((name) => [name, form.elements[name].value.trim()]));

function query() {
  const { from, to, ...others } = typed();
  return { ...others, tenant: here().tenant, since: from && midnight(from), until: to && midnight(to, 1) };
}

function row(event) {
  const { time, by, action, detail, id, tenant, source } = event;
  return [
    el("time", { datetime: time }, exactly(time)),
    quoted(by),
    el("span.tag", {}, action),
    quoted(detail),
    id && (ON_RULES.includes(action) ? quoted(id) : el("a", { href: linkTo(event) }, quoted(id))),
    tenant && quoted(tenant),
    source && source !== by && quoted(source),
  ];
}

async function load(asked, listed = []) {
  const found = await getEvents("audit", { ...asked, before: listed.at(-1)?.number, limit: PAGE + 1 });
  if (!found) return;
  const events = [...listed, ...found.events.slice(0, PAGE)];
  fill($("events"),
    asked.tenant && el("p.quiet", {}, "Only events of the tenant ", quoted(asked.tenant), " are listed. Erasures and changes of accounts have no tenant."),
    table(HEADINGS, events.map(row)) || el("p.quiet", {}, "No events found."),
    found.events.length > PAGE && el("button", { click: () => attempt(() => load(asked, events)) }, "Show older"));
}

export function showTrail() {
  for (const name of FIELDS) form.elements[name].value = here()[name] ?? "";
  const asked = query();
  return loadInto($("events"), () => load(asked));
}

/** A link to the route could not carry the token. */
async function download() {
  const href = URL.createObjectURL(await getFile("audit.csv", query()));
  el("a", { href, download: "streamnb-audit.csv" }).click();
  URL.revokeObjectURL(href);
}

export function startTrail() {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search("audit", typed());
    if (event.submitter === form.elements.export) attemptWith(event.submitter, download);
  });
}

// The list of tenants, and the field that narrows the page to one of them.

import { go, here, link } from "./address.js";
import { latest } from "./api.js";
import { $, el, fill, listing, number, quoted, table } from "./dom.js";
import { attempt, inBackground, loadInto } from "./notices.js";
import { hasTenant, isAdmin } from "./roles.js";

const SUGGESTED = 20;

const getSuggestions = latest();
const getMatches = latest();
const getTenants = latest();

/** A filter without tenants does not speak of them. */
const reveal = () => ($("tenant").hidden = $("tenants-tab").hidden = false);

async function suggest() {
  const found = await getSuggestions("tenants", { search: $("tenant").value.trim(), limit: SUGGESTED });
  if (!found) return;
  fill($("tenant-names"), found.tenants.map(({ tenant }) => el("option", { value: tenant })));
  if (found.total) reveal();
}

/** An empty queue must not pass for that of a tenant whose name was mistyped. */
export async function showNarrowing() {
  const { tenant } = here();
  $("tenant").value = tenant ?? "";
  $("unknown-tenant").hidden = true;
  if (!tenant) return suggest();
  reveal();
  if (!hasTenant(tenant)) return;
  const found = await getMatches("tenants", { search: tenant, limit: 1000 });
  if (!found || tenant !== here().tenant) return;
  fill($("unknown-tenant"), "No label, rule or remembered message has the tenant “", quoted(tenant), "”.");
  $("unknown-tenant").hidden = found.total > found.tenants.length || found.tenants.some((one) => one.tenant === tenant);
}

async function loadTenants() {
  const found = await getTenants("tenants", { search: $("tenant-search").value.trim() });
  if (!found) return;
  const rows = found.tenants.map(({ tenant, labels, rules, messages }) => [
    quoted(tenant), number(labels), number(rules), number(messages),
    el("span.links", {}, ["Review", "Dashboard", "Rules"].map((view) => el("a", { href: link(view.toLowerCase(), { tenant }) }, view)),
      isAdmin() && el("a", { href: link("erase", { tenant: null, whole: tenant }) }, "Erase…")),
  ]);
  fill($("tenant-list"), table(["Tenant", "Labels", "Rules", "Remembered messages", ""], rows), listing(rows.length, found.total, "tenants"));
}

export const showTenants = () => loadInto($("tenant-list"), loadTenants);

export function startTenants() {
  const narrow = () => {
    const { view, ...parameters } = here();
    go(view || "review", { ...parameters, tenant: $("tenant").value.trim() });
    $("tenant").blur();
  };
  $("tenant-search").addEventListener("input", () => attempt(loadTenants));
  $("tenant").addEventListener("input", () => inBackground(suggest));
  $("tenant").addEventListener("change", narrow);
  $("tenant").addEventListener("search", narrow); // Enter, or the field's own clear button
}

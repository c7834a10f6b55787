// The rules in force, and the form that adds one.

import { here } from "./address.js";
import { latest, post } from "./api.js";
import { $, el, fill, listing, quoted, table, visible } from "./dom.js";
import { announce, ask, attempt, settled } from "./notices.js";
import { source } from "./session.js";

const LISTED = 200;
const SUBJECTS = { sender: "the sender", domain: "senders at", host: "links to" };
const LIMITS = {
  accept_below: "accept below", reject_above: "reject above", ham_cost: "ham cost", review_share: "review share", reviews_per_day: "reviews a day",
};

const getRules = latest();
let rules = [];

export function ruleWords(rule) {
  const kind = Object.keys(SUBJECTS).find((name) => rule[name]);
  if (!kind) return Object.keys(LIMITS).filter((name) => name in rule).map((name) => `${LIMITS[name]} ${rule[name]}`).join(", ");
  return [el(`span.tag.${rule.action === "deny" ? "spam" : "ham"}`, {}, rule.action), ` ${SUBJECTS[kind]} `, quoted(rule[kind]),
    rule.unauthenticated && ", even unauthenticated"];
}

async function send(rule, words) {
  const { result, reason } = await post("rules", { ...rule, source: source("manual") }).catch((error) => {
    throw Object.assign(error, { topic: "rule" });
  });
  if (result === "refused") throw Object.assign(new Error(`The rule was refused: ${reason}.`), { topic: "rule" });
  settled("rule");
  announce(result === "unchanged" ? "Nothing changed" : words, reason && `: ${visible(reason)}`, ".");
  await loadRules();
}

async function remove(rule) {
  const { sender, domain, host, tenant } = rule;
  const words = [ruleWords(rule), ", for ", tenant ? quoted(tenant) : "all tenants", "."];
  if (await ask("Remove this rule?", words, [["Remove it", true, "spam"]])) {
    await send({ action: "remove", sender, domain, host, tenant }, "The rule is removed");
  }
}

function draw() {
  const { tenant } = here();
  const search = $("rule-search").value.trim().toLowerCase();
  const found = rules.filter((rule) =>
    (!tenant || (rule.tenant ?? tenant) === tenant) && Object.values(rule).join(" ").toLowerCase().includes(search));
  const rows = found.slice(-LISTED).toReversed().map((rule) => [
    ruleWords(rule),
    rule.tenant ? quoted(rule.tenant) : el("span.quiet", {}, "all tenants"),
    quoted(rule.source),
    el("button", { click: () => attempt(() => remove(rule)) }, "Remove…"),
  ]);
  fill($("rule-list"), table(["Rule", "For", "Source", ""], rows), listing(rows.length, found.length, "rules"));
}

async function loadRules() {
  rules = (await getRules("rules"))?.rules ?? rules;
  draw();
}

/** Show the fields that the chosen action takes. */
function adaptForm() {
  const form = $("new-rule");
  for (const field of form.querySelectorAll("[data-for]")) {
    field.hidden = field.control.disabled = !field.dataset.for.includes(form.elements.effect.value);
  }
}

export function showRules() {
  const { tenant = "", sender } = here();
  const { elements } = $("new-rule");
  elements.tenant.value = tenant;
  if (sender) [elements.kind.value, elements.subject.value] = ["sender", sender];
  adaptForm();
  return loadRules();
}

async function add() {
  const { effect, kind, subject, tenant, unauthenticated, ...limits } = Object.fromEntries(new FormData($("new-rule")));
  const rule = { action: effect, tenant: tenant.trim() || undefined, unauthenticated: Boolean(unauthenticated) };
  if (kind) rule[kind] = subject;
  for (const [name, value] of Object.entries(limits)) if (value) rule[name] = Number(value);
  await send(rule, "The rule is in force");
  $("new-rule").elements.subject.value = "";
}

export function startRules() {
  $("rule-search").addEventListener("input", draw);
  $("new-rule").addEventListener("change", adaptForm);
  $("new-rule").addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(add);
  });
}

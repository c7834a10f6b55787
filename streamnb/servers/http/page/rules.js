// The rules in force, and the form that adds one.

import { here } from "./address.js";
import { get, latest, post } from "./api.js";
import { $, el, fill, listing, number, plural, quoted, table, visible } from "./dom.js";
import { announce, ask, attempt, attemptWith, confirmed, loadInto } from "./notices.js";
import { caller, source } from "./session.js";

const LISTED = 200;
const SUBJECTS = { sender: "the sender", domain: "senders at", host: "links to" };
const LIMITS = {
  accept_below: "accept below", reject_above: "reject above", ham_cost: "ham cost", review_share: "review share", reviews_per_day: "reviews a day",
};
const HEADINGS = ["Rule", "For", "Latest messages that it decides", "Source", ""];

/** The newest first, each with its count. A tenant's own rules are counted on that tenant's messages. */
const getRules = latest(async (tenant) => {
  const counted = async (query) => {
    const { rules, matches, checked } = await get("rules", { ...query, matches: true });
    return rules.map((rule, i) => ({ rule, matches: matches[i], checked })).toReversed();
  };
  if (!tenant) return counted();
  const [own, all] = await Promise.all([counted({ tenant }), caller.tenants.length ? [] : counted()]);
  return [...own, ...all.filter(({ rule }) => !rule.tenant)];
});
let rules = null;

export function ruleWords(rule) {
  const kind = Object.keys(SUBJECTS).find((name) => rule[name]);
  if (!kind) return Object.keys(LIMITS).filter((name) => name in rule).map((name) => `${LIMITS[name]} ${rule[name]}`).join(", ");
  return [el(`span.tag.${rule.action === "deny" ? "spam" : "ham"}`, {}, rule.action), ` ${SUBJECTS[kind]} `, quoted(rule[kind]),
    rule.unauthenticated && ", even unauthenticated"];
}

const inFull = (rule) => [ruleWords(rule), ", for ", rule.tenant ? quoted(rule.tenant) : "all tenants", "."];

async function submit(path, rule) {
  const answer = await post(path, { ...rule, source: source("manual") });
  if (answer.result === "refused") throw new Error(`It was refused: ${answer.reason}.`);
  return answer;
}

const tell = ({ result, reason }, words, details) =>
  announce(result === "unchanged" ? "Nothing changed" : words, reason && `: ${visible(reason)}`, ".", details);

async function remove(rule) {
  const { sender, domain, host, tenant } = rule;
  if (!(await ask("Remove this rule?", inFull(rule), [["Remove it", true, "spam"]]))) return;
  const removal = submit("rules", { action: "remove", sender, domain, host, tenant });
  tell(await confirmed(removal, "This rule may still be in force: ", inFull(rule)), "The rule is removed");
  await loadRules();
}

function draw() {
  if (!rules) return;
  const search = $("rule-search").value.trim().toLowerCase();
  const found = rules.filter(({ rule }) => Object.values(rule).join(" ").toLowerCase().includes(search));
  const rows = found.slice(0, LISTED).map(({ rule, matches, checked }) => [
    ruleWords(rule),
    rule.tenant ? quoted(rule.tenant) : el("span.quiet", {}, "all tenants"),
    matches === null ? el("span.quiet", {}, "not counted") : el("span.number", {}, number(matches), el("span.quiet", {}, ` of ${number(checked)}`)),
    quoted(rule.source),
    el("button", { click: () => attempt(() => remove(rule)) }, "Remove…"),
  ]);
  fill($("rule-list"), table(HEADINGS, rows), listing(rows.length, found.length, "rules"));
}

async function loadRules() {
  const found = await getRules(here().tenant);
  if (!found) return;
  rules = found;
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
  const { tenant = caller.tenants.length === 1 ? caller.tenants[0] : "", sender } = here();
  const { elements } = $("new-rule");
  elements.tenant.value = tenant;
  if (sender) [elements.kind.value, elements.subject.value] = ["sender", sender];
  adaptForm();
  rules = null; // they may be another tenant's
  return loadInto($("rule-list"), loadRules);
}

async function add() {
  const { effect, kind, subject, tenant, unauthenticated, ...limits } = Object.fromEntries(new FormData($("new-rule")));
  const rule = { action: effect, tenant: tenant.trim() || undefined, unauthenticated: Boolean(unauthenticated) };
  if (kind) rule[kind] = subject;
  for (const [name, value] of Object.entries(limits)) if (value) rule[name] = Number(value);
  const send = (path) => confirmed(submit(path, rule), "The new rule is not confirmed.");
  const { checked, matches, warning } = await send("rules/preview");
  if (warning) {
    const words = [inFull(rule), el("span.banner.doubt", {}, `It may never match, since ${visible(warning)}.`)];
    if (!(await ask("Add this rule?", words, [["Add it anyway", true, "primary"]]))) return;
  }
  tell(await send("rules"), "The rule is in force", checked > 0 &&
    [` It matches ${number(matches)} of the latest ${plural(checked, "message")}`, rule.tenant && [" of ", quoted(rule.tenant)], "."]);
  $("new-rule").elements.subject.value = "";
  await loadRules();
}

/** An account with tenants makes no rule for all. */
const tenantChoice = () =>
  el("select", { name: "tenant", required: true },
    el("option", { value: "" }, "choose one"),
    caller.tenants.map((tenant) => el("option", { value: tenant }, visible(tenant))));

export function startRules() {
  if (caller.tenants.length) $("new-rule").elements.tenant.replaceWith(tenantChoice());
  $("rule-search").addEventListener("input", draw);
  $("new-rule").addEventListener("change", adaptForm);
  $("new-rule").addEventListener("submit", (event) => {
    event.preventDefault();
    attemptWith($("new-rule").querySelector("button"), add);
  });
}

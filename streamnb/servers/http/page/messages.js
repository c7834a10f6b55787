// Lists of messages: recent rejections, users' reports, what a search finds, a wave, and a message's likes.

import { go, here, keyOf, link, linkTo, messageIn } from "./address.js";
import { get, latest } from "./api.js";
import { $, ago, el, fill, number, percent, quoted, tag, visible } from "./dom.js";
import { attempt } from "./notices.js";

const [FIRST, MOST] = [50, 1000];
const MAX_ID_CHARS = 512;
const FIELDS = ["words", "sender", "subject", "action", "day"];
const LISTS = { Rejected: { action: "reject" }, Reported: { list: "reported" }, All: { list: "all" } };

const row = ({ id, tenant, version, subject, excerpt, time }, ...marks) =>
  el("li", {}, el("a.plain", { href: linkTo({ id, tenant, version }) },
    el("span.line", {}, marks, tenant && el("span.tag.cut", { title: "Tenant" }, quoted(tenant)), time && ago(time)),
    el("span.excerpt", {}, subject && el("b", {}, quoted(subject), " "), quoted(excerpt || id))));

const matchRow = (match) =>
  row(match,
    match.action && tag(match.action),
    match.wave && el("span.tag.for", {}, "wave"),
    match.label && el("span.quiet.cut", {}, "labelled ", tag(match.label)),
    match.similarity && el("span.quiet", {}, `${percent(match.similarity)} alike`),
    match.sender && el("span.quiet.cut", {}, quoted(match.sender)));

const reportRow = (message) =>
  row(message,
    Object.entries(message.reporters).map(([label, count]) => el("span.cut", {}, `${number(count)} × `, tag(label))),
    message.moderated && el("span.quiet.cut", {}, "a moderator says ", tag(message.moderated)));

/** The message that has this very id, if there is one, or else the error that several tenants have. */
const byId = (id, tenant) =>
  id.length <= MAX_ID_CHARS && get("message", { id, tenant }).catch((error) => {
    if (error.status === 400) return error;
    if (error.status !== 404) throw error;
  });

const idRow = (view) =>
  view.document ? row({ ...view, ...view.document, excerpt: view.document.text?.slice(0, 160) }, el("span.tag.for", {}, "has this id"))
    : el("li", {}, el("p.banner", {}, "As an id: ", visible(view.message)));

/** The midnight that ends a day, where the moderator is. */
function endOf(day) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + 1);
  return time.toISOString();
}

const getRows = latest(async ({ list, like, of, version, words, day, tenant, sender, subject, action, wave }, limit) => {
  if (list === "reported") return (await get("reports", { tenant, limit })).messages.map(reportRow);
  if (like) return (await get("like", { ...messageIn({ id: like, of, tenant, version }), limit })).matches.map(matchRow);
  const text = /^<\S+@\S+>$/.test(words) ? { message_id: words } : { words };
  const [exact, { matches }] = await Promise.all([
    words && byId(words, tenant),
    get("search", { ...text, until: day && endOf(day), tenant, sender, subject, action, wave, limit }),
  ]);
  const others = matches.filter((match) => keyOf(match) !== keyOf(exact || {})).map(matchRow);
  return exact ? [idRow(exact), ...others] : others;
});

function title({ list, like, wave, sender }) {
  if (like) return ["Messages like ", quoted(like), ", in all tenants"];
  if (wave) return "The copies of one wave, the latest first";
  if (sender) return ["From ", quoted(sender), ", the latest first"];
  return list === "reported" ? "What users reported, the latest first" : "The latest first, with their actions as last revised";
}

async function load(asked, limit) {
  const rows = await getRows(asked, limit);
  if (!rows) return;
  const more = (event) => {
    event.target.disabled = true;
    attempt(() => load(asked, Math.min(4 * limit, MOST)));
  };
  fill($("found"),
    el("p.quiet", {}, rows.length ? title(asked) : "No remembered or labelled message was found."),
    rows.length > 0 && el("ol.card.rows", {}, rows),
    rows.length >= limit && (limit < MOST ? el("button", { click: more }, "Show more") : el("p.quiet", {}, "There may be more: narrow the search.")));
}

export function showMessages() {
  const { view, tenant, ...given } = here();
  const asked = Object.keys(given).length ? given : LISTS.Rejected;
  fill($("lists"), Object.entries(LISTS).map(([name, list]) =>
    el("a.button", { href: link(view, list), "aria-current": link(view, list) === link(view, asked) && "true" }, name)));
  for (const name of FIELDS) $("find").elements[name].value = given[name] ?? "";
  fill($("found"), el("p.quiet", {}, "Looking…"));
  if (given.list === "all" && matchMedia("(hover: hover)").matches) $("find-words").focus();
  return load({ ...asked, tenant }, FIRST).catch((error) => {
    fill($("found"));
    throw error;
  });
}

export function startMessages() {
  $("find").addEventListener("submit", (event) => {
    event.preventDefault();
    const given = [...new FormData($("find"))].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
    const before = location.hash;
    go("messages", given.length ? Object.fromEntries(given) : LISTS.All);
    if (location.hash === before) attempt(showMessages);
  });
}

// Lists of messages: recent rejections, users' reports, what a search finds, a wave, and a message's likes.

import { here, keyOf, link, linkTo, messageIn, search } from "./address.js";
import { get, latest } from "./api.js";
import { $, ago, el, fill, midnight, number, percent, quoted, tag, visible } from "./dom.js";
import { attemptWith, loadInto } from "./notices.js";
import { recordCard, reportedBy } from "./reporters.js";
import { oversees } from "./roles.js";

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

function reportRow(message) {
  const item = row(message,
    Object.entries(message.reporters).map(([label, count]) => el("span.cut", {}, `${number(count)} × `, tag(label))),
    message.moderated && el("span.quiet.cut", {}, "a moderator says ", tag(message.moderated)),
    !message.handled && el("span.tag.warn", {}, "not handled"));
  item.append(reportedBy(message.sources));
  return item;
}

/** The message that has this very id, if there is one, or else the error that several tenants have. */
const byId = (id, tenant) =>
  id.length <= MAX_ID_CHARS && get("message", { id, tenant }).catch((error) => {
    if (error.status === 400) return error;
    if (error.status !== 404) throw error;
  });

const idRow = (view) =>
  view.document ? row({ ...view, ...view.document, excerpt: view.document.text?.slice(0, 160) }, el("span.tag.for", {}, "has this id"))
    : el("li", {}, el("p.banner", {}, "As an id: ", visible(view.message)));

async function rowsOf(asked, limit) {
  const { list, reporter, unhandled, like, words, day, tenant, sender, subject, action, wave } = asked;
  if (list === "reported") return (await get("reports", { source: reporter, unhandled, tenant, limit })).messages.map(reportRow);
  if (like) return (await get("like", { ...messageIn({ ...asked, id: like }), among: tenant, limit })).matches.map(matchRow);
  const text = /^<\S+@\S+>$/.test(words) ? { message_id: words } : { words };
  const [exact, { matches }] = await Promise.all([
    words && byId(words, tenant),
    get("search", { ...text, until: day && midnight(day, 1), tenant, sender, subject, action, wave, limit }),
  ]);
  const others = matches.filter((match) => keyOf(match) !== keyOf(exact || {})).map(matchRow);
  return exact ? [idRow(exact), ...others] : others;
}

const getFound = latest((asked, limit) =>
  Promise.all([rowsOf(asked, limit), asked.list === "reported" && asked.reporter && recordCard(asked.reporter, asked.tenant)]));

function title({ list, reporter, like, wave, sender, tenant }) {
  if (list === "reported") return `What ${reporter ? "this user" : "users"} reported, the latest first`;
  if (like) return ["Messages like ", quoted(like), !tenant && oversees() && ", in all tenants"];
  if (wave) return "The copies of one wave, the latest first";
  if (sender) return ["From ", quoted(sender), ", the latest first"];
  return "The latest first, with their actions as last revised";
}

function nothing({ list, unhandled }) {
  if (list !== "reported") return "No such message was found.";
  return unhandled ? "No report is waiting." : "No report was found.";
}

/** Links to lists, with the `current` one marked. */
const pills = (lists, current) =>
  Object.entries(lists).map(([name, list]) => {
    const href = link("messages", list);
    return el("a.button", { href, "aria-current": href === link("messages", current) && "true" }, name);
  });

function reportChoice({ list, reporter, unhandled }) {
  const all = { list, reporter };
  return el("nav.pills", { "aria-label": "Reports" },
    pills({ "Handled or not": all, "Not yet handled": { ...all, unhandled: true } }, { ...all, unhandled }));
}

async function load(asked, limit) {
  const found = await getFound(asked, limit);
  if (!found) return;
  const [rows, record] = found;
  const more = (event) => attemptWith(event.target, () => load(asked, Math.min(4 * limit, MOST)));
  fill($("found"),
    record,
    asked.list === "reported" && reportChoice(asked),
    el("p.quiet", {}, rows.length ? title(asked) : nothing(asked)),
    rows.length > 0 && el("ol.card.rows", {}, rows),
    rows.length >= limit && (limit < MOST ? el("button", { click: more }, "Show more") : el("p.quiet", {}, "There may be more: narrow the search.")));
}

export function showMessages() {
  const { view, tenant, ...given } = here();
  const asked = Object.keys(given).length ? given : LISTS.Rejected;
  fill($("lists"), pills(LISTS, asked.list === "reported" ? LISTS.Reported : asked));
  $("find").hidden = asked.list === "reported"; // it searches messages, and would pass for a search of the reports
  for (const name of FIELDS) $("find").elements[name].value = given[name] ?? "";
  if (given.list === "all" && matchMedia("(hover: hover)").matches) $("find-words").focus();
  return loadInto($("found"), () => load({ ...asked, tenant }, FIRST));
}

export function startMessages() {
  $("find").addEventListener("submit", (event) => {
    event.preventDefault();
    const given = [...new FormData($("find"))].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
    search("messages", given.length ? Object.fromEntries(given) : LISTS.All);
  });
}

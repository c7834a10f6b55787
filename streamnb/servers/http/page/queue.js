// The review queue: what this moderator is offered, and which of it is on the desk.

import { here, keyOf, named, within } from "./address.js";
import { post } from "./api.js";
import { act, desk, updateModel, notice, notLoaded, show } from "./desk.js";
import { $, ago, el, fill, number, plural, quoted, timeLeft } from "./dom.js";
import { lean, reportTags } from "./explanation.js";
import { noteSkip } from "./labelling.js";
import { answered } from "./notices.js";
import { read } from "./overruling.js";
import { desk as deskName } from "./session.js";

const PAGE = 50;
const MAX_COUNTED = 10_000;
const MAX_SKIPPED = 20_000;
const RELOAD_AFTER = 10; // labels: the order changes as the model learns

let items = [];
let sinceReload = 0;
let wavesListed = 0;
let calls = 0;
const skipped = new Map();

const current = () => desk.subject?.item;
const namesOf = (item) => [item, ...item.copies].map(named);
const among = (messages, message) => messages.some((one) => keyOf(one) === keyOf(message));

/** Claim an item for this desk, or none, and get the queue's counts. With a `limit`, get its items too. */
async function call(item, limit = 0) {
  const turn = ++calls;
  const without = limit ? [...skipped.values()].slice(-MAX_SKIPPED) : [];
  const found = await post("review", { desk: deskName, claim: item ? namesOf(item) : [], tenant: here().tenant, without, limit });
  answered();
  if (turn === calls || !desk.model) {
    updateModel(found);
    drawCounts(found);
  }
  return found;
}

export const release = () => post("review", { desk: deskName, limit: 0 }, { keepalive: true });

export const loadCounts = () => call(null);

async function reload() {
  ({ items, waves: wavesListed } = await call(null, PAGE));
  sinceReload = 0;
}

function present(item, view, { first, told, lost = false, gone = false } = {}) {
  const records = item.alone ? [named(item)] : namesOf(item);
  show({ view, first, told, item, lost, gone, kind: "review", records, afterLabel: () => advance(++sinceReload >= RELOAD_AFTER || item.alone || item.held || lost) });
  drawList();
}

/** The view of an item, unless it has gone to another moderator, or has been labelled, edited or deleted. */
async function claim(item) {
  const lost = new Set((await call(item)).lost.map(keyOf));
  item.copies = item.copies.filter((copy) => !lost.has(keyOf(copy)));
  return !lost.has(keyOf(item)) && read(item);
}

/** Show the item at a place, or the nearest one that can be claimed. */
async function showAt(place) {
  try {
    for (let reloaded = false; items.length || !reloaded; ) {
      if (!items.length) {
        await reload();
        reloaded = true;
        continue;
      }
      const item = items[Math.min(Math.max(place, 0), items.length - 1)];
      const view = await claim(item);
      if (view) return present(item, view);
      items = items.filter((other) => other !== item);
    }
    show(null, emptyDesk());
  } catch (error) {
    show(null, notLoaded("The queue", showQueue));
    throw error;
  } finally {
    drawList();
  }
}

async function advance(asked) {
  const reloading = asked || desk.model.waves > wavesListed; // a new wave comes next
  const place = items.indexOf(current());
  items = reloading ? [] : items.filter((item) => item !== current());
  await showAt(reloading ? 0 : place);
}

export async function showQueue() {
  if (!(current() && (await bringBack(current())))) {
    items = [];
    await showAt(0);
  }
}

/** Show the item of a step that was undone. Returns false if the queue no longer offers it. */
export async function bringBack(step) {
  step.skipped?.forEach((message) => skipped.delete(keyOf(message)));
  await reload();
  const place = items.findIndex((item) => among(namesOf(item), step));
  if (place >= 0) await showAt(place);
  return place >= 0;
}

export const move = (by) => current() && items[items.indexOf(current()) + by] && showAt(items.indexOf(current()) + by);

export async function skip() {
  const { item, records, lost } = desk.subject;
  records.forEach((message) => skipped.set(keyOf(message), message));
  noteSkip(item, records);
  await advance(item.alone || lost);
}

export function include(included) {
  const { item, view } = desk.subject;
  item.alone = !included;
  present(item, view, desk.subject);
}

/** Read the message on show again, after something has become of it. An edit never takes its place. */
export async function reread() {
  const { item, view, first } = desk.subject;
  const { lost } = await call(item);
  const now = await read(item);
  present(item, now ?? view, { first, lost: among(lost, item), gone: !now?.scored });
}

/** Renew the claim and the counts. A message that is being read is never taken away, only marked. */
export async function keepUp() {
  if (desk.busy && !document.querySelector("dialog[open]")) return; // it may be claiming the next message
  const { subject } = desk;
  const inView = () => !$("workplace").hidden && !$("queue").hidden;
  const found = await call(inView() ? current() : null, inView() && !subject ? PAGE : 0);
  if (!inView() || desk.busy || desk.subject !== subject) return;
  if (subject) {
    if (among(found.lost, subject.item) !== subject.lost) await act(reread);
  } else if (found.items.length) {
    await act(showQueue);
  } else show(null, emptyDesk());
}

function drawCounts({ uncertain, waves, reported, audits, claimed, reviews_left: left }) {
  fill($("reviews-left"), left !== null && (left ? `${plural(left, "review")} left today` : "Today's reviews are done. Further labels still count."));
  const more = uncertain >= MAX_COUNTED ? "+" : "";
  $("waiting").textContent = number(uncertain + audits) + more;
  $("waiting").hidden = uncertain + audits === 0;
  fill($("queue-note"), waves > 0 && el("strong", {}, `${plural(waves, "wave")} · `),
    reported > 0 && `${number(reported)} reported · `,
    `${number(uncertain - waves - reported)}${more} uncertain · ${number(audits)} to audit`, claimed > 0 && ` · ${number(claimed)} with others`);
}

function row(item) {
  const click = () => act(() => showAt(items.indexOf(item)));
  return el("li", {}, el("button", { click, "aria-current": item === current() && "true" },
    el("span.line", {},
      !item.held && lean(item.verdict, desk.model.multiclass),
      reportTags(item),
      item.audit && el("span.tag.for", {}, "audit"),
      item.held ? el("span.tag.spam", {}, `wave ×${number(item.held)}`)
        : item.copies.length > 0 && el("span.tag", { title: "With its near-copies" }, `×${item.copies.length + 1}`),
      item.tenant && el("span.tag.cut", { title: "Tenant" }, quoted(item.tenant)),
      item.held_until ? timeLeft(item.held_until) : ago(item.time)),
    el("span.excerpt", {}, item.subject && el("b", {}, quoted(item.subject), " "), quoted(item.excerpt || item.id))));
}

export function drawList() {
  fill($("items"), items.filter(within).map(row));
  $("items").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

function emptyDesk() {
  const { uncertain, audits } = desk.model;
  const waiting = uncertain + audits;
  const again = () => act(() => {
    skipped.clear();
    return showQueue();
  });
  const why = waiting
    ? `${plural(waiting, "message waits", "messages wait")}, which you have skipped or another moderator has on show.`
    : "Messages that the model is unsure of or that users report appear here, with a few drawn at random. On Kafka, they appear on the labeler.";
  return notice(waiting ? "Nothing more for you" : "Nothing to review",
    el("p.quiet", {}, why),
    waiting > 0 && skipped.size > 0 && el("button", { click: again }, "Show those that I skipped"));
}

// The review queue: which message is on show, and what each key does to it.

import { attempt, get, latest, post } from "./api.js";
import { $, ago, el, fill, number, plural, quoted, signed, tag, tone } from "./dom.js";
import { lean, messageCards, ranked, teacherList } from "./message.js";

const PAGE = 50;
const MAX_ITEMS = 200;
const MAX_COUNTED = 10_000;
const RELOAD_AFTER = 10; // labels: the order changes as the model learns
const DWELL_MS = 200; // finding teachers reads the whole ledger, which is wasted on a passing glance

let queue = null;
let items = [];
let shown = null; // the item on show with its view, or null
let sinceReload = 0;
let turn = Promise.resolve();
let epoch = 0;
const skipped = new Set();
const history = [];
const getTeachers = latest();

/** Steps run one at a time, in the order of the keys. Those typed ahead of one that fails are dropped. */
function step(task) {
  const mine = epoch;
  turn = turn.then(() => mine === epoch && attempt(() => task().catch((error) => {
    epoch++;
    throw error;
  })));
}

const idsOf = (item) => [item.id, ...(item.alone ? [] : item.copies.map((copy) => copy.id))];

function source() {
  const name = $("name").value.trim();
  return name ? `review:${name}` : "review";
}

async function reload() {
  queue = await get("review", { limit: Math.min(PAGE + skipped.size, MAX_ITEMS) });
  items = queue.items.filter((item) => !skipped.has(item.id));
  sinceReload = 0;
  $("unready").hidden = !queue.unready;
  $("unready").textContent = `Every message comes here until the model is ready. For now ${queue.unready}.`;
  $("other").hidden = !queue.multiclass;
  fill($("classes"), Object.keys(queue.labels).map((name) => el("option", { value: name })));
}

/** Show the item at a place, or the nearest one that is still remembered. */
async function showAt(place) {
  shown = null;
  try {
    while (items.length && !shown) {
      const item = items[Math.min(Math.max(place, 0), items.length - 1)];
      try {
        shown = { item, view: await get("message", { id: item.id }) };
      } catch (error) {
        if (error.status !== 404) throw error;
        items = items.filter((other) => other !== item);
      }
    }
  } finally {
    draw();
  }
}

async function open(id) {
  if (!queue) await reload();
  const view = await get("message", { id });
  // One that the moderator picked out is labelled alone, whatever it resembles.
  shown = { item: { id, copies: [] }, view, back: shown?.back ?? Math.max(items.indexOf(shown?.item), 0) };
  draw();
}

const place = () => shown?.back ?? items.indexOf(shown?.item);

function count(item, sign) {
  if (item.audit) queue.audits += sign;
  else if (item.verdict && queue.uncertain < MAX_COUNTED) queue.uncertain += sign * idsOf(item).length;
}

async function advance(reloading) {
  const at = place();
  items = items.filter((item) => item.id !== shown.item.id);
  shown = null;
  try {
    if (reloading || !items.length) await reload();
  } finally {
    await showAt(reloading ? 0 : at);
  }
}

async function label(name) {
  if (!shown || name === undefined) return;
  const { item, view } = shown;
  const by = source();
  const ids = idsOf(item);
  const receipts = await post("labels", ids.map((id) => ({ id, label: name, source: by })));
  const [first] = receipts;
  if (first.type === "error" || first.result === "refused") {
    throw new Error(`The label was refused: ${first.error ?? first.reason}.`);
  }
  // Undo spares this source's earlier labels of the message. Times are the server's, never this browser's.
  const earlier = view.labels.filter((given) => given.source === by).map((given) => Date.parse(given.time));
  const since = earlier.length ? new Date(Math.max(...earlier) + 1).toISOString() : null;
  history.push({ item, revocation: { source: by, since, ids } });
  count(item, -1);
  const moved = first.score_after !== undefined && ` · score ${signed(first.score_before)} → ${signed(first.score_after)}`;
  const what = ids.length > 1 ? plural(ids.length, "message") : quoted(item.id);
  fill($("outcome"), first.result === "parked" ? "Parked " : "Labelled ", tag(first.label ?? name), " ", what, moved);
  await advance(++sinceReload >= RELOAD_AFTER || item.alone || !item.verdict);
}

async function skip() {
  if (!shown) return;
  const { item } = shown;
  if (item.verdict) {
    skipped.add(item.id);
    history.push({ item });
    fill($("outcome"), "Skipped ", quoted(item.id));
    await advance(false);
  } else await showAt(place());
}

async function undo() {
  if (!history.length) return;
  const { item, revocation } = history.at(-1);
  if (revocation) {
    const done = await post("revoke", revocation);
    count(item, 1);
    const restored = done.restored > 0 && `; ${plural(done.restored, "earlier label")} restored`;
    fill($("outcome"), `Took back ${plural(done.removed, "label")}`, restored);
  } else fill($("outcome"), "Brought back ", quoted(item.id));
  history.pop();
  skipped.delete(item.id);
  if (!item.verdict) return open(item.id);
  const back = new Set([item.id, ...item.copies.map((copy) => copy.id)]);
  items = [item, ...items.filter((other) => !back.has(other.id))];
  await showAt(0);
}

async function include(included) {
  if (!shown?.item.copies.length) return;
  shown.item.alone = !included;
  draw();
}

/** The labels that have a key, by key. */
function choices() {
  if (!queue?.multiclass) return new Map([["s", "spam"], ["h", "ham"]]);
  return new Map((shown ? ranked(shown.view.verdict) : []).slice(0, 9).map(([name], i) => [`${i + 1}`, name]));
}

const on = { open: (id) => step(() => open(id)), include: (included) => step(() => include(included)) };

function row(item) {
  const click = () => step(() => showAt(items.indexOf(item)));
  return el("li", {}, el("button", { click, "aria-current": item === shown?.item && "true" },
    el("span.line", {},
      lean(item.verdict, queue.multiclass),
      item.audit && el("span.tag.for", {}, "audit"),
      item.copies.length > 0 && el("span.tag", { title: "With its near-copies" }, `×${item.copies.length + 1}`),
      ago(item.time)),
    el("span.excerpt", {}, item.subject && el("b", {}, quoted(item.subject), " "), quoted(item.excerpt || item.id))));
}

function emptyDesk() {
  if (items.length) return el("div.empty", {}, el("h1", {}, "The message could not be loaded"), "Pick one on the left.");
  const again = () => step(async () => {
    skipped.clear();
    await refresh();
  });
  return el("div.empty", {},
    el("h1", {}, "Nothing to review"),
    el("p.quiet", {}, "Messages that the model is unsure of appear here as they are scored, with a few drawn at random. On Kafka, they appear on the labeler."),
    skipped.size > 0 && el("button", { click: again }, `Show ${number(skipped.size)} skipped`));
}

function draw() {
  const more = queue.uncertain >= MAX_COUNTED ? "+" : "";
  $("waiting").textContent = number(queue.uncertain + queue.audits) + more;
  $("waiting").hidden = queue.uncertain + queue.audits <= 0;
  $("queue-note").textContent = `${number(queue.uncertain)}${more} uncertain · ${number(queue.audits)} to audit`;
  fill($("items"), items.map(row));
  $("items").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  fill($("choices"), [...choices()].map(([key, name]) =>
    el(`button.${tone(name)}`, { disabled: !shown, click: () => step(() => label(name)) },
      quoted(name), " ", el("kbd", {}, key.toUpperCase()))));
  $("skip").disabled = $("other-label").disabled = !shown;
  $("undo").disabled = !history.length;
  fill($("message"), shown ? messageCards(shown.item, shown.view, queue.multiclass, on) : emptyDesk());
  $("message").scrollTop = 0;
  if (shown) setTimeout(drawTeachers, DWELL_MS, shown);
}

async function drawTeachers(wanted) {
  if (shown !== wanted) return;
  const found = await getTeachers("message", { id: wanted.item.id, teachers: true }).catch((error) => error);
  if (found && shown === wanted) {
    const others = found.verdict?.teachers.filter((teacher) => teacher.id !== wanted.item.id);
    fill($("teachers"), others ? teacherList(others, on.open) : el("p.quiet", {}, found.message));
  }
}

async function refresh() {
  await reload();
  await showAt(0);
}

function press(event) {
  const typing = event.target.matches("input:not([type=checkbox]), select");
  if (typing && event.key === "Escape") event.target.blur();
  if ($("review").hidden || typing || document.querySelector("dialog[open]")) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const moves = { arrowdown: 1, arrowup: -1 };
  const tasks = { k: skip, u: undo, c: () => include(shown?.item.alone) };
  if (Object.hasOwn(moves, key)) step(() => showAt(place() + moves[key]));
  else if (event.repeat) return; // a key that is held down must not label a run of unread messages
  else if (Object.hasOwn(tasks, key)) step(tasks[key]);
  else if (key === "/") $("find-id").focus();
  else if (key === "l") $("other-label").focus();
  else if (/^[sh1-9]$/.test(key)) step(() => label(choices().get(key)));
  else return;
  event.preventDefault();
}

function onSubmit(form, input, task) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    const { value } = $(input);
    $(input).value = "";
    $(input).blur();
    step(() => task(value));
  });
}

export function startQueue() {
  document.addEventListener("keydown", press);
  $("skip").addEventListener("click", () => step(skip));
  $("undo").addEventListener("click", () => step(undo));
  onSubmit("other", "other-label", label);
  onSubmit("find", "find-id", async (id) => {
    await open(id.trim());
    location.hash = "review";
  });
  $("name").value = localStorage.getItem("name") ?? "";
  $("name").addEventListener("input", () => localStorage.setItem("name", $("name").value));
  $("name").addEventListener("keydown", (event) => event.key === "Enter" && $("name").blur());
}

/** Load the queue, unless that would take away a message that is being read. */
export function showQueue(entering) {
  if (shown && !entering) return; // even an idle step would clear the report of a label that failed
  step(async () => {
    if (!shown || (entering && shown.item.verdict)) await refresh();
  });
}

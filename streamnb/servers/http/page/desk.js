// The desk: the message on show, its buttons, and the rule that one thing happens at a time.

import { here, keyOf, link, named, within } from "./address.js";
import { latest } from "./api.js";
import { $, el, fill, number, quoted, tone } from "./dom.js";
import { explanation, ranked, teacherList } from "./explanation.js";
import { hint } from "./keys.js";
import { messageCards } from "./message.js";
import { announce, attempt, tryAgain } from "./notices.js";

const SETTLE_MS = 350; // nobody reads a message faster, so an earlier key was meant for the one before
const DWELL_MS = 200; // finding teachers reads the whole ledger, which is wasted on a passing glance

/**
 * `subject` is what a label would be given to, or null. It has the server's `view` of the message, the
 * `kind` of source, the `records` that a label is added to, and what to do `afterLabel`. One from the
 * queue has its `item` too. `first` is the view with which it came on show. `model` is the server's last
 * answer about the queue and the model.
 */
export const desk = { subject: null, model: null, busy: false, on: {} };

const getTeachers = latest();
let settling = null;
let deferred = null;

function drawControls() {
  $("desk").ariaBusy = desk.busy;
  for (const button of $("deciding").querySelectorAll("button")) button.disabled = !canDecide();
  $("other-label").disabled = !desk.subject; // a name that is begun early must not lose its first letters
  $("undo").disabled = desk.busy || !desk.on.canUndo();
}

export const canDecide = () => Boolean(desk.subject) && !desk.busy && !settling;

/** Run a task now, or not at all: a queued key press would act on a message that was never read. */
export async function act(task) {
  if (desk.busy) return;
  desk.busy = true;
  drawControls();
  await attempt(task);
  desk.busy = false;
  drawControls();
  const next = deferred;
  deferred = null;
  if (next) await act(next);
}

/** As `act`, but the task waits if the desk is busy. It is for a change of view, which labels nothing. */
export function actWhenFree(task) {
  if (desk.busy) deferred = task;
  else act(task);
}

/** The labels that have a key, by key. */
export function choices() {
  if (!desk.model?.multiclass) return new Map([["s", "spam"], ["h", "ham"]]);
  const likeliest = desk.subject ? ranked(desk.subject.view.verdict).slice(0, 9) : [];
  return new Map(likeliest.map(([name], i) => [`${i + 1}`, name]));
}

function drawChoices() {
  const { item, view, records } = desk.subject ?? {};
  const count = (!item?.alone && item?.held) || records?.length;
  const reach = count > 1 ? ` × ${number(count)}` : view?.verdict.wave && " + its copies";
  fill($("choices"), [...choices()].map(([key, name]) =>
    el(`button.${tone(name)}`, { click: (event) => event.detail < 2 && desk.on.label(name) },
      quoted(name), reach && el("span", {}, reach), hint(key, desk.model?.multiclass))));
  for (const [id, key] of [["skip", "k"], ["undo", "u"]]) $(id).lastChild.replaceWith(hint(key, desk.model?.multiclass));
  drawControls();
}

export const notice = (title, ...more) => el("div.empty", {}, el("h1", {}, title), more);

export const notLoaded = (what, load) => notice(`${what} could not be loaded`, el("button", { click: () => act(load) }, "Try again"));

function outside() {
  const { view, ...parameters } = here();
  return notice(["This message is not for ", quoted(parameters.tenant)],
    el("p.quiet", {}, "The page is narrowed to that tenant. ", el("a", { href: link(view, { ...parameters, tenant: null }) }, "Show all tenants")));
}

/** Whether a subject, and every message that its label would go to, is of the tenant that the page is narrowed to. */
export const fits = ({ view, records, draft }) => (draft ? records : [view, ...records]).every(within);

/** Put a subject on the desk or, for null, the words of `instead`. A late answer about another tenant's message is not shown. */
export function show(subject, instead = null) {
  if (subject && !fits(subject)) return show(null, outside());
  if (subject) subject.first ??= subject.view;
  const changed = keyOf(subject?.view ?? {}) !== keyOf(desk.subject?.view ?? {});
  desk.subject = subject;
  if (subject && changed) {
    clearTimeout(settling);
    settling = setTimeout(() => {
      settling = null;
      drawControls();
    }, SETTLE_MS);
  }
  const { multiclass } = desk.model ?? {};
  fill($("message"), subject ? [messageCards(subject, multiclass, desk.on), explanation(subject.view, multiclass)] : instead);
  if (changed && $("draft").hidden) $("pane").scrollTop = 0;
  drawChoices();
  if (subject?.view.verdict.teachers) fill($("teachers"), teacherList(subject.view));
  else if (subject) setTimeout(drawTeachers, DWELL_MS, subject);
}

async function drawTeachers(subject) {
  if (desk.subject !== subject) return;
  const found = await getTeachers("message", { ...named(subject.view), among: here().tenant, teachers: true }).catch((error) => error);
  if (!found || desk.subject !== subject) return;
  const again = ["They could not be loaded. ", tryAgain(() => drawTeachers(subject))];
  fill($("teachers"), found.verdict ? teacherList(found) : el("p.quiet", {}, found.status < 500 ? found.message : again));
}

/** Show the model's state, from the server's latest answer about the queue. */
export function updateModel(model) {
  const { unready, autopilot, multiclass, labels } = model;
  if (desk.model?.unready && !unready) announce("The filter is ready: it has enough labels to decide by itself.");
  const known = desk.model;
  desk.model = model;
  $("unready").hidden = $("first-steps").hidden = !unready;
  $("unready").textContent = `The filter is not ready: ${unready}. ${
    autopilot ? "The autopilot accepts what it cannot judge yet." : "Until then, every message goes to review."}`;
  $("other").hidden = !multiclass;
  if (known?.multiclass !== multiclass) drawChoices();
  if (String(Object.keys(labels)) !== String(Object.keys(known?.labels ?? {}))) {
    fill($("classes"), Object.keys(labels).map((name) => el("option", { value: name })));
  }
}

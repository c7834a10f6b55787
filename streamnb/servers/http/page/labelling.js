// Giving labels and taking them back, and saying truthfully what became of them.

import { keyOf, named, within } from "./address.js";
import { post } from "./api.js";
import { knownClass } from "./classes.js";
import { desk, fits, show } from "./desk.js";
import { $, el, fill, number, plural, quoted, signed, tag, visible } from "./dom.js";
import { ask, confirmed } from "./notices.js";
import { chooseRecords, dissents } from "./overruling.js";
import { caller, randomName, source } from "./session.js";
import { pending, saved } from "./unsaved.js";

const KEPT = 100;
const SLOW_MS = 4000;
const LISTED_REMARKS = 3;
const REMARKS = { relabelled: "Replaced", unchanged: "Nothing changed", parked: "Parked", learned: "Note" };

/**
 * What can be undone, oldest first: skips, and labels with the `key` that the server knows them by.
 * A label is noted before it is sent, as `unsure`, so it can be undone even if no answer ever comes.
 * Its receipts give the `positions` of its first and last label. A step is `mixed` if it has several tenants.
 */
const done = JSON.parse(sessionStorage.getItem("done") ?? "[]");

const store = () => sessionStorage.setItem("done", JSON.stringify(done.filter((step) => step.key).slice(-KEPT)));

const stepOn = (message, records) => ({ ...named(message), mixed: records.some(({ tenant }) => tenant !== records[0].tenant) });

/** While the page is narrowed, steps in other tenants wait. */
const lastStep = () => done.findLast((step) => within(step.mixed ? {} : step));

function drop(step) {
  done.splice(done.indexOf(step), 1);
  store();
}

export const canUndo = () => Boolean(lastStep());

export const report = (...words) => fill($("outcome"), el("p", {}, words));

/** Run a task, and show a word such as "Saving" meanwhile. */
async function waitingFor(word, task) {
  report(el("strong", {}, `${word}…`));
  const slow = setTimeout(report, SLOW_MS, el("strong", {}, `${word}…`), " Not done yet: the server is slow to answer.");
  try {
    return await task();
  } finally {
    clearTimeout(slow);
    fill($("outcome"));
  }
}

/** What the receipts say besides "learned", once for each reason. */
function remarks(receipts) {
  const groups = Map.groupBy(receipts.filter(({ reason }) => reason), ({ result, reason }) => `${REMARKS[result]}: ${reason}`);
  const lines = [...groups].map(([words, { length }]) =>
    el("p.remark", {}, visible(words), receipts.length > 1 && ` (${plural(length, "message")})`));
  const more = lines.length - LISTED_REMARKS;
  return [lines.slice(0, LISTED_REMARKS), more > 0 && el("p.remark", {}, `and ${plural(more, "other remark")}`)];
}

function describe(receipts, name, wave) {
  const [first] = receipts;
  const taught = receipts.filter(({ result }) => result === "learned" || result === "relabelled").length;
  const what = receipts.length === 1 ? quoted(first.id)
    : `${taught < receipts.length ? `${number(taught)} of ` : ""}${plural(receipts.length, "message")}`;
  const moved = first.score_after !== undefined && ` · score ${signed(first.score_before)} → ${signed(first.score_after)}`;
  fill($("outcome"), taught > 0 && el("p", {}, "Labelled ", what, " ", tag(name), wave && ", which decides its wave", moved), remarks(receipts));
}

/** Whether this moderator gave a label. Moderators without a name share a source, so it is looked up in this tab's steps. */
function isOwn(given, retried) {
  if (caller.name) return given.source === caller.name;
  if (source("review") !== "review" && ["review", "manual"].map(source).includes(given.source)) return true;
  const gave = ({ positions: [first, last] = [] }) => first <= given.position && given.position <= last;
  return done.some((step) => step.source === given.source && (step === retried ? step.label === given.label : gave(step)));
}

/** The records of a subject that the moderator still wants labelled, knowing what others have decided. Null for no answer. */
async function agreedRecords(subject, name, retried) {
  const found = !subject.draft && (await waitingFor("Saving", () => dissents(subject, name, (given) => isOwn(given, retried))));
  if (!found) return subject.records;
  if (!fits(subject)) throw new Error("Another moderator had decided otherwise."); // the page was narrowed meanwhile
  if (found.told) show({ ...subject, ...found });
  return chooseRecords(found, subject.records, name);
}

/** Label the subject on the desk. */
export async function label(typed) {
  const { subject } = desk;
  const { view, item, kind, draft, afterLabel } = subject;
  const name = desk.model.multiclass ? await knownClass(typed, Object.keys(desk.model.labels)) : typed;
  if (!name) return;
  // A second try is the same action, so that one undo takes back whichever of the two arrived.
  const retried = done.findLast((step) => step.unsure && keyOf(step) === keyOf(view) && step.source === source(kind));
  const warning = pending(subject, name);
  let records, answers;
  try {
    records = await agreedRecords(subject, name, retried);
  } catch (error) {
    return warning.failed(error.message);
  }
  if (!records?.length) {
    warning.withdrawn();
    return records && afterLabel();
  }
  if (retried) drop(retried);
  const step = { key: randomName(), source: source(kind), kind, draft, unsure: true, ...stepOn(view, records), ...retried, label: name };
  done.push(step);
  store();
  warning.sending();
  try {
    const given = { label: name, source: step.source, undo_key: step.key };
    answers = await waitingFor("Saving", () => post("labels", records.map((record) => ({ ...record, ...given }))));
  } catch (error) {
    if (!(error.status < 500)) return warning.failed(error.message, true);
    answers = records.map(() => ({ error: error.message }));
  }
  const isReceipt = (answer) => !answer.error && answer.result !== "refused";
  const [receipts, refusals] = [true, false].map((good) => answers.filter((answer) => isReceipt(answer) === good));
  if (receipts.length) {
    Object.assign(step, { unsure: false, positions: [receipts[0].model, receipts.at(-1).model] });
    store();
    describe(receipts, name, item?.held > 0 && !item.alone && records === subject.records);
  } else if (!retried) drop(step);
  (draft ? [view] : records).filter((_, place) => isReceipt(answers[place])).forEach(saved);
  if (!refusals.length) return afterLabel();
  const share = records.length > 1 ? `${number(refusals.length)} of its ${plural(records.length, "message")} were refused: ` : "";
  warning.failed(share + (refusals[0].error ?? refusals[0].reason));
}

export function noteSkip(item, skipped) {
  done.push({ ...stepOn(item, skipped), kind: "review", skipped });
  report("Skipped ", quoted(item.id));
}

async function revoke(request, id) {
  const doubt = ["The label for ", quoted(id), " may still stand: try again."];
  const { removed, restored } = await waitingFor("Taking back", () => confirmed(post("revoke", request), doubt));
  if (!removed) report("Nothing to take back for ", quoted(id), ": that label is not in the ledger");
  else report(`Took back ${plural(removed, "label")}`, restored > 0 && `; ${plural(restored, "other label stands", "other labels stand")} now`);
}

/** Undo the last step, and return it. */
export async function undo() {
  const step = lastStep();
  if (step.key) await revoke({ source: step.source, undo_key: step.key }, step.id);
  else report("Brought back ", quoted(step.id));
  if (step.unsure) saved(step);
  drop(step);
  return step;
}

/** Take back one label of a message, whoever gave it. Returns whether the moderator agreed. */
export async function takeBack(id, given) {
  const words = ["The label ", tag(given.label), " by ", quoted(given.source), " is deleted. If it replaced another, that one returns."];
  const agreed = await ask("Take this label back?", words, [["Take it back", true, "spam"]]);
  if (agreed) await revoke({ source: given.source, ids: [id], position: given.position }, id);
  return agreed;
}

// Giving labels and taking them back, and saying truthfully what became of them.

import { keyOf, named } from "./address.js";
import { post } from "./api.js";
import { knownClass } from "./classes.js";
import { desk } from "./desk.js";
import { $, el, fill, number, plural, quoted, signed, tag, visible } from "./dom.js";
import { ask, complain, settled } from "./notices.js";
import { randomName, source } from "./session.js";

const KEPT = 100;
const SLOW_MS = 4000;
const LISTED_REMARKS = 3;
const REMARKS = { relabelled: "Replaced", unchanged: "Nothing changed", parked: "Parked", learned: "Note" };

/**
 * What can be undone, oldest first: skips, and labels with the `key` that the server knows them by.
 * A label is noted before it is sent, as `unsure`, so it can be undone even if no answer ever comes.
 */
const done = JSON.parse(sessionStorage.getItem("done") ?? "[]");

const store = () => sessionStorage.setItem("done", JSON.stringify(done.filter((step) => step.key).slice(-KEPT)));

export const canUndo = () => done.length > 0;

export const report = (...words) => fill($("outcome"), el("p", {}, words));

const failure = (message) => Object.assign(new Error(message), { topic: "label" });

const doubt = ({ label, id }) =>
  `The label ${label} for ${id} got no receipt, so count it as not saved. Give it again, or undo it in case it did arrive.`;

/** Send a request with a word in view for as long as it takes. */
async function waitingFor(word, path, body) {
  report(el("strong", {}, `${word}…`));
  const slow = setTimeout(report, SLOW_MS, el("strong", {}, `${word}…`), " Not done yet: the server is slow to answer.");
  try {
    return await post(path, body);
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

/** Label the subject on the desk. */
export async function label(typed) {
  const { view, item, kind, draft, records, afterLabel } = desk.subject;
  const { id } = view;
  const name = desk.model.multiclass ? await knownClass(typed, Object.keys(desk.model.labels)) : typed;
  if (!name) return;
  // A second try is the same action, so that one undo takes back whichever of the two arrived.
  const last = done.at(-1);
  const retry = last?.unsure && keyOf(last) === keyOf(view) && last.source === source(kind);
  if (!retry) done.push({ key: randomName(), source: source(kind), ...named(view), kind, draft, unsure: true });
  const step = Object.assign(done.at(-1), { label: name });
  store();
  let answers;
  try {
    const given = { label: name, source: step.source, undo_key: step.key };
    answers = await waitingFor("Saving", "labels", records.map((record) => ({ ...record, ...given })));
  } catch (error) {
    if (!(error.status < 500)) throw failure(`${doubt(step)} ${error.message}`);
    answers = records.map(() => ({ error: error.message }));
  }
  const [receipts, refusals] = [true, false].map((good) => answers.filter((a) => (!a.error && a.result !== "refused") === good));
  if (receipts.length) step.unsure = false;
  else if (!retry) done.pop();
  store();
  settled("label");
  if (receipts.length) describe(receipts, name, item?.held > 0 && !item.alone);
  if (refusals.length) {
    const what = records.length > 1 ? `${number(refusals.length)} of ${plural(records.length, "message")}` : id;
    throw failure(`Not saved: the label ${name} for ${what}. ${refusals[0].error ?? refusals[0].reason}`);
  }
  await afterLabel();
}

export function noteSkip(item, skipped) {
  done.push({ ...named(item), kind: "review", skipped });
  report("Skipped ", quoted(item.id));
}

async function revoke(request, id) {
  const { removed, restored } = await waitingFor("Taking back", "revoke", request).catch((error) => {
    throw failure(`The label for ${id} may still stand: try again. ${error.message}`);
  });
  settled("label");
  if (!removed) report("Nothing to take back for ", quoted(id), ": that label is not in the ledger");
  else report(`Took back ${plural(removed, "label")}`, restored > 0 && `; ${plural(restored, "other label stands", "other labels stand")} now`);
}

/** Undo the last step, and return it. */
export async function undo() {
  const step = done.at(-1);
  if (step.key) await revoke({ source: step.source, undo_key: step.key }, step.id);
  else report("Brought back ", quoted(step.id));
  done.pop();
  store();
  return step;
}

/** Take back one label of a message, whoever gave it. Returns whether the moderator agreed. */
export async function takeBack(id, given) {
  const words = ["The label ", tag(given.label), " by ", quoted(given.source), " is deleted. If it replaced another, that one returns."];
  const agreed = await ask("Take this label back?", words, [["Take it back", true, "spam"]]);
  if (agreed) await revoke({ source: given.source, ids: [id], position: given.position }, id);
  return agreed;
}

/** The page may have been reloaded while a label was on its way. */
export function recallDoubt() {
  if (done.at(-1)?.unsure) complain(visible(doubt(done.at(-1))), "label");
}

// Before a label is sent: has somebody else decided otherwise since the message was put on the desk?

import { here, keyOf, named } from "./address.js";
import { get } from "./api.js";
import { number, plural, quoted, tag } from "./dom.js";
import { ask } from "./notices.js";

const FEW = 20; // messages: beyond that, a call for each would keep the moderator waiting
const ALIKE = 0.7; // a copy has 80% of the wording, by an estimate
const LABEL_OF = { reject: "spam", accept: "ham" };

/** A message as it is now, unless its text is no longer kept. */
export const read = (message, teachers) =>
  get("message", { ...named(message), teachers }).catch((error) => {
    if (error.status !== 404) throw error;
  });

/** A moderator's last label on the message itself: the tenant's own, else one for all, else the report of a mailbox's owner. */
export function moderatorsLabel({ labels, tenant, verdict }) {
  const people = labels.filter((given) => !given.auto && [tenant, null].includes(given.tenant));
  const moderators = people.filter((given) => !given.report);
  const isOwners = (given) => verdict.decided_by === "label" && given.stands && given.label === LABEL_OF[verdict.action];
  return moderators.findLast((given) => given.tenant) ?? moderators.at(-1) ?? people.findLast(isOwners);
}

/** The class that labels have decided for a verdict, if they have. */
const decided = ({ decided_by, action }) => ["label", "copy"].includes(decided_by) && LABEL_OF[action];

/** Moderators' labels on the closest copies of a message, the latest first. */
async function labelsOnCopies(view) {
  const teachers = (await read(view, true))?.verdict.teachers.filter(({ tenant }) => !tenant || tenant === view.tenant) ?? [];
  const labels = await Promise.all(teachers.map(async (teacher) => {
    const copy = await read(teacher);
    const inWave = view.verdict.wave && view.verdict.wave.id === copy?.verdict.wave?.id;
    return copy && (inWave || teacher.similarity >= ALIKE) && moderatorsLabel(copy);
  }));
  return labels.filter(Boolean).sort((a, b) => b.position - a.position);
}

/**
 * The decision on a message that the `first` view on the desk did not show, if it is not `name`.
 * A decision that comes from a copy names its source only with `looking`, which costs further calls.
 */
async function dissent(view, first, name, looking = true) {
  const given = moderatorsLabel(view);
  if (given) return given.label !== name && given.position !== moderatorsLabel(first)?.position && given;
  const { decided_by, action, wave, model } = view.verdict;
  const label = decided(view.verdict);
  if (label) {
    if (label === name || label === decided(first.verdict)) return null;
    return { label, copy: true, ...(looking && (await labelsOnCopies(view)).find((other) => other.label === label)) };
  }
  // A rule or a high score can outrank the label on a copy, and then the verdict does not tell its class.
  const outranked = decided_by === "copy" || (wave && (decided_by === "rule" || action === "reject"));
  const [latest] = outranked && looking && model > first.verdict.model ? await labelsOnCopies(view) : [];
  return latest?.position > first.verdict.model && latest.label !== name && { ...latest, copy: true };
}

/** Those of an item's copies that may have been decided. One that is still held in the queue has not. */
async function doubtful(copies) {
  if (copies.length <= FEW) return copies;
  const { items } = await get("review", { tenant: here().tenant, limit: 200 });
  const held = new Set(items.filter((item) => item.held_until).flatMap((item) => [item, ...item.copies]).map(keyOf));
  return copies.filter((copy) => !held.has(keyOf(copy)));
}

/**
 * What others have decided against a label: `told` of the message on show, as it is in `view`, or else
 * `onCopies`, which has the decisions on its copies by their keys.
 */
export async function dissents({ first, records: [shown, ...copies] }, name, isOwn) {
  const others = (decision) => decision && !isOwn(decision);
  const view = await read(shown);
  const told = view && (await dissent(view, first, name));
  if (others(told)) return { view, told };
  const found = await Promise.all((await doubtful(copies)).map(async (copy, place) => {
    const now = await read(copy);
    return [keyOf(copy), now && (await dissent(now, first, name, place < FEW))];
  }));
  const onCopies = new Map(found.filter(([, decision]) => others(decision)));
  return onCopies.size > 0 && { onCopies };
}

export const meanwhile = ({ source, label, copy }, what = "this message") =>
  ["Meanwhile ", source ? quoted(source) : "a moderator", ` has labelled ${copy ? "a copy of " : ""}${what} `, tag(label), "."];

/** Ask what to do about `dissents`. The result is the records to label, or null. */
export function chooseRecords({ told, onCopies }, records, name) {
  const rest = told ? [] : records.filter((record) => !onCopies.has(keyOf(record)));
  const words = told ? meanwhile(told) : [
    meanwhile([...onCopies.values()][0], "one of the near-copies"),
    onCopies.size > 1 && ` In all, ${plural(onCopies.size, "near-copy", "near-copies")} have been decided otherwise.`,
  ];
  return ask("Overrule another moderator?", [words, " Your label can reverse that."], [
    [told ? "Keep their decision" : rest.length > 1 ? `Label only the other ${number(rest.length)}` : "Label only this message", rest, "primary"],
    [["Label ", quoted(name), " anyway"], records],
  ]);
}

// Why a message gets its verdict: the odds, the rule that acted, the clues and the teachers.

import { here, link, linkTo } from "./address.js";
import { el, meter, percent, plural, quoted, signed, tag, tone } from "./dom.js";
import { ruleWords } from "./rules.js";

const LISTED_TEACHERS = 3;
const CAUSES = {
  deleted: "its deletion",
  label: "a moderator's label",
  rule: "a rule",
  copy: "a moderator's label on a copy",
  reviewer: "the machine reviewer",
  timeout: "its score, once its hold ran out",
  limit: "a limit on reading",
  wave: "its wave",
  report: "users' reports, which can hold a message but never reject it",
  resemblance: "its likeness to a corrected message",
  passage: "a passage that reads as spam",
  form: "the form that it came through",
  quote: "the text that it quotes",
  sender: "its sender's bad record, which can hold a message but never reject it",
  correspondent: "its recipient's own mail to this sender",
  common: "its long use by senders with a good record",
  unfamiliar: "its being a kind of text that no label covers",
  bulk: "the doubt that a newsletter or a new list is given",
  audit: "the draw for the audit sample",
  unready: "a model that is not ready",
  score: "its score",
};

/** A `decided_by` in words. */
export const by = (cause) => cause && ` by ${CAUSES[cause] ?? cause}`;

export const strongest = (clues) => Math.max(...clues.map((clue) => Math.abs(clue.contribution)), 1e-9);

/** The colour of a clue: towards spam or ham or, with many classes, for or against the likeliest. */
export const leaning = (clue, multiclass) =>
  multiclass ? (clue.contribution > 0 ? "for" : "warn") : clue.contribution > 0 ? "spam" : "ham";

/** The classes of a verdict, likeliest first. An object would put those named by a number before all. */
export const ranked = (verdict) => Object.entries(verdict.probabilities).sort((a, b) => b[1] - a[1]);

/** A verdict in a few words, for a list. */
export function lean(verdict, multiclass) {
  if (multiclass) {
    const [likeliest] = ranked(verdict);
    return el("span.lean", {}, likeliest ? [`${percent(likeliest[1])} `, quoted(likeliest[0])] : "no class yet");
  }
  return el(`span.lean.${tone(verdict.label)}`, {}, `${percent(verdict.probabilities.spam)} spam`);
}

/** What users have said of a queue item. */
export const reportTags = ({ reporters, appeal }) => [
  reporters > 0 && el("span.tag.spam", { title: "Users who reported it as spam" }, plural(reporters, "reporter")),
  appeal && el("span.tag.ham", { title: "A user says that it is good. Ham restores it" }, "appeal"),
];

function odds(verdict, multiclass) {
  const cause = el("p.cause", { id: "decided-by" }, "Decided", by(verdict.decided_by));
  if (multiclass) {
    const rows = ranked(verdict).map(([name, share]) =>
      el("li", {}, quoted(name), meter(share, "for"), el("span.number", {}, percent(share))));
    return [el("h2", {}, "Likeliest classes ", tag(verdict.action)), cause, el("ul.bars", {}, rows)];
  }
  const { spam } = verdict.probabilities;
  return [
    el("h2", {}, "The verdict now ", tag(verdict.action)),
    cause,
    el("p.figure", {}, percent(spam), el("small", {}, " likely spam")),
    el("div.scale", {}, el("span", { style: { left: percent(spam, 1) } })),
  ];
}

/** The score as the shared model's part, and that of the tenant's own labels. */
function parts({ score, clues }) {
  const own = clues.reduce((sum, clue) => sum + (clue.tenant ?? 0), 0);
  return own !== 0 && el("p.parts.quiet", {}, `Shared ${signed(score - own)}, this tenant ${signed(own)}`);
}

/** All the clues, the last of which stands for the rest, so that they add up to the score. */
function clueList({ clues, score }, multiclass) {
  return el("ul.bars.clues", {},
    clues.map((clue) =>
      el("li", {},
        el(clue.field === "other" ? "span.quiet" : "span", {}, quoted(clue.text),
          Math.abs(clue.tenant) >= 0.005 && el("small.quiet", {}, `this tenant ${signed(clue.tenant)}`)),
        meter(Math.abs(clue.contribution) / strongest(clues), leaning(clue, multiclass)),
        el("span.number", {}, signed(clue.contribution)))),
    el("li.total", {}, "Score", el("span"), el("span.number", {}, signed(score))));
}

export function teacherList({ id, version, verdict }) {
  const others = verdict.teachers.filter((teacher) => teacher.id !== id || teacher.version !== version).slice(0, LISTED_TEACHERS);
  if (!others.length) return el("p.quiet", {}, here().tenant ? "No labelled message of this tenant resembles it." : "No labelled message resembles it.");
  return el("ul.teachers", {}, others.map((teacher) =>
    el("li", {},
      el("p.quiet", {}, tag(teacher.label), quoted(teacher.source), el("span.number", {}, `${percent(teacher.similarity)} alike`)),
      el("a.plain.excerpt", { href: linkTo(teacher) }, quoted(teacher.excerpt || teacher.id)))));
}

export function explanation({ verdict }, multiclass) {
  const { rule } = verdict;
  return el("div.column", {},
    el("section.card", {}, odds(verdict, multiclass), parts(verdict),
      rule && el("p.ruled", {}, el("a", { href: link("rules") }, "A rule"), " decides: ", ruleWords(rule),
        rule.tenant && [" for ", quoted(rule.tenant)], ", by ", quoted(rule.source), ".")),
    el("section.card", {}, el("h2", {}, "Clues"), clueList(verdict, multiclass)));
}

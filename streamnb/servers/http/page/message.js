// One message: its text with the clues highlighted, and why it got its verdict.

import { ago, el, meter, percent, plural, quoted, signed, tag, tone, visible } from "./dom.js";

const EXTRAS = { hidden: "Hidden text", links: "Links", attachments: "Attachments", headers: "Headers", markup: "Markup" };
const LISTED_CLUES = 8;

const strongest = (clues) => Math.max(...clues.map((clue) => Math.abs(clue.contribution)), 1e-9);

/** The colour of a clue: towards spam or ham or, with many classes, for or against the likeliest. */
const leaning = (clue, multiclass) =>
  multiclass ? (clue.contribution > 0 ? "for" : "warn") : clue.contribution > 0 ? "spam" : "ham";

function highlighted(text, field, clues, multiclass) {
  const chars = Array.from(text); // spans count code points
  const owners = Array(chars.length).fill(null);
  for (const clue of clues.filter((clue) => clue.field === field).reverse()) {
    for (const [start, end] of clue.spans ?? []) owners.fill(clue, start, end);
  }
  const pieces = [];
  for (let start = 0, end = 0; start < chars.length; start = end) {
    const clue = owners[start];
    while (end < chars.length && owners[end] === clue) end++;
    const piece = visible(chars.slice(start, end).join(""));
    if (clue) {
      const style = { "--strength": percent(0.1 + (0.26 * Math.abs(clue.contribution)) / strongest(clues)) };
      pieces.push(el(`mark.${leaning(clue, multiclass)}`, { style, title: signed(clue.contribution) }, piece));
    } else pieces.push(piece);
  }
  return pieces;
}

function letter({ id, document: doc, scored }, clues, audit, multiclass) {
  const field = (name) => highlighted(doc[name], name, clues, multiclass);
  const columns = Object.entries(doc.features ?? {});
  const opens = (name) => name !== "headers" && name !== "markup";
  return el("article.card.letter", {},
    el("p.facts.quiet", {},
      el("code", { id: "message-id" }, quoted(id)),
      scored && el("span", {}, "scored ", ago(scored.time), " as ", tag(scored.action)),
      audit && el("span.tag.for", { title: "Drawn at random, to measure the error rate" }, "audit sample"),
    ),
    doc.subject && el("h1", { dir: "auto" }, field("subject")),
    doc.sender && el("p.sender", {}, el("span.quiet", {}, "From "), el("bdi", {}, field("sender"))),
    doc.text ? el("div.text", { dir: "auto" }, field("text")) : !columns.length && el("p.quiet", {}, "It has no text."),
    columns.length > 0 && el("table", {}, columns.map(([name, value]) =>
      el("tr", {}, el("th", {}, quoted(name)), el("td", {}, quoted(String(value ?? "missing")))))),
    Object.entries(EXTRAS).map(([name, title]) =>
      doc[name] && el("details", { open: opens(name) }, el("summary", {}, title), el("pre", {}, field(name)))),
  );
}

function copyList(copies, included, { open, include }) {
  const box = el("input", { type: "checkbox", checked: included, change: (event) => include(event.target.checked) });
  return el("section.card.copies", {},
    el("label", {}, box, ` Label its ${plural(copies.length, "near-copy", "near-copies")} too `, el("kbd", {}, "C")),
    el("ul", {}, copies.map((copy) =>
      el("li", {}, el("button.link", { click: () => open(copy.id) }, quoted(copy.excerpt || copy.id))))),
  );
}

function odds(verdict, multiclass) {
  if (multiclass) {
    const rows = ranked(verdict).map(([name, share]) =>
      el("li", {}, quoted(name), meter(share, "for"), el("span.number", {}, percent(share))));
    return [el("h2", {}, "Likeliest classes ", tag(verdict.action)), el("ul.bars", {}, rows)];
  }
  const { spam } = verdict.probabilities;
  return [
    el("h2", {}, "The model now ", tag(verdict.action)),
    el("p.figure", {}, percent(spam), el("small", {}, " likely spam")),
    el("div.scale", {}, el("span", { style: { left: percent(spam, 1) } })),
  ];
}

/** The classes of a verdict, likeliest first. An object would put those named by a number before all. */
export const ranked = (verdict) => Object.entries(verdict.probabilities).sort((a, b) => b[1] - a[1]);

function clueList(clues, multiclass) {
  if (!clues.length) return el("p.quiet", {}, "The model knows nothing in it yet.");
  return el("ul.bars", {}, clues.slice(0, LISTED_CLUES).map((clue) =>
    el("li", {},
      quoted(clue.text),
      meter(Math.abs(clue.contribution) / strongest(clues), leaning(clue, multiclass)),
      el("span.number", {}, signed(clue.contribution)))));
}

export function teacherList(teachers, open) {
  if (!teachers.length) return el("p.quiet", {}, "No labelled message resembles it.");
  return el("ul.teachers", {}, teachers.slice(0, 3).map((teacher) =>
    el("li", {},
      el("p.quiet", {}, tag(teacher.label), quoted(teacher.source), el("span.number", {}, `${percent(teacher.similarity)} alike`)),
      el("button.link", { click: () => open(teacher.id) }, quoted(teacher.excerpt || teacher.id)))));
}

function labelList(labels) {
  return el("section.card.given", {},
    el("h2", {}, "Its labels"),
    el("ul", {}, labels.toReversed().map((given) =>
      el("li", {}, tag(given.label), " by ", quoted(given.source), given.auto && " (auto)", ", ", ago(given.time),
        el("span.quiet", {}, given.stands ? " · stands" : " · in reserve")))),
  );
}

/** `item` is the queue's entry, `view` the server's reading of it, and `on` what its controls do. */
export function messageCards(item, view, multiclass, on) {
  const clues = view.verdict.clues.slice(0, -1); // the last one stands for all the rest
  return [
    el("div.column", {},
      letter(view, clues, item.audit, multiclass),
      item.copies.length > 0 && copyList(item.copies, !item.alone, on),
      view.labels.length > 0 && labelList(view.labels),
    ),
    el("div.column.why", {},
      el("section.card", {}, odds(view.verdict, multiclass)),
      el("section.card", {}, el("h2", {}, "Strongest clues"), clueList(clues, multiclass)),
      el("section.card", {}, el("h2", {}, "Labelled messages like it"), el("div", { id: "teachers" }, el("p.quiet", {}, "Looking…"))),
    ),
  ];
}

export function lean(verdict, multiclass) {
  if (multiclass) {
    const [likeliest] = ranked(verdict);
    return el("span.lean", {}, likeliest ? [`${percent(likeliest[1])} `, quoted(likeliest[0])] : "no class yet");
  }
  const { spam } = verdict.probabilities;
  return el(`span.lean.${tone(verdict.action)}`, {}, `${percent(spam)} spam`);
}

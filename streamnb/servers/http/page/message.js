// One message: its text with the clues highlighted, its near-copies, its edits and its labels.

import { here, link, linkTo, parametersOf } from "./address.js";
import { ago, el, percent, plural, quoted, signed, tag, timeLeft, visible } from "./dom.js";
import { by, leaning, reportTags, strongest } from "./explanation.js";
import { hint } from "./keys.js";
import { meanwhile, moderatorsLabel } from "./overruling.js";
import { reporterLink } from "./reporters.js";
import { isAdmin, oversees } from "./roles.js";
import { caller } from "./session.js";

const EXTRAS = { hidden: "Hidden text", links: "Links", attachments: "Attachments", headers: "Headers", markup: "Markup" };

const gap = (words) => el("span.gap", {}, `[${words}]`);

/** A field of the document, with its clues marked, and the place where it was cut. */
function highlighted({ document: doc, verdict, cuts }, field, multiclass) {
  const clues = verdict.clues.filter((clue) => clue.spans);
  const chars = Array.from(doc[field]); // spans count code points
  const owners = Array(chars.length).fill(null);
  for (const clue of clues.filter((clue) => clue.field === field).reverse()) {
    for (const [start, end] of clue.spans) owners.fill(clue, start, end);
  }
  const pieces = [];
  for (let start = 0, end = 0; start < chars.length; start = end) {
    const clue = owners[start];
    do end++;
    while (end < chars.length && owners[end] === clue && end !== cuts[field]);
    const piece = visible(chars.slice(start, end).join(""));
    if (clue) {
      const style = { "--strength": percent(0.1 + (0.26 * Math.abs(clue.contribution)) / strongest(clues)) };
      pieces.push(el(`mark.${leaning(clue, multiclass)}`, { style, title: signed(clue.contribution) }, piece));
    } else pieces.push(piece);
    if (end === cuts[field]) pieces.push(gap(end < chars.length ? "cut here: the middle was not kept" : "cut"));
  }
  return pieces;
}

function senderLine({ sender }, field, multiclass) {
  return el("p.sender", {}, el("span.quiet", {}, "From "), el("bdi", {}, field("sender")),
    el("span.links", {},
      el("a", { id: "by-sender", href: link("messages", { sender }) }, "All from this sender ", hint("a", multiclass)),
      el("a", { href: link("rules", { sender }) }, "Make a rule")));
}

function letter({ view, item, draft }, multiclass) {
  const { id, document: doc, scored, tenant, cuts } = view;
  const field = (name) => highlighted(view, name, multiclass);
  const columns = Object.entries(doc.features ?? {});
  const opens = (name) => name !== "headers" && name !== "markup";
  return el("article.card.letter", {},
    el("p.facts.quiet", {},
      el("code", { id: "message-id" }, quoted(id)),
      tenant && el("span", {}, "for ", el("span.tag", {}, quoted(tenant))),
      isAdmin() && !draft && el("a", { href: link("erase", { id, of: tenant }) }, "Erase…"),
      scored && el("span", { id: "scored" }, "scored ", ago(scored.time), " as ", tag(scored.action), by(scored.decided_by),
        (scored.revised || scored.revised_by) && [", revised to ", tag(scored.revised ?? scored.action), by(scored.revised_by)]),
      scored?.held_until && !view.edited_to && el("span", { id: "hold" }, "on hold, ", timeLeft(scored.held_until), " until its score decides"),
      item && reportTags(item),
      item?.audit && el("span.tag.for", { title: "Drawn at random, to measure the error rate" }, "audit sample")),
    "text" in cuts && el("p.banner", {}, "This text is too long to keep whole. The filter reads only what is shown here."),
    doc.limit && el("p.banner", {}, "Reading stopped at a limit, so a part is missing: ", quoted(doc.limit)),
    doc.subject && el("h1", { dir: "auto" }, field("subject")),
    doc.sender && senderLine(doc, field, multiclass),
    doc.text ? el("div.text", { dir: "auto" }, field("text")) : !columns.length && el("p.quiet", {}, "It has no text."),
    columns.length > 0 && el("table", {}, columns.map(([name, value]) =>
      el("tr", {}, el("th", {}, quoted(name)), el("td", {}, quoted(String(value ?? "missing")))))),
    Object.entries(EXTRAS).map(([name, title]) =>
      doc[name] && el("details", { open: opens(name) }, el("summary", {}, title), el("pre", {}, field(name)))));
}

function waveNote({ id, copies, senders }, held) {
  return el("p.banner", { id: "wave" },
    el("strong", {}, `A wave: ${plural(copies, "copy", "copies")} from ${plural(senders, "sender")}${here().tenant && oversees() ? ", in all tenants" : ""}. `),
    held > 0 && `${plural(held, "is", "are")} held for this label. `,
    "Spam rejects a message's copies with the same links, and ham releases them. ",
    el("a", { href: link("messages", { wave: id }) }, "See the copies"));
}

function copyList({ copies, alone }, include, multiclass) {
  const click = (event) => {
    event.preventDefault(); // the box shows the desk's state, and the desk may be busy
    setTimeout(include, 0, Boolean(alone));
  };
  return el("section.card.copies", {},
    el("label", {}, el("input", { type: "checkbox", checked: !alone, click }),
      ` Label its ${plural(copies.length, "near-copy", "near-copies")} too `, hint("c", multiclass)),
    el("ul", {}, copies.map((copy) =>
      el("li", {}, el("a.plain.cut", { href: linkTo(copy) }, quoted(copy.excerpt || copy.id))))));
}

/** Users' reports that a message which is not accepted is good, until a moderator has answered. */
function appealNote(view) {
  const { labels, scored } = view;
  const appeals = labels.filter((given) => given.report && given.stands && given.label !== "spam");
  const action = scored?.revised ?? scored?.action ?? "accept";
  return appeals.length > 0 && action !== "accept" && !view.edited_to && !moderatorsLabel(view) &&
    el("p.banner", { id: "appeal" }, el("strong", {}, "An appeal: "), reporterLink(appeals[0].source),
      appeals.length > 1 ? ` and ${plural(appeals.length - 1, "other")} say` : " says",
      ` that this ${action === "reject" ? "rejected" : "held"} message is good. A label answers that.`);
}

function versionList(view) {
  return el("section.card.versions", {},
    el("h2", {}, "Its texts, the latest first"),
    el("ul", {}, view.versions.toReversed().map(({ version, time, action, excerpt, label }) => {
      const [onShow, words] = [version === view.version, quoted(excerpt || "It has no text.")];
      return el("li", { "aria-current": onShow && "true" },
        el("p.line.quiet", {}, onShow && el("span.tag.for", {}, "on show"), tag(action),
          label ? el("span.cut", {}, "labelled ", tag(label)) : "not labelled", ago(time)),
        onShow ? el("p.excerpt", {}, words) : el("a.excerpt", { href: linkTo({ ...view, version }) }, words));
    })));
}

function labelList(labels, takeBack) {
  return el("section.card.given", {},
    el("h2", {}, "Its labels"),
    el("ul", {}, labels.toReversed().map((given) =>
      el("li", {},
        el("span", {}, tag(given.label), given.report ? [" reported by ", reporterLink(given.source)] : [" by ", quoted(given.source)], given.auto && " (auto)",
          given.tenant && [" for ", quoted(given.tenant)], ", ", ago(given.time),
          el("span.quiet", {}, given.stands ? " · stands" : " · in reserve")),
        (isAdmin() || given.source === caller.name) && el("button", { click: () => takeBack(given) }, "Take back…")))));
}

/** What has become of the message while it was on show, or since the link to it was made. */
function news({ view, item, told, lost, gone }) {
  const banner = (id, ...words) => el("p.banner", { id, role: "status" }, words);
  if (gone) return banner("gone", "This message has been deleted, or is no longer remembered. Skip it.");
  if (view.edited_to) {
    return banner("edited", "This text has been edited since. A label on it does not decide the edit. ",
      el("a", { href: linkTo({ ...view, version: view.edited_to }) }, "See the edit"));
  }
  const theirs = told ?? (lost && moderatorsLabel(view));
  if (theirs || lost) {
    return banner("taken", theirs ? meanwhile(theirs) : "Another moderator has this message on show now.",
      item && " Skip it, unless you mean to overrule them.");
  }
  return view.versions.length > 0 && el("p.banner.neutral", { id: "an-edit" }, "This is an edit. A label on an earlier text does not decide it.");
}

/** The column for a subject of the desk. `on` has what its controls do. */
export function messageCards(subject, multiclass, on) {
  const { view, item, draft } = subject;
  const { id: like, ...whose } = parametersOf(view);
  return el("div.column", {},
    news(subject),
    appealNote(view),
    view.verdict.wave && waveNote(view.verdict.wave, item?.held),
    letter(subject, multiclass),
    item?.copies.length > 0 && copyList(item, on.include, multiclass),
    view.versions.length > 0 && versionList(view),
    view.labels.length > 0 && labelList(view.labels, on.takeBack),
    el("section.card", {},
      el("h2", {}, "Labelled messages like it", !draft && el("a", { href: link("messages", { like, ...whose }) }, "All like it")),
      el("div", { id: "teachers" }, el("p.quiet", {}, "Looking…"))));
}

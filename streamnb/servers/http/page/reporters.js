// The users who report messages: links to their records, and the record itself.

import { link } from "./address.js";
import { get } from "./api.js";
import { figure } from "./charts.js";
import { el, number, quoted } from "./dom.js";

const NAMED = 5;

export const reporterLink = (reporter) => el("a", { href: link("messages", { list: "reported", reporter }) }, quoted(reporter));

export const reportedBy = (sources) =>
  el("p.quiet.reporters", {}, "Reported by ",
    sources.slice(0, NAMED).map((source, i) => [i > 0 && ", ", reporterLink(source)]),
    sources.length > NAMED && `, and ${number(sources.length - NAMED)} more`);

export async function recordCard(source, tenant) {
  const { reports, confirmed, overruled, teaches } = await get("reporter", { source, tenant });
  return el("section.card", { id: "reporter" },
    el("h2", {}, "The record of ", quoted(source), tenant && [" in ", quoted(tenant)]),
    el("div.figures", {},
      figure(reports, "reported"),
      figure(confirmed, "confirmed"),
      figure(overruled, "overruled")),
    teaches && reports > 0 && el("p.quiet", {}, "New reports of this user still teach the filter."),
    teaches === false && el("p.banner", {}, "New reports of this user teach nothing, until moderators confirm some."));
}

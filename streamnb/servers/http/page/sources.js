// The table of sources, and the button that rebuilds the model.

import { here, link } from "./address.js";
import { latest, post } from "./api.js";
import { $, ago, el, fill, listing, meter, number, percent, plural, quoted, table } from "./dom.js";
import { announce, attempt, attemptWith, confirmed, loadInto } from "./notices.js";
import { reporterLink } from "./reporters.js";
import { showRevocation, startRevocation } from "./revocation.js";
import { isAdmin } from "./roles.js";

const AUTOPILOT = "streamnb:autopilot";
const OWN = new Map([[AUTOPILOT, "the filter itself"], ["streamnb:reviewer", "the machine reviewer"]]);
const ENOUGH_LABELS = 5; // as in the server's order of the list
const HEADINGS = ["Source", "Labels", "Contradicts earlier labels", "Disagrees with the model", "Last active"];

const getSources = latest();

function share(count, of, kind) {
  if (!of) return el("span.quiet", {}, "nothing to compare with");
  if (of < ENOUGH_LABELS) return el("span.quiet", {}, `${number(count)} of ${number(of)}: too few to say`);
  return el("span.share", {},
    meter(count / of, kind),
    el("span.number", {}, percent(count / of)),
    el("span.quiet", {}, `${number(count)} of ${number(of)}`));
}

function row({ source, labels, standing, auto, reports, parked, rules, last, stands_out: standsOut, ...counts }) {
  const kind = OWN.get(source) ?? (labels > 0 && (auto === labels ? "auto" : reports === labels && "reporter"));
  const besides = [
    standing < labels && `${number(standing)} standing`,
    reports > 0 && reports < labels && plural(reports, "report"),
    parked > 0 && `${number(parked)} parked`,
    rules > 0 && plural(rules, "rule"),
  ].filter(Boolean);
  const shares = source === AUTOPILOT
    ? [1, 2].map(() => el("span.quiet", { title: "Its labels are the model's own opinions" }, "does not apply"))
    : [share(counts.contradicted, counts.compared, standsOut ? "spam" : "for"), share(counts.disagreed, counts.judged, "for")];
  return [
    [reports > 0 ? reporterLink(source) : quoted(source), " ", standsOut && el("span.tag.spam", {}, "stands out"), kind && el("span.tag", {}, kind)],
    el("span", {}, number(labels), besides.length > 0 && el("span.quiet", {}, ` · ${besides.join(" · ")}`)),
    ...shares,
    ago(last),
    ...(isAdmin() ? [el("a.button", { href: link("sources", { revoke: source }) }, "Revoke…")] : []),
  ];
}

async function loadSources() {
  const found = await getSources("sources", { search: $("source-search").value });
  const headings = isAdmin() ? [...HEADINGS, ""] : HEADINGS;
  if (found) fill($("source-list"), table(headings, found.sources.map(row)), listing(found.sources.length, found.total, "sources"));
}

export function showSources() {
  const { revoke, since } = here();
  if (revoke) showRevocation(revoke, since);
  return loadInto($("source-list"), loadSources);
}

async function rebuild() {
  announce("Rebuilding. Scoring goes on, and new labels wait.");
  const { digest } = await confirmed(post("rebuild"), "The rebuild is not confirmed.");
  announce("Rebuilt. The digest is ", el("code", {}, digest.slice(0, 16)), ".");
}

export function startSources(afterRevocation) {
  $("source-search").addEventListener("input", () => attempt(loadSources));
  $("rebuild").addEventListener("click", () => attemptWith($("rebuild"), rebuild));
  startRevocation(() => Promise.all([loadSources(), afterRevocation()]));
}

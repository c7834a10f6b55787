// The table of sources, and the dialog that previews and carries out a revocation.

import { attempt, latest, post } from "./api.js";
import { $, ago, el, fill, meter, number, percent, plural, quoted, tag, visible } from "./dom.js";

const LISTED_CHANGES = 100;

const getSources = latest();
const getPreview = latest(post);
let target = null;
let previewed = null; // the request whose preview is on show: nothing else can be confirmed

function share(count, of, kind) {
  if (!of) return el("span.quiet", {}, "nothing to compare with");
  return el("span.share", {},
    meter(count / of, kind),
    el("span.number", {}, percent(count / of)),
    el("span.quiet", {}, `${number(count)} of ${number(of)}`));
}

function row({ source, labels, standing, auto, last, stands_out: standsOut, ...counts }) {
  return el("tr", {},
    el("th", { scope: "row" }, quoted(source), " ",
      standsOut && el("span.tag.spam", {}, "stands out"), auto === labels && el("span.tag", {}, "auto")),
    el("td.number", {}, number(labels)),
    el("td.number", {}, number(standing)),
    el("td", {}, share(counts.contradicted, counts.compared, standsOut ? "spam" : "for")),
    el("td", {}, share(counts.disagreed, counts.judged, "for")),
    el("td.quiet", {}, ago(last)),
    el("td.number", {}, el("button", { click: () => begin(source) }, "Revoke…")));
}

export async function showSources() {
  const found = await getSources("sources", { search: $("search").value });
  if (!found) return;
  fill($("source-rows"), found.sources.map(row));
  const { total, sources: { length } } = found;
  $("source-note").textContent = total > length ? `The first ${length} of ${number(total)} sources.` : total ? "" : "No sources found.";
}

function begin(source) {
  target = source;
  $("revoked").textContent = visible(source);
  $("since").value = "";
  $("revocation").showModal();
  preview();
}

/** An error belongs in the dialog, which covers the page's own report. */
const report = (error) => fill($("preview"), el("p.banner.alarm", { role: "alert" }, visible(error.message)));

function change({ id, excerpt, before, after }) {
  const side = (verdict) => tag(before.action === after.action ? verdict.label : verdict.action);
  return el("li", {}, quoted(excerpt || id), el("span", {}, side(before), " → ", side(after)));
}

async function preview() {
  $("confirm").disabled = true;
  $("confirm").textContent = "Revoke";
  fill($("preview"), el("p.quiet", {}, "Working out what would change…"));
  const request = { source: target, since: $("since").value ? new Date($("since").value).toISOString() : null };
  const found = await getPreview("revoke", { ...request, dry_run: true }).catch(report);
  if (!found) return;
  const { removed, restored, checked, changes } = found;
  const figure = (value, note) => el("div", {}, el("p.figure", {}, number(value)), el("p.quiet", {}, note));
  fill($("preview"),
    el("div.figures", {},
      figure(removed, "labels go"),
      figure(restored, "overridden labels return"),
      figure(changes.length, `of ${number(checked)} recent verdicts change`)),
    changes.length > 0 && el("ul.changes", {}, changes.slice(0, LISTED_CHANGES).map(change),
      changes.length > LISTED_CHANGES && el("li.quiet", {}, `and ${number(changes.length - LISTED_CHANGES)} more`)),
    el("p.quiet", {}, "Revoked labels are deleted. This cannot be undone."));
  previewed = request;
  $("confirm").textContent = `Revoke ${plural(removed, "label")}`;
  $("confirm").disabled = !removed;
}

function announce(...words) {
  fill($("source-outcome"), words);
  $("source-outcome").hidden = false;
}

async function revoke() {
  $("confirm").disabled = true;
  $("confirm").textContent = "Revoking…"; // later labels are learned again, which can take a while
  const done = await post("revoke", previewed).catch(report);
  $("confirm").textContent = "Revoke";
  $("confirm").disabled = false;
  if (!done) return;
  $("revocation").close();
  announce(`Revoked ${plural(done.removed, "label")} from `, quoted(done.source), `, and restored ${number(done.restored)}. `,
    "Rebuild to get exactly the model that never saw them.");
  await attempt(showSources);
}

async function rebuild() {
  $("rebuild").disabled = true;
  announce("Rebuilding. Scoring goes on, and new labels wait.");
  try {
    const { digest } = await post("rebuild");
    announce("Rebuilt. The digest is ", el("code", {}, digest.slice(0, 16)), ".");
  } catch (error) {
    $("source-outcome").hidden = true;
    throw error;
  } finally {
    $("rebuild").disabled = false;
  }
}

export function startSources() {
  $("search").addEventListener("input", () => attempt(showSources));
  $("since").addEventListener("change", preview);
  $("cancel").addEventListener("click", () => $("revocation").close());
  $("confirm").addEventListener("click", revoke);
  $("rebuild").addEventListener("click", () => attempt(rebuild));
}

// The dashboard: volume, verdict mix, the two views of errors, and drift alarms.

import { latest } from "./api.js";
import { barChart, intervalChart } from "./charts.js";
import { $, clock, el, fill, number, percent, plural, quoted, tone } from "./dom.js";

const ACTIONS = ["accept", "review", "reject"];
const SIGNALS = {
  audit: "Errors in the audit sample",
  complaints: "Complaints",
  review: "Verdicts sent to review",
  source: "Labels that disagree with the model, from ",
};

const getDashboard = latest();
const sum = (values) => values.reduce((a, b) => a + b, 0);
const total = (step) => sum(ACTIONS.map((action) => step[action]));
const compact = (value) => value.toLocaleString("en", { notation: "compact" });
const share = (value) => `${Number((100 * value).toPrecision(2))}%`;

function alarm({ signal, source, before, after, since }) {
  return el("p.banner.alarm", { role: "alert" },
    el("strong", {}, "Drift. "), SIGNALS[signal], source !== null && [quoted(source), ","],
    ` rose from ${percent(before, 1)} to ${percent(after, 1)} around ${clock(since)}.`);
}

const tile = (title, figure, note) =>
  el("section.card", {}, el("h2", {}, title), el("p.figure", {}, figure), el("p.quiet", {}, note));

const panel = (title, note, chart) => el("section.card", {}, el("h2", {}, title), el("p.quiet", {}, note), chart);

function tiles({ volume, overall: { audit, complaints, complaint_rate: rate } }) {
  const all = sum(volume.map(total));
  const of = (action) => sum(volume.map((step) => step[action]));
  return el("div.tiles", {},
    tile("Verdicts", number(all), all ? `${percent(of("reject") / all, 1)} rejected` : "None in this period"),
    tile("Sent to review", all ? percent(of("review") / all, 1) : "–", plural(of("review"), "message")),
    audit
      ? tile("Error rate, by audit", percent(audit.rate, 1),
        `${percent(audit.low, 1)} to ${percent(audit.high, 1)}, from ${plural(audit.labelled, "label")}`)
      : tile("Error rate, by audit", "–", "Label audit messages in the queue"),
    tile("Complaints", number(complaints ?? 0), rate === null ? "None in this period" : `${percent(rate, 2)} of verdicts`));
}

function charts({ volume, errors, overall, step_minutes: minutes }) {
  const axes = (title, largest, format) =>
    ({ title, from: Date.parse(overall.start), to: Date.parse(overall.end), largest, format });
  const steps = volume.filter(total).map((step) => ({ ...step, end: Date.parse(step.start) + minutes * 60_000 }));
  const audits = errors.filter((period) => period.audit).map((period) => ({ ...period, ...period.audit }));
  const complaints = errors.filter((period) => period.complaint_rate !== null);
  const length = minutes < 60 ? plural(minutes, "minute") : plural(minutes / 60, "hour");
  const legend = ACTIONS.map((action) => el(`span.key.${tone(action)}`, {}, action));
  return el("div.panels", {},
    panel("Volume", `Verdicts in steps of ${length}`,
      barChart(axes("Volume", Math.max(2, ...steps.map(total)), compact), steps.map((step) =>
        ({ ...step, note: plural(total(step), "verdict"), parts: [["for", total(step)]] })))),
    panel("Verdict mix", legend,
      barChart(axes("Verdict mix", 1, share), steps.map((step) => ({
        ...step,
        note: ACTIONS.map((action) => `${number(step[action])} ${action}`).join(", "),
        parts: ACTIONS.toReversed().map((action) => [tone(action), step[action] / total(step)]),
      })))),
    panel("Error rate, by audit", "An unbiased estimate from the random sample, with its 95% interval",
      intervalChart(axes("Error rate, by audit", Math.max(0.01, ...audits.map((a) => a.high)), share), audits.map((a) =>
        ({ ...a, note: `${percent(a.rate, 1)}, from ${plural(a.labelled, "label")}` })))),
    panel("Complaints", "Verdicts that people corrected unasked: only the errors that someone noticed",
      barChart(axes("Complaints", Math.max(0.001, ...complaints.map((c) => c.complaint_rate)), share), complaints.map((c) =>
        ({ ...c, note: plural(c.complaints, "complaint"), parts: [["warn", c.complaint_rate]] })))));
}

export async function showDashboard() {
  const report = await getDashboard("dashboard", { hours: $("hours").value });
  if (!report) return;
  $("drifting").hidden = !report.alarms.length;
  const calm = el("p.banner.done", {}, "No drift: errors, complaints and the share sent to review have not risen.");
  fill($("report"), report.alarms.length ? report.alarms.map(alarm) : calm, tiles(report), charts(report));
}

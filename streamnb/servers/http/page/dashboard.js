// The dashboard: volume, verdict mix, the two views of errors, reports, and what the autopilot is doing.

import { go, here } from "./address.js";
import { alarmBanners } from "./alarms.js";
import { latest } from "./api.js";
import { barChart, intervalChart } from "./charts.js";
import { $, el, fill, number, percent, plural, tone, visible } from "./dom.js";
import { loadInto } from "./notices.js";
import { oversees } from "./roles.js";

const ACTIONS = ["accept", "review", "reject"];
const ENOUGH_AUDITS = 30; // with fewer, the interval is over ten points wide even if none was wrong
const ENOUGH_VERDICTS = 100; // with fewer, one message moves a share by more than a point

const getDashboard = latest();
const sum = (values) => values.reduce((a, b) => a + b, 0);
const total = (step) => sum(ACTIONS.map((action) => step[action]));
const compact = (value) => value.toLocaleString("en", { notation: "compact" });
const share = (value) => `${Number((100 * value).toPrecision(2))}%`;

const tile = (title, figure, note) =>
  el("section.card", { "aria-label": title }, el("h2", {}, title), el(/\d/.test(figure) ? "p.figure" : "p.figure.wordy", {}, figure), el("p.quiet", {}, note));

const panel = (title, note, chart) => el("section.card", {}, el("h2", {}, title), el("p.quiet", {}, note), chart);

function auditTile(audit) {
  const title = "Error rate, by audit";
  if (!audit) return tile(title, "Unknown", "Label audit messages in the queue");
  const range = `${percent(audit.low, 1)} to ${percent(audit.high, 1)}, from ${plural(audit.labelled, "label")}`;
  return audit.labelled < ENOUGH_AUDITS ? tile(title, "Too few labels", `Anywhere from ${range}`) : tile(title, percent(audit.rate, 1), range);
}

function complaintTile({ complaints, complaint_rate: rate }, verdicts) {
  if (complaints === null) return tile("Complaints", "Unknown", "No messages are remembered");
  const enough = rate !== null && verdicts >= ENOUGH_VERDICTS;
  return tile("Complaints", number(complaints), enough ? `${percent(rate, 2)} of verdicts` : "Too few verdicts for a rate");
}

function reviewerTile({ labels, checked, agreed }) {
  const note = `Moderators checked ${number(checked)} of its ${plural(labels, "label")}, and agreed with ${number(agreed)}`;
  return tile("Agreement with the reviewer", checked < ENOUGH_AUDITS ? "Too few labels" : percent(agreed / checked), note);
}

function lossTile(title, count, reviews) {
  return count
    ? tile(title, `About ${number(count.estimate)}`, `${number(count.low)} to ${number(count.high)}, by ${plural(reviews, "review")}`)
    : tile(title, "Too little to tell", `Only ${plural(reviews, "review")} in this period`);
}

function tiles({ volume, overall, reports, reviewer, losses }) {
  const all = sum(volume.map(total));
  const of = (action) => sum(volume.map((step) => step[action]));
  const reported = Object.entries(reports).sort((a, b) => b[1] - a[1]);
  return el("div.tiles", {},
    tile("Verdicts", number(all), all ? `${percent(of("reject") / all, 1)} rejected` : "None in this period"),
    tile("Sent to review", all ? percent(of("review") / all, 1) : "–", plural(of("review"), "message")),
    losses && lossTile("Spam delivered", losses.spam_delivered, losses.reviews),
    losses && lossTile("Good messages lost", losses.ham_lost, losses.reviews),
    auditTile(overall.audit),
    complaintTile(overall, all),
    reviewer && reviewerTile(reviewer),
    reported.length > 0 && tile("Users' reports", number(sum(Object.values(reports))),
      reported.slice(0, 3).map(([label, count]) => `${number(count)} ${visible(label)}`).join(", ")));
}

function autopilotCard({ accept_below: low, reject_above: high, review_share: reviews, reviews_per_day: daily, ham_cost: cost, labels }) {
  const odds = (value) => percent(value, value > 0.99 || value < 0.01 ? 3 : 1);
  const fact = (name, value) => el("div", {}, el("dt.quiet", {}, name), el("dd", {}, value));
  return el("section.card", { id: "autopilot" },
    el("h2", {}, "Autopilot"),
    el("p.quiet", {}, "It sets the thresholds from the traffic of all tenants, and learns from the messages that it is fairly sure of."),
    el("dl.figures", {},
      fact("Accepts", `under ${odds(low)} spam`),
      fact("Rejects", `over ${odds(high)} spam`),
      fact("Sends to review", daily === null ? `at most ${share(reviews)}, and waves` : `about ${number(daily)} a day`),
      fact("A lost good message costs", plural(cost, "spam")),
      fact("Labels that it gave itself", `${number(labels.spam)} spam, ${number(labels.ham)} ham`)));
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

/** It also runs from other views, to mark the dashboard's tab while there is an alarm. */
export async function showDashboard() {
  const { tenant, hours = "24" } = here();
  $("hours").value = hours;
  const report = await getDashboard("dashboard", { tenant, hours });
  if (!report) return;
  $("alarmed").hidden = !report.alarms.length && !report.autopilot?.alarms.length;
  fill($("report"),
    alarmBanners(report),
    tiles(report),
    report.caveats.map((words) => el("p.banner.caveat", {}, words)),
    !oversees() && el("p.quiet", {}, "The autopilot and the sources concern all tenants, so this account is not shown their figures or alarms."),
    report.autopilot && autopilotCard(report.autopilot),
    charts(report));
}

/** Clear the dashboard before loading it: what was drawn earlier may be old, or another tenant's. */
export const enterDashboard = () => loadInto($("report"), showDashboard);

export function startDashboard() {
  $("hours").addEventListener("change", () => go("dashboard", { hours: $("hours").value }));
}

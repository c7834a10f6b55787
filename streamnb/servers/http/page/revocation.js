// The dialog that previews a revocation. What it confirms is bound to that preview, on the server.

import { here, link } from "./address.js";
import { get, post } from "./api.js";
import { barChart, figure } from "./charts.js";
import { desk } from "./desk.js";
import { $, alarm, el, exactly, fill, number, plural, quoted, tag, visible } from "./dom.js";
import { announce, attempt, complain, confirmed } from "./notices.js";
import { isAdmin } from "./roles.js";

const LISTED_CHANGES = 100;
const PAUSE_MS = 300; // a preview can take as long as a rebuild, so none is made for half a date
const EDITS = /^(\w|Backspace|Delete|ArrowUp|ArrowDown)$/;

/** The dialog's state. Each change makes a new one, and an answer for an older one is dropped. */
let asked = null;
let timeline = null;
/** A time that was picked, until the fields are edited. They have whole seconds, and cannot tell a repeated hour apart. */
let picked = null;

const andAutopilots = (count) => (count ? ` and ${number(count)} of the autopilot's` : "");
const warning = (words) => alarm(visible(words));

/** The chosen time, or null for all. A time that is not whole is an error, and never means all. */
function since() {
  if ($("whole").checked) return null;
  if (picked) return picked.toISOString();
  const [date, time] = [$("since-date"), $("since-time")];
  if (!date.value || !date.validity.valid) throw new Error("Choose a whole date, with a year from 1970 to 9999.");
  if (!time.validity.valid) throw new Error("Finish the time, or clear it to begin at midnight.");
  return new Date(`${date.value}T${time.value || "00:00"}`).toISOString();
}

function choose(time) {
  picked = Date.parse(time) >= 0 ? new Date(time) : null;
  const local = picked ? new Date(picked - picked.getTimezoneOffset() * 60_000).toISOString() : "";
  [$("part").checked, $("since-date").value, $("since-time").value] = [true, local.slice(0, 10), local.slice(11, 19)];
  changed();
}

function drawTimeline() {
  if (!timeline?.steps.length) return;
  const { steps, step_seconds: seconds, suspect_since: suspect } = timeline;
  const bars = steps.map(({ start, labels, compared, contradicted }) => {
    const end = Date.parse(start) + seconds * 1000;
    const against = compared && (labels * contradicted) / compared;
    const note = plural(labels, "label") + (compared ? `, ${number(contradicted)} of ${number(compared)} contradicted` : "");
    const faded = end <= Date.parse(asked.since);
    return { start, end, note, faded, parts: [["spam", against], ["for", labels - against]], pick: () => choose(start) };
  });
  const to = bars.at(-1).end;
  const from = Math.min(Date.parse(steps[0].start), to - 12 * seconds * 1000);
  fill($("timeline"),
    el("p.quiet", {}, el("span.key.for", {}, "its labels"),
      steps.some((step) => step.compared) && el("span.key.spam", {}, "contradicted"), "Pick a bar to revoke from there on."),
    barChart({ title: "Its labels over time", from, to, height: 80, largest: Math.max(2, ...steps.map((step) => step.labels)), format: number }, bars),
    suspect && el("p.quiet", {}, "It stands out from ", el("button.link.underlined", { click: () => choose(suspect) }, exactly(suspect)), " on."));
}

function change({ id, excerpt, before, after }) {
  const side = (verdict) => tag(before.action === after.action ? verdict.label : verdict.action);
  return el("li", {}, quoted(excerpt || id), el("span", {}, side(before), " → ", side(after)));
}

async function preview(mine) {
  if (asked !== mine) return;
  const found = await post("revoke", { ...mine, dry_run: true }).catch((error) => error);
  if (asked !== mine) return;
  if (found instanceof Error) return fill($("preview"), warning(found.message));
  const { removed, autopilot, restored, checked, changes } = found;
  fill($("preview"),
    el("div.figures", {},
      figure(removed, [removed === 1 ? "label goes" : "labels go", mine.since ? `, given since ${exactly(mine.since)}` : ": all that it gave"]),
      autopilot > 0 && figure(autopilot, "of the autopilot's labels go too"),
      figure(restored, "overridden labels return"),
      figure(changes.length, `of ${number(checked)} recent verdicts change`)),
    el("p.quiet", {}, "Its parked labels and rules count too. ",
      autopilot || desk.model?.autopilot
        ? "The autopilot's later labels rest on those that go, so any that it gives before you confirm go too. Other labels"
        : "Labels",
      " that come after this preview stay. Once it is confirmed, a revocation can be neither stopped nor undone."),
    changes.length > 0 && el("ul.changes", { tabindex: 0 }, changes.slice(0, LISTED_CHANGES).map(change),
      changes.length > LISTED_CHANGES && el("li.quiet", {}, `and ${number(changes.length - LISTED_CHANGES)} more`)));
  mine.preview = found.preview;
  $("confirm").textContent = `Revoke ${plural(removed, "label")}${andAutopilots(autopilot)}`;
  $("confirm").disabled = !removed;
}

function changed() {
  asked = { source: asked.source };
  $("confirm").disabled = true;
  $("confirm").textContent = "Revoke";
  try {
    asked.since = since();
    fill($("preview"), el("p.quiet", {}, "Working out what would change…"));
    setTimeout(preview, PAUSE_MS, asked);
  } catch (error) {
    fill($("preview"), warning(error.message));
  }
  drawTimeline();
}

export async function showRevocation(source, from) {
  if (!isAdmin()) {
    leave();
    return complain("Only an admin can revoke a source.");
  }
  [asked, timeline, picked] = [{ source }, null, null];
  $("revoked").textContent = visible(source);
  [$("whole").checked, $("since-date").value, $("since-time").value] = [true, "", ""];
  fill($("timeline"));
  $("revocation").showModal();
  if (from === undefined) changed();
  else choose(from);
  const found = await get("source", { source }).catch((error) => error);
  if (asked?.source !== source) return;
  if (found instanceof Error) return fill($("timeline"), warning(found.message));
  timeline = found;
  drawTimeline();
}

export function closeRevocation() {
  asked = null;
  $("revocation").close();
}

/** Close it, and take it out of the address. */
function leave() {
  closeRevocation();
  if (here().revoke) history.replaceState(null, "", link("sources"));
}

/** The dialog closes first, since there is nothing left to cancel. The outcome is told in any view. */
async function revoke(afterwards) {
  const request = asked;
  const who = () => quoted(request.source);
  if (!request?.preview) return;
  leave();
  announce("Revoking ", who(), "… Later labels are learned again, which can take a while.");
  const doubt = ["The revocation of ", who(), " is not confirmed. Preview it again to see what is left."];
  const { removed, autopilot, restored } = await confirmed(post("revoke", request), doubt);
  announce(`Revoked ${plural(removed, "label")} from `, who(), `${andAutopilots(autopilot)}, and restored ${number(restored)}.`);
  await afterwards();
}

export function startRevocation(afterwards) {
  const edited = () => {
    [$("part").checked, picked] = [true, null];
    changed();
  };
  for (const field of [$("since-date"), $("since-time")]) {
    field.addEventListener("input", edited);
    field.addEventListener("keyup", (event) => EDITS.test(event.key) && edited()); // half a date fires no input event
  }
  for (const choice of [$("whole"), $("part")]) choice.addEventListener("change", changed);
  $("cancel").addEventListener("click", leave);
  $("revocation").addEventListener("cancel", leave);
  $("confirm").addEventListener("click", () => attempt(() => revoke(afterwards)));
}

// The top of the dashboard: what is wrong, or else what is known to be well, and what is not known.

import { link } from "./address.js";
import { alarm, clock, el, percent, quoted, visible } from "./dom.js";
import { isAdmin, oversees } from "./roles.js";

const SIGNALS = {
  audit: "errors in the audit sample",
  complaints: "complaints",
  review: "the share sent to review",
  reject: "the share rejected",
  unfamiliar: "new kinds of traffic",
  source: "sources",
};

const listed = (signals) => new Intl.ListFormat("en").format(signals.map((signal) => SIGNALS[signal]));

function banner({ signal, source, before, after, since }) {
  if (signal === "source") {
    return alarm(el("strong", {}, quoted(source), " stands out. "),
      `Since ${clock(since)}, ${percent(after)} of its labels contradict what was taught before; ${percent(before)} is usual. `,
      isAdmin() ? el("a", { href: link("sources", { revoke: source, since }) }, "Preview its revocation") : "An admin can revoke them.");
  }
  if (signal === "unfamiliar") {
    return alarm(el("strong", {}, "A new kind of traffic has come. "),
      `Since ${clock(since)}, ${percent(after)} of the messages are of a kind that no label covers, such as a new language; ${percent(before)} is usual. `,
      "Their scores reject nothing until the filter knows them. ",
      el("a", { href: link("review") }, "Label a sample in the queue"));
  }
  return alarm(el("strong", {}, "Drift: "),
    `${SIGNALS[signal]} ${after > before ? "rose" : "fell"} from ${percent(before, 1)} to ${percent(after, 1)} around ${clock(since)}.`);
}

/** The banner for no alarm. It is green only if there were enough verdicts to watch. */
function calm(watched) {
  const unknown = Object.keys(SIGNALS).filter((signal) => !watched.includes(signal) && (signal !== "source" || oversees()));
  return el(`p.banner.${watched.includes("reject") ? "done" : "neutral"}`, { id: "calm" },
    watched.length > 0 && `No alarm from ${listed(watched)}. `,
    unknown.length > 0 && `Too little data to judge ${listed(unknown)}.`);
}

export function alarmBanners({ alarms, watched, autopilot }) {
  const raised = [...alarms.map(banner), ...(autopilot?.alarms ?? []).map((words) => alarm(el("strong", {}, "Autopilot: "), visible(words), "."))];
  return raised.length ? raised : calm(watched);
}

// Large figures, and charts drawn as SVG. Widths are in percent and all else in pixels, so text has one size on any screen.

import { clock, el, number, svg } from "./dom.js";

const [TOP, AXIS] = [8, 24];
const [MINUTE, DAY] = [60_000, 86_400_000];

export const figure = (value, note) => el("div", {}, el("p.figure", {}, number(value)), el("p.quiet", {}, note));

/** A round number at or above the largest value, which halves well. */
function ceiling(largest) {
  const unit = 10 ** Math.floor(Math.log10(largest));
  return [1, 2, 4, 6, 8, 10].map((times) => times * unit).find((top) => top >= largest);
}

function timeStyle(span) {
  if (span > 300 * DAY) return { year: "numeric", month: "short" };
  return span > 2 * DAY ? { month: "short", day: "numeric" } : { timeStyle: span > 10 * MINUTE ? "short" : "medium" };
}

/** Axes for the times `from` to `to`, around the marks that `draw(x, y)` returns. */
function chart({ title, from, to, largest, format, height = 132 }, draw) {
  const top = ceiling(largest);
  const x = (time) => (100 * (new Date(time) - from)) / (to - from);
  const y = (value) => TOP + height * (1 - value / top);
  return el("div.chart", {}, svg("svg", { height: TOP + height + AXIS, role: "group", "aria-label": title },
    [0, top / 2, top].map((value) => [
      svg("line", { class: "grid", x1: 0, x2: "100%", y1: y(value), y2: y(value) }),
      svg("text", { x: -8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    ["start", "middle", "middle", "middle", "end"].map((anchor, i) => {
      const words = new Date(from + ((to - from) * i) / 4).toLocaleString([], timeStyle(to - from));
      return svg("text", { class: i % 2 ? "minor" : "", x: `${25 * i}%`, y: y(0) + AXIS - 6, "text-anchor": anchor }, words);
    }),
    draw(x, y)));
}

/**
 * `bars` have a `start`, an `end`, a `note`, and `parts`: pairs of a colour's class and a value.
 * One may be `faded`, and one with a `pick` is a button.
 */
export function barChart(axes, bars) {
  return chart(axes, (x, y) => bars.map(({ start, end, note, parts, faded, pick }) => {
    const width = x(end) - x(start);
    const across = { x: `${x(start) + 0.1 * width}%`, width: `${0.8 * width}%` };
    const button = pick && { role: "button", tabindex: 0, click: pick, keydown: (event) => event.key === "Enter" && pick() };
    let base = 0;
    return svg("g", { class: faded ? "faded" : "", ...button },
      svg("title", {}, `${clock(start)}: ${note}`),
      pick && svg("rect", { class: "reach", ...across, y: TOP, height: y(0) - TOP }),
      parts.map(([kind, value]) => {
        base += value;
        return value > 0 && svg("rect", { class: kind, ...across, y: y(base), height: y(0) - y(value) });
      }));
  }));
}

/** `points` have a `start`, an `end`, a `note`, and a `rate` between `low` and `high`. */
export function intervalChart(axes, points) {
  return chart(axes, (x, y) => points.map(({ start, end, note, rate, low, high }) => {
    const middle = `${(x(start) + x(end)) / 2}%`;
    return svg("g", { class: "for" },
      svg("title", {}, `${clock(start)}: ${note}`),
      svg("line", { class: "interval", x1: middle, x2: middle, y1: y(high), y2: y(low) }),
      svg("circle", { cx: middle, cy: y(rate), r: 4.5 }));
  }));
}

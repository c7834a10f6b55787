// The dashboard's charts, drawn as SVG.

import { clock, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [540, 164, 46, 536, 8, 140];

/** A round number at or above the largest value, which halves well. */
function ceiling(largest) {
  const unit = 10 ** Math.floor(Math.log10(largest));
  return [1, 2, 4, 6, 8, 10].map((times) => times * unit).find((top) => top >= largest);
}

/** Axes for the times `from` to `to`, around the marks that `draw(x, y)` returns. */
function chart({ title, from, to, largest, format }, draw) {
  const top = ceiling(largest);
  const x = (time) => LEFT + ((RIGHT - LEFT) * (new Date(time) - from)) / (to - from);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const style = to - from > 2 * 86_400_000 ? { month: "short", day: "numeric" } : { hour: "2-digit", minute: "2-digit" };
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    [0, top / 2, top].map((value) => [
      svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    ["start", "middle", "middle", "middle", "end"].map((anchor, i) => {
      const time = new Date(from + ((to - from) * i) / 4);
      return svg("text", { x: x(time), y: HEIGHT - 5, "text-anchor": anchor }, time.toLocaleString([], style));
    }),
    draw(x, y));
}

/** `bars` have a `start`, an `end`, a `note`, and `parts`: pairs of a colour's class and a value. */
export function barChart(axes, bars) {
  return chart(axes, (x, y) => bars.map(({ start, end, note, parts }) => {
    const gap = (x(end) - x(start)) * 0.1;
    let base = 0;
    return svg("g", {}, svg("title", {}, `${clock(start)}: ${note}`), parts.map(([kind, value]) => {
      base += value;
      const box = { x: x(start) + gap, width: x(end) - x(start) - 2 * gap, y: y(base), height: y(0) - y(value) };
      return value > 0 && svg("rect", { class: kind, ...box });
    }));
  }));
}

/** `points` have a `start`, an `end`, a `note`, and a `rate` between `low` and `high`. */
export function intervalChart(axes, points) {
  return chart(axes, (x, y) => points.map(({ start, end, note, rate, low, high }) => {
    const middle = (x(start) + x(end)) / 2;
    return svg("g", { class: "for" },
      svg("title", {}, `${clock(start)}: ${note}`),
      svg("rect", { class: "interval", x: middle - 5, width: 10, rx: 3, y: y(high), height: y(low) - y(high) }),
      svg("circle", { cx: middle, cy: y(rate), r: 4.5 }));
  }));
}
